"""Documents from the store, laid out for a terminal."""

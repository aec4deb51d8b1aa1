"""Programs that are sent to other machines as text, and so import nothing of this package."""

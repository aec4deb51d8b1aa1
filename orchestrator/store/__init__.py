"""Runs, trials and modules on disk: SQLite, and files beside it."""

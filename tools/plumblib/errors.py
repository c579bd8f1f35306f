"""Errors that reach the user as one line."""


class UsageError(Exception):
    """Something must be corrected or installed before a command can work."""


class DeadlineError(Exception):
    """A wait ran out of time."""

"""Errors that reach the user as one line."""


class UsageError(Exception):
    """Something must be corrected or installed before a machine can boot."""


class DeadlineError(Exception):
    """A wait ran out of time."""

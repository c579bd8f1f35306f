"""Errors that reach the user as one line."""


class UsageError(Exception):
    """Something must be corrected or installed before a command can work."""


class NoEmulatorError(UsageError):
    """QEMU is missing, as it is after a commit that does not build."""


class DeadlineError(Exception):
    """A wait ran out of time."""

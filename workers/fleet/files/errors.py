"""The ways in which the store fails."""


class NoRoom(OSError):
    """The disk is under its floor. Try again later."""


class StoreUnavailable(OSError):
    """The storage did not answer, or refused. Try again later."""


class MissingFile(Exception):
    """A file has expired, was deleted, or is not what its digest says. Trying again will not help."""

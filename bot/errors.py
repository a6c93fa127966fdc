"""How a command refuses."""


class BadInput(Exception):
    """Bad usage, input or settings. The message is printed alone, and the exit status is 2."""

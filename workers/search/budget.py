"""How a search ends when its time is spent."""


class OutOfTime(Exception):
    """The investigation's budget is spent."""

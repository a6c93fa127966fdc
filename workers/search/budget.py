"""How a search ends when its time is spent."""

OUT_OF_TIME = "its time ran out"


class OutOfTime(Exception):
    """The investigation's budget is spent."""

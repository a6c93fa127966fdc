"""How a search ends when its time is spent."""

from __future__ import annotations


class OutOfTime(Exception):
    """The investigation's budget is spent."""

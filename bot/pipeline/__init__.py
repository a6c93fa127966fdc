"""The one way from a report to a result. Pure: it says what comes next, and a driver does it."""

from bot.pipeline.plan import Choices, WhenToSearch
from bot.pipeline.steps import (
    Done,
    Fetch,
    Investigate,
    Known,
    NextStep,
    Prepare,
    SearchReleases,
    Wait,
    next_step,
)

__all__ = [
    "Choices",
    "Done",
    "Fetch",
    "Investigate",
    "Known",
    "NextStep",
    "Prepare",
    "SearchReleases",
    "Wait",
    "WhenToSearch",
    "next_step",
]

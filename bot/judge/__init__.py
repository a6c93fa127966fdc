"""From a report and what workers observed to a result. Pure, and the only place that decides."""

from bot.judge.attempts import Attempt
from bot.judge.deviations import GENERATED_INPUTS
from bot.judge.result import Result, Verdict, result_json
from bot.judge.verdicts import judge, would_start

__all__ = [
    "GENERATED_INPUTS",
    "Attempt",
    "Result",
    "Verdict",
    "judge",
    "result_json",
    "would_start",
]

"""Chooses which broken limits answer the report, and in what order."""

import re

from runners.symptom import is_warning
from workers.contracts.subject import Claim
from workers.onnx.limits.limit import Breach, Survey


def _order(breach: Breach, error: str) -> tuple[bool, bool]:
    named = breach.tensor and re.search(rf"(?<![\w/.]){re.escape(breach.tensor)}(?![\w/])", error)
    return not breach.limit.explains(error), not named


def answers(survey: Survey, claim: Claim) -> list[list[Breach]]:
    """The breaches of each limit that deserves a finding. What explains the pasted error comes first."""
    error = claim.error or ""
    chosen = sorted(survey.fatal, key=lambda breach: _order(breach, error))
    slow = claim.complaint == "speed"
    # A move to the CPU explains a warning or slowness, and never a failure.
    if slow or (error and not chosen and all(map(is_warning, error.splitlines()))):
        warned = [b for b in survey.breaches if not b.limit.fatal and b.limit.explains(error)]
        warned.sort(key=lambda breach: _order(breach, error))
        split = [b for b in (survey.slowest,) if b and (slow or b.limit.explains(error))]
        chosen = [*split, *warned, *chosen] if slow else [*warned, *split]
    limits = dict.fromkeys(breach.limit for breach in chosen)
    return [[breach for breach in chosen if breach.limit == limit] for limit in limits]


def harmless(survey: Survey, error: str | None) -> list[str]:
    """Says of the warnings that were pasted with an error that they are not its cause."""
    warned = (b.limit.name for b in survey.breaches if not b.limit.fatal and b.limit.explains(error))
    kinds = ", ".join(dict.fromkeys(warned))
    note = f"The pasted warnings ({kinds}) are not the cause: they only move nodes to the CPU."
    return [note] if kinds else []

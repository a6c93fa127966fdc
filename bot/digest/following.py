"""Which of a report's attempts the digest follows, and how it is run again. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from bot.judge import Attempt, Result
from runners import backends
from workers.contracts.subject import Assignment, Subject


def followed_attempt(result: Result, attempts: Sequence[Attempt], name: str | None = None) -> Attempt | None:
    """The one that the verdict rests on, or else the one on the backend of that name."""
    run = next((one for one in result.runs if name in (None, one.backend)), None)
    if run is None or result.verdict == "invalid-model":
        return None
    backend = backends.find(run.backend)
    if backend.static and backend.real_pool == "cpu":
        return None  # It is never run, so no release can change anything.
    same = [one for one in attempts if is_on(one, run.backend, run.pool)]
    return min(
        same,
        key=lambda one: (
            one.assignment.subject.name != result.subject,
            not one.findings,
            one.runs[0].version != run.version,
        ),
        default=None,
    )


def is_on(attempt: Attempt, backend: str, pool: str) -> bool:
    asked = attempt.assignment
    return (asked.target.backend, asked.pool) == (backend, pool)


def is_reported(result: Result) -> bool:
    """Whether the judge took the first finding for the issue's own bug."""
    if result.verdict not in ("reproduced", "predicted") or not result.findings:
        return False
    same = result.findings[0].same_as_reported
    return not result.quiet if same is None else same


def rerun(assignment: Assignment, subject: Subject, version: str) -> Assignment:
    """It keeps the claim: a warning, or a script's own check, is looked for only if it was reported."""
    return replace(
        assignment,
        subject=subject,
        target=replace(assignment.target, version=version),
        asked=True,
        rewrite=False,
        newest=False,
        bisect=False,
        exact=True,
        prove=True,
    )

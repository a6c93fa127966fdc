"""What a report's investigation leaves for running its case again on one backend. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from bot.digest.cases import ModelSize
from bot.digest.following import followed_attempt, is_on, is_reported, rerun
from bot.digest.history import CaseRun, investigated
from bot.judge import Attempt, Result
from workers.contracts.observation import Finding
from workers.contracts.subject import Assignment, Subject


class Trail(Struct, frozen=True, kw_only=True):
    assignment: Assignment
    subjects: dict[ModelSize, Subject]  # the smaller first
    finding: Finding | None = None
    reported: bool = False  # the judge took that for the issue's own bug
    runs: tuple[CaseRun, ...] = ()
    compared: tuple[str, ...] = ()  # the versions that were asked for beside the assignment's

    @property
    def backend(self) -> str:
        return self.assignment.target.backend

    def rerun(self, version: str, model: ModelSize) -> Assignment:
        return rerun(self.assignment, self.subjects[model], version)


def trail(result: Result, attempts: Sequence[Attempt], backend: str | None = None) -> Trail | None:
    """By default on the backend that the verdict rests on. None if no release could change anything."""
    if (attempt := followed_attempt(result, attempts, backend)) is None:
        return None
    own = attempt.assignment
    same = [
        one
        for one in attempts
        if is_on(one, own.target.backend, own.pool) and one.assignment.subject == own.subject
    ]
    # From the observations, since a result tells neither how each run failed nor of which model it was.
    runs = {
        ran.version: ran
        for one in reversed(same)
        if one.investigation
        for ran in investigated(one.investigation)
    }
    finding = next((one for one in result.findings if one.backend == own.target.backend), None)
    return Trail(
        assignment=attempt.assignment,
        subjects=_subjects(attempt),
        finding=finding,
        reported=is_reported(result) and finding is result.findings[0],
        runs=tuple(runs.values()),
        compared=tuple(one.runs[0].version or "" for one in same if one is not attempt),
    )


def _subjects(attempt: Attempt) -> dict[ModelSize, Subject]:
    # The outputs that the report's script saw say nothing of another release.
    original = replace(attempt.assignment.subject, seen=None, seen_on=None)
    found = next(iter(attempt.findings), None)
    if found and found.evidence == "executed" and found.minimal and found.minimal.model:
        small = replace(original, kind="onnx", path=found.minimal.model, inputs=found.minimal.inputs)
        return {"minimal": replace(small, expected=None), "original": original}
    return {"original": original}

"""Chooses, among all that the pools have reported, the attempts that speak for each backend."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from runners import backends
from workers.contracts.observation import LOSSY, Finding, Observation, Run
from workers.contracts.subject import Assignment, Claim
from workers.contracts.symptom import is_reported


class Attempt(Struct, frozen=True):
    """An assignment and what became of it. With neither an observation nor a reason, it is under way."""

    assignment: Assignment
    investigation: Observation | None = None
    reason: str | None = None  # why it will not run

    @property
    def pending(self) -> bool:
        return self.investigation is None and self.reason is None

    @property
    def of_tool(self) -> bool:
        return backends.find(self.assignment.target.backend).tool is not None

    @property
    def explains_values(self) -> bool:
        """A tool has made the values wrong, or shown why they differ through nobody's fault."""
        wrong = any(one.kind == "mismatch" for one in self.findings)
        return self.of_tool and (wrong or self.runs[0].explanation is not None)

    @property
    def findings(self) -> tuple[Finding, ...]:
        found = self.investigation
        findings = found.findings if found and found.runs and self.assignment.asked else ()
        trigger = self.assignment.subject.trigger
        return (replace(findings[0], trigger=trigger), *findings[1:]) if findings and trigger else findings

    @property
    def runs(self) -> tuple[Run, ...]:
        """The assigned one first. Never empty."""
        assignment = self.assignment
        if self.investigation and self.investigation.runs:
            return tuple(
                replace(run, asked=run.asked and assignment.asked) for run in self.investigation.runs
            )
        run = Run(
            backend=assignment.target.backend,
            version=assignment.target.version,
            pool=assignment.pool,
            outcome="not-run",
            pending=self.pending,
            reason="still running" if self.pending else self.reason or "the worker reported nothing",
            asked=assignment.asked,
        )
        return (run,)


def as_it_counts(attempt: Attempt, claim: Claim) -> Attempt:
    """The CPU speaks for a report about a device only by showing its failure.

    A tool speaks for one about a runtime only by failing, or by explaining what was seen.
    """
    if attempt.assignment.beside_runtime:
        if attempt.findings or attempt.explains_values:
            return attempt
    elif not attempt.assignment.beside_device or any(is_reported(one, claim) for one in attempt.findings):
        return attempt
    found = attempt.investigation and Observation(runs=attempt.investigation.runs[:1])
    return replace(attempt, assignment=replace(attempt.assignment, asked=False), investigation=found)


def siblings(attempt: Attempt, attempts: Sequence[Attempt]) -> list[Attempt]:
    """The report's other subjects on the same backend."""
    ours = attempt.assignment
    return [
        one
        for one in attempts
        if (one.assignment.target, one.assignment.pool) == (ours.target, ours.pool)
        and one.assignment.subject != ours.subject
    ]


def is_overruled(attempt: Attempt, attempts: Sequence[Attempt]) -> bool:
    """A script's own check of its models' values counts only where the references could not judge them."""
    findings = attempt.findings
    if attempt.assignment.subject.kind != "script" or not findings or findings[0].kind != "mismatch":
        return False
    if findings[0].stage in LOSSY:  # The float model is its witness.
        return False
    if findings[0].own_check and any(one.explains_values for one in attempts):
        return True
    models = [one.runs[0] for one in siblings(attempt, attempts) if one.assignment.subject.kind == "onnx"]
    return bool(models) and not any(run.outcome == "passes" and not run.values_checked for run in models)


def deciding(attempts: Sequence[Attempt], claim: Claim) -> list[Attempt]:
    """For each asked backend and version."""

    def telling(attempt: Attempt) -> tuple[bool, bool]:
        first = attempt.findings[:1]
        return bool(first), any(is_reported(one, claim) is not False for one in first)

    targets: dict[tuple[str, str | None], dict[str, Attempt]] = {}
    for attempt in attempts:
        if attempt.assignment.asked and not is_overruled(attempt, attempts):
            target, pool = attempt.assignment.target, attempt.assignment.pool
            pools = targets.setdefault((target.backend, target.version), {})
            # Of several models, the likeliest one that shows something. A control that passes does not.
            pools[pool] = max(pools.get(pool, attempt), attempt, key=telling)
    return [one for (name, _), pools in targets.items() for one in _across_pools(name, pools)]


def _across_pools(name: str, pools: dict[str, Attempt]) -> list[Attempt]:
    """A real run replaces what was predicted or merely converted elsewhere."""
    real = pools.get(backends.find(name).real_pool)
    if real is None:
        return list(pools.values())
    if real.runs[0].outcome != "not-run":
        return [real]
    earlier = [one for one in pools.values() if one is not real]
    ran = [one for one in earlier if one.runs[0].outcome != "not-run"]
    # A pool that only checks limits has no run of its own to show beside the real pool's.
    checked = [one for one in earlier if one not in ran and one.investigation]
    for one in checked:
        if one.findings and one.investigation:
            return [*ran, replace(one, investigation=replace(one.investigation, runs=real.runs))]
    notes = tuple(note for one in checked for note in one.runs[0].notes)
    if notes:
        run = replace(real.runs[0], notes=notes, forecast=checked[0].runs[0].forecast)
        real = replace(real, investigation=Observation(runs=(run,)))
    return [*ran, real]

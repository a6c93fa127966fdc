"""Joins what every pool has reported so far into one result with a verdict. Pure."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from bot.intake import Report
from bot.summary.answers import beyond_reach, unanswered
from bot.summary.files import with_names
from bot.summary.result import Result, Verdict
from runners import backends
from workers.contracts.observation import Finding, Observation, Run
from workers.contracts.subject import Assignment, Claim, Prepared

STILL_RUNNING = "still running"
# A model that stops at one of these gives no values at all.
BEFORE_VALUES = ("import", "convert", "compile", "load")
BY_FINDING: tuple[Verdict, ...] = ("invalid-model", "reproduced", "predicted")


class Attempt(Struct, frozen=True):
    """An assignment and what became of it. With neither an investigation nor a reason, it is under way."""

    assignment: Assignment
    investigation: Observation | None = None
    reason: str | None = None  # why it will not run


class Unfetched(Protocol):
    @property
    def url(self) -> str: ...
    @property
    def reason(self) -> str: ...
    @property
    def ours(self) -> bool: ...  # the reporter could not have helped it


def merge(
    report: Report,
    prepared: Prepared,
    attempts: Sequence[Attempt],
    failures: Sequence[Unfetched] = (),
    available: Collection[str] | None = None,
) -> Result:
    """`available` names the backends that could run a model if one came; None means all."""
    base = Result(
        verdict="not-run",
        private=report.private,
        unfetched={failure.url: failure.reason for failure in failures},
        pending=any(_run(attempt).reason == STILL_RUNNING for attempt in attempts),
        quiet=True,
    )
    if not prepared.subjects:
        return _without_subject(base, report, prepared, failures, available)

    asked = sorted(_deciding([one for one in attempts if one.assignment.asked]), key=_rank)
    table = [attempt for attempt in attempts if not attempt.assignment.asked]
    base = replace(base, runs=tuple(run for one in (*asked, *table) for run in _investigation(one).runs))
    if not asked:
        return replace(base, reason="nothing in the report can be run on the backend that was asked for")

    first = asked[0]
    found = _investigation(first)
    subject = first.assignment.subject
    base = replace(base, subject=subject.name, notes=(*subject.notes, *_other_subjects(first, attempts)))
    if found.findings:
        result = replace(
            base,
            verdict=_verdict(found.findings),
            findings=tuple(finding for one in asked for finding in _investigation(one).findings),
            rewrite=found.rewrite,
            rewrites_tried=found.rewrites_tried,
            quiet=False,
        )
        return with_names(
            result, {path: text for one in asked for path, text in _investigation(one).texts.items()}
        )
    if _answers(first) and report.claim.device and not report.targets:
        return replace(base, reason=f"the report is about {report.claim.device}, which whichop cannot run")
    if _answers(first):
        # Wrong values depend on the inputs, so a pass on ours is not a pass of the reporter's case.
        own_case = not (_run(first).made_up_inputs and report.claim.complaint == "mismatch")
        # A pass is posted once, and people are not told of edits: wait for what could overturn it.
        waiting = any(_run(one).reason == STILL_RUNNING for one in attempts if one.assignment.asked)
        disputed = any(_overruled(one, attempts) for one in _siblings(first, attempts))
        return replace(
            base, verdict="not-reproduced", own_check_fails=disputed, quiet=waiting or not own_case
        )
    return replace(
        base, reason=_open_because(first) or _run(first).reason or "its failure could not be explained"
    )


def _investigation(attempt: Attempt) -> Observation:
    if attempt.investigation and attempt.investigation.runs:
        found = attempt.investigation
        if attempt.assignment.asked:
            return _beside_claim(found, attempt.assignment.claim)
        return Observation(runs=tuple(replace(run, asked=False) for run in found.runs))
    assignment = attempt.assignment
    run = Run(
        backend=assignment.target.backend,
        version=assignment.target.version,
        pool=assignment.pool,
        outcome="not-run",
        reason=attempt.reason or ("the worker reported nothing" if attempt.investigation else STILL_RUNNING),
        asked=assignment.asked,
    )
    return Observation(runs=(run,))


def _beside_claim(found: Observation, claim: Claim) -> Observation:
    """With no pasted error to compare, a complaint of wrong values still tells another failure apart."""
    first = next(iter(found.findings), None)
    if not first or claim.complaint != "mismatch" or first.same_as_reported is not None:
        return found
    # At run time, the inputs that we made up may be what keeps it from getting as far as the reporter did.
    stops = first.stage in BEFORE_VALUES or not found.runs[0].made_up_inputs
    if first.kind not in ("error", "unsupported") or not stops:
        return found
    return replace(found, findings=(replace(first, same_as_reported=False), *found.findings[1:]))


def _run(attempt: Attempt) -> Run:
    return _investigation(attempt).runs[0]


def _siblings(attempt: Attempt, attempts: Sequence[Attempt]) -> list[Attempt]:
    """The report's other subjects on the same backend."""
    ours = attempt.assignment
    return [
        one
        for one in attempts
        if (one.assignment.target, one.assignment.pool) == (ours.target, ours.pool)
        and one.assignment.subject != ours.subject
    ]


def _overruled(attempt: Attempt, attempts: Sequence[Attempt]) -> bool:
    """A script's own check of its models' values counts only where the references could not judge them."""
    findings = _investigation(attempt).findings
    if attempt.assignment.subject.kind != "script" or not findings or findings[0].kind != "mismatch":
        return False
    models = [_run(one) for one in _siblings(attempt, attempts) if one.assignment.subject.kind == "onnx"]
    return bool(models) and not any(run.outcome == "passes" and not run.values_checked for run in models)


def _deciding(attempts: Sequence[Attempt]) -> list[Attempt]:
    """The attempts that speak for each asked backend and version."""
    targets: dict[tuple[str, str | None], dict[str, Attempt]] = {}
    for attempt in (one for one in attempts if not _overruled(one, attempts)):
        target = attempt.assignment.target
        pools = targets.setdefault((target.backend, target.version), {})
        # Of several models, the likeliest one that shows something. A control that passes answers nothing.
        held = pools.setdefault(attempt.assignment.pool, attempt)
        if not _investigation(held).findings and _investigation(attempt).findings:
            pools[attempt.assignment.pool] = attempt
    chosen = []
    for (name, _), pools in targets.items():
        real = pools.get(backends.find(name).pools[-1])
        # A real run replaces what was predicted or merely converted elsewhere.
        if real and _run(real).outcome != "not-run" and (_investigation(real).findings or _answers(real)):
            chosen.append(real)
        else:
            chosen += _without_placeholders(list(pools.values()))
    return chosen


def _without_placeholders(pools: list[Attempt]) -> list[Attempt]:
    """A pool that only checks limits has no run of its own to show beside the real pool's."""
    *earlier, real = pools
    shown = [one for one in earlier if _run(one).outcome != "not-run"]
    predictions = [one for one in earlier if one not in shown and _investigation(one).findings]
    if not predictions:
        notes = [note for one in earlier if one not in shown for note in _run(one).notes]
        if notes and _run(real).outcome == "not-run":
            real = replace(real, investigation=Observation(runs=(replace(_run(real), notes=tuple(notes)),)))
        return [*shown, real]
    predicted = replace(_investigation(predictions[0]), runs=_investigation(real).runs)
    return [*shown, replace(predictions[0], investigation=predicted)]


def _verdict(findings: Sequence[Finding]) -> Verdict:
    if findings[0].kind == "invalid-model":
        return "invalid-model"
    return "reproduced" if any(finding.evidence == "executed" for finding in findings) else "predicted"


def _rank(attempt: Attempt) -> tuple[int, bool]:
    """By the order of verdicts, and within one the reporter's own failure first."""
    if findings := _investigation(attempt).findings:
        return BY_FINDING.index(_verdict(findings)), findings[0].same_as_reported is False
    return len(BY_FINDING) + (not _answers(attempt)), _run(attempt).outcome == "not-run"


def _open_because(attempt: Attempt) -> str | None:
    run, assignment = _run(attempt), attempt.assignment
    if run.outcome != "passes":
        return None
    return unanswered(run, assignment, backends.find(assignment.target.backend))


def _answers(attempt: Attempt) -> bool:
    return _run(attempt).outcome == "passes" and _open_because(attempt) is None


def _other_subjects(first: Attempt, attempts: Sequence[Attempt]) -> list[str]:
    """What became of the report's other models on the same backend, and of the script that made them."""
    ours, others = first.assignment.subject, _siblings(first, attempts)
    if ours.kind == "script":
        return []
    said = {"passes": "passes", "fails": "fails too", "not-run": "was not run"}
    outcomes = [
        f"Another model or set of inputs {said[_run(one).outcome]}."
        if one.assignment.subject.name == ours.name
        else f"`{one.assignment.subject.name}` {said[_run(one).outcome]}."
        for one in others
        if one.assignment.subject.kind != "script"
    ]
    return [f"This is about `{ours.name}`. {' '.join(dict.fromkeys(outcomes))}"] if outcomes else []


def _without_subject(
    base: Result,
    report: Report,
    prepared: Prepared,
    failures: Sequence[Unfetched],
    available: Collection[str] | None,
) -> Result:
    runs = tuple(
        Run(
            backend=target.backend,
            version=target.version,
            pool=backends.find(target.backend).pools[-1],
            outcome="not-run",
            reason="no model to run",
        )
        for target in report.targets
    )
    base = replace(base, runs=runs)
    if report.topic != "bug":
        return replace(base, reason="this does not read as a report of a model that fails")
    if any(failure.ours for failure in failures):
        return replace(base, reason="the report's files could not be fetched")
    if prepared.not_run and not prepared.missing:
        return replace(base, reason=prepared.not_run)
    missing = prepared.missing if report.has_material or not report.unusable else report.unusable
    would_run = any(available is None or name in available for name in report.backends)
    complains = bool(report.claim.error or report.claim.complaint)
    worth_asking = would_run and complains and not report.private and not beyond_reach(report.claim)
    return replace(
        base,
        verdict="needs-info",
        reason=missing or "the report has no model, and no script that builds one",
        quiet=not worth_asking,
    )

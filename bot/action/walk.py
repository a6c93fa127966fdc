"""Takes a prepared case through its steps. `run` carries each out, and `post` looks up what `run` recorded.

So `post` decides for itself what was to be run, and a record can only answer that.
"""

from __future__ import annotations

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from bot import pipeline
from bot.action.artifacts import PlannedCase, PoolResult
from bot.action.marks import short_hash
from bot.digest.cases import StoredCase
from bot.digest.following import is_reported, rerun
from bot.digest.history import CaseRun, followed, history
from bot.digest.schedule import needed
from bot.judge import Attempt, judge
from bot.pipeline import Choices, Known, plan
from bot.pipeline.replies import fits
from workers.contracts.messages import Reply
from workers.contracts.subject import Assignment, Materials, Prepared, Subject, Target

Observe = Callable[[Assignment], Attempt]


def subject_hash(subject: Subject, prepared: Prepared) -> str:
    """The same when the report is prepared again, although its paths are not."""
    alike = [one for one in prepared.subjects if (one.kind, one.name) == (subject.kind, subject.name)]
    return short_hash((subject.kind, subject.name, alike.index(subject)))


def materials(case: PlannedCase, record: PoolResult) -> Materials:
    return plan.materials(
        case.report, record.gathered.files, record.gathered.hub_models, case.choices.backends
    )


def recorded(record: PoolResult, otherwise: Callable[[str], str]) -> Observe:
    """`otherwise` says why a pool has no answer. Each recorded attempt is used once, as runs are repeated."""
    left: dict[bytes, list[Attempt]] = {}
    for attempt in record.attempts:
        left.setdefault(_key(attempt.assignment), []).append(attempt)

    def observe(assignment: Assignment) -> Attempt:
        if not (same := left.get(_key(assignment))):
            return Attempt(assignment, reason=otherwise(assignment.pool))
        found, reason = same[0].investigation, same.pop(0).reason
        if found is None and reason:
            return Attempt(assignment, reason=reason)
        if found and found.runs and fits(assignment, Reply(token="job", investigation=found)):
            return Attempt(assignment, found)
        return Attempt(assignment, reason="its job answered something that it was not asked")

    return observe


def _key(assignment: Assignment) -> bytes:
    """As it is after a journey through JSON, which turns 900 seconds into 900.0."""
    travelled = msgspec.json.decode(msgspec.json.encode(assignment), type=Assignment)
    return msgspec.json.encode(travelled, order="deterministic")


def answer(case: PlannedCase, record: PoolResult, observe: Observe) -> Known:
    known = Known(
        report=case.report,
        choices=case.choices,
        materials=materials(case, record),
        unfetched=record.gathered.failures,
        prepared=record.prepared,
    )
    while True:
        match pipeline.next_step(known):
            case pipeline.Investigate(assignments):
                known = replace(known, attempts=(*known.attempts, *map(observe, assignments)))
            case pipeline.SearchReleases(assignments):
                known = replace(known, searches=(*known.searches, *map(observe, assignments)))
            case _:
                return known


def follow(case: PlannedCase, record: PoolResult, observe: Observe) -> StoredCase:
    """No file or finding is kept for a week, so the digest begins with the runs that it compares against."""
    assert case.followed
    wanted, prepared = case.followed, record.prepared
    stored = StoredCase(number=case.number, title="", open=True, backend=wanted.backend, models=("original",))
    subject = next((one for one in prepared.subjects if subject_hash(one, prepared) == wanted.subject), None)
    choices = Choices(backends=(Target(backend=wanted.backend),))
    placed = (one for one in plan.assignments(materials(case, record), prepared, choices))
    assignment = next((one for one in placed if one.pool == wanted.pool), None)
    if subject is None or assignment is None:
        return replace(stored, blocked=prepared.not_run or "its files can no longer be had")

    def run_on(version: str) -> Attempt:
        return observe(rerun(assignment, replace(subject, seen=None, seen_on=None), version))

    def as_run(attempt: Attempt, new: bool) -> CaseRun:
        version, finding = attempt.assignment.target.version or "", next(iter(attempt.findings), None)
        return CaseRun(version=version, run=attempt.runs[0], finding=finding, new=new)

    first = run_on(wanted.version)
    if first.runs[0].outcome == "not-run":
        return replace(stored, blocked=first.runs[0].reason or "it could not be run again")
    result = judge(case.report, prepared, [first])
    runs = [as_run(first, new=False)]
    if wanted.newest != wanted.version:
        runs.append(as_run(run_on(wanted.newest), new=False))
    while True:
        finding = followed(next(iter(result.findings), None), runs)
        stored = replace(
            stored, finding=finding, reported=is_reported(result), history=history(finding, runs)
        )
        if not (due := needed(stored, record.offered)):
            return stored
        runs += [as_run(run_on(version), new=True) for version, _ in due]

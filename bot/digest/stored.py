"""Reads a repository's cases from the database in the form that the digest works with."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from bot.digest.cases import Model, Seen, Stored
from bot.digest.news import Reported
from bot.service import results
from bot.store.tables import Case, History, Job, Order
from runners import backends
from workers.contracts.subject import Assignment, Claim, Subject

PURPOSE = "digest"


@dataclass(frozen=True)
class Entry:
    job: Job
    stored: Stored
    assignment: Assignment  # that the verdict rests on
    subjects: dict[Model, Subject]

    def rerun(self, version: str, model: Model) -> Assignment:
        return replace(
            self.assignment,
            subject=self.subjects[model],
            target=replace(self.assignment.target, version=version),
            claim=Claim(),
            rewrite=False,
            newest=False,
            exact=True,
            prove=True,
        )


def _cases(session: Session, repository: int) -> list[Case]:
    with_orders = selectinload(Case.jobs).selectinload(Job.orders)
    query = select(Case).where(Case.repository_id == repository).options(with_orders)
    return list(session.scalars(query.order_by(Case.number).execution_options(populate_existing=True)))


def read(session: Session, repository: int, since: float) -> tuple[list[Entry], list[Reported]]:
    """The cases that can be run again, and the reports that got their first verdict after `since`."""
    history: dict[str, list[History]] = {}
    rows = (
        select(History).join(Job).join(Case).where(Case.repository_id == repository, History.week.is_(None))
    )
    for row in session.scalars(rows.order_by(History.id)):
        history.setdefault(row.job_id, []).append(row)
    entries, reports = [], []
    for case in _cases(session, repository):
        if (job := case.job) and job.verdict and job.finished_at:
            if (at := min(one.finished_at for one in case.jobs if one.finished_at)) > since:
                reports.append(Reported(number=case.number, verdict=job.verdict, at=at))
            if entry := _entry(case, job, history.get(job.id, []), since):
                entries.append(entry)
    return entries, reports


def _assignment(job: Job) -> Assignment | None:
    result = results.result_of(job)
    if result is None or not result.runs or result.verdict == "invalid-model":
        return None
    run = result.runs[0]
    backend = backends.find(run.backend)
    if backend.static and backend.pools[-1] == "cpu":
        return None  # It is never run, so no release can change anything.
    asked = (attempt.assignment for attempt in results.attempts_of(job) if attempt.assignment.asked)
    same = [one for one in asked if (one.target.backend, one.pool) == (run.backend, run.pool)]
    return min(same, key=lambda one: one.subject.name != result.subject, default=None)


def _subjects(job: Job, original: Subject) -> Iterator[tuple[Model, Subject]]:
    minimal = job.finding and job.finding.evidence == "executed" and job.finding.minimal
    if minimal and minimal.model and minimal.model in job.files:
        yield (
            "minimal",
            replace(original, kind="onnx", path=minimal.model, inputs=minimal.inputs, expected=None),
        )
    if any(path == original.path or path.startswith(f"{original.path}/") for path in job.files):
        yield "original", original


def _seen(order: Order, since: float) -> Seen:
    """Filed under the version that was ordered, whatever a worker says, so that ordering ends."""
    assert order.message.assignment and order.reply
    found = order.reply.investigation
    run = found.runs[0] if found and found.runs else None
    finding = found.findings[0] if found and found.findings else None
    outcome, reason = (run.outcome, run.reason) if run else ("not-run", order.reply.fault)
    if finding and finding.kind == "invalid-model":
        outcome, reason = "not-run", "the model is refused as invalid"
    return Seen(
        version=order.message.assignment.target.version or "",
        model=order.model,
        outcome=outcome,
        reason=reason,
        finding=finding,
        new=order.placed_at > since,
    )


def _entry(case: Case, job: Job, history: list[History], since: float) -> Entry | None:
    if (assignment := _assignment(job)) is None:
        return None
    subjects = dict(_subjects(job, assignment.subject))
    ours = [row for row in history if (row.backend, row.pool) == (assignment.target.backend, assignment.pool)]
    # Where a report had several models, one that failed is the case, and one that passed beside it a control.
    first = {
        row.version: Seen(version=row.version, model="original", outcome=row.outcome)
        for row in sorted(ours, key=lambda row: row.outcome == "fails")
        if row.version and row.outcome != "not-run"
    }
    later = [_seen(order, since) for order in results.orders_for(job, PURPOSE) if order.reply]
    stored = Stored(
        number=case.number,
        title=case.title,
        open=case.open,
        backend=assignment.target.backend,
        finding=job.finding,
        models=tuple(subjects),
        history=(*first.values(), *later),
        blocked=None if subjects else "its files are no longer stored",
    )
    return Entry(job, stored, assignment, subjects)

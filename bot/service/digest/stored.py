"""Reads a repository's cases from the database in the form that the digest works with."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from bot.digest.cases import ModelSize, StoredCase
from bot.digest.following import followed_attempt, is_on, is_reported, rerun
from bot.digest.history import CaseRun, followed, history, investigated
from bot.digest.news import NewReport
from bot.judge import Attempt
from bot.service import results
from bot.service.store.tables import Case, Job, OrderRecord
from workers.contracts.subject import Assignment, Subject

PURPOSE = "digest"


@dataclass(frozen=True)
class Entry:
    job: Job
    stored: StoredCase
    assignment: Assignment  # that the verdict rests on
    subjects: dict[ModelSize, Subject]

    def rerun(self, version: str, model: ModelSize) -> Assignment:
        return rerun(self.assignment, self.subjects[model], version)


def _cases(session: Session, repository: int) -> list[Case]:
    with_orders = selectinload(Case.jobs).selectinload(Job.orders)
    query = select(Case).where(Case.repository_id == repository).options(with_orders)
    return list(session.scalars(query.order_by(Case.number).execution_options(populate_existing=True)))


def read(session: Session, repository: int, since: float) -> tuple[list[Entry], list[NewReport]]:
    """The cases that can be run again, and the reports that got their first verdict after `since`."""
    entries, reports = [], []
    for case in _cases(session, repository):
        if (job := case.job) and job.verdict and job.finished_at:
            if (at := min(one.finished_at for one in case.jobs if one.finished_at)) > since:
                reports.append(NewReport(number=case.number, verdict=job.verdict, at=at))
            if entry := _entry(case, job, since):
                entries.append(entry)
    return entries, reports


def _subjects(job: Job, attempt: Attempt) -> Iterator[tuple[ModelSize, Subject]]:
    # The outputs that the report's script saw say nothing of another release.
    original = replace(attempt.assignment.subject, seen=None, seen_on=None)
    findings = attempt.investigation.findings if attempt.investigation and job.finding else ()
    minimal = findings[0].minimal if findings and findings[0].evidence == "executed" else None
    if minimal and minimal.model and minimal.model in job.files:
        yield (
            "minimal",
            replace(original, kind="onnx", path=minimal.model, inputs=minimal.inputs, expected=None),
        )
    if any(path == original.path or path.startswith(f"{original.path}/") for path in job.files):
        yield "original", original


def _rerun(order: OrderRecord, since: float) -> CaseRun:
    """Filed under the version that was ordered, whatever a worker says, so that ordering ends."""
    assert order.message.assignment and order.reply
    target, found = order.message.assignment.target, order.reply.investigation
    return CaseRun(
        version=target.version or "",
        run=found.runs[0] if found and found.runs else order.not_run(order.reply.fault),
        finding=found.findings[0] if found and found.findings else None,
        model=order.model,
        new=order.placed_at > since,
    )


def _entry(case: Case, job: Job, since: float) -> Entry | None:
    result, attempts = results.result_of(job), results.known_of(job).searched_attempts()
    if result is None or (attempt := followed_attempt(result, attempts)) is None:
        return None
    assignment = attempt.assignment
    subjects = dict(_subjects(job, attempt))
    # From the replies, since a History row tells neither how a run failed nor of which model it was.
    first = {
        ran.version: ran
        for one in reversed(attempts)
        if one.investigation
        and one.assignment.subject == assignment.subject
        and is_on(one, assignment.target.backend, assignment.pool)
        for ran in investigated(one.investigation)
    }
    later = [_rerun(order, since) for order in results.orders_for(job, PURPOSE) if order.reply]
    runs = [*first.values(), *later]
    finding = followed(job.finding, runs)
    stored = StoredCase(
        number=case.number,
        title=case.title,
        open=case.open,
        backend=assignment.target.backend,
        finding=finding,
        reported=is_reported(result),
        models=tuple(subjects),
        history=history(finding, runs),
        blocked=None if subjects else "its files are no longer stored",
    )
    return Entry(job, stored, assignment, subjects)

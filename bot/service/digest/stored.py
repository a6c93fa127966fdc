"""Reads a repository's cases from the database, each with its history."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from sqlalchemy import func, select
from sqlalchemy.orm import Session, selectinload

from bot.digest.cases import StoredCase, build_name, in_order
from bot.digest.history import CaseRun, followed, history, observed
from bot.digest.news import NewReport, TrackRecord, Withdrawal
from bot.digest.trail import Trail, trail
from bot.render.history import Tried
from bot.service import results
from bot.service.store.tables import Case, Job, OrderRecord, Tally

# The purposes of orders that run a case again: a digest's, a command's, and those of `whichop retest`.
DIGEST, CHECK, RETEST = "digest", "check", "retest"


@dataclass(frozen=True)
class Entry:
    job: Job
    stored: StoredCase
    trail: Trail


def cases(session: Session, repository: int, most: int | None = None) -> list[Case]:
    """Those that have been run, by number. With `most`, the last ones."""
    with_orders = selectinload(Case.jobs).selectinload(Job.orders)
    query = select(Case).where(Case.repository_id == repository, Case.jobs.any()).options(with_orders)
    query = query.order_by(Case.number.desc()).limit(most).execution_options(populate_existing=True)
    return list(session.scalars(query))[::-1]


def read(session: Session, repository: int, since: float) -> tuple[list[Entry], list[NewReport]]:
    """The cases that a digest follows, and the reports that got their first verdict after `since`."""
    entries, reports = [], []
    for case in cases(session, repository):
        if (job := case.job) and job.verdict and job.finished_at and not (job.held or job.withdrawn_at):
            if (at := min(one.finished_at for one in case.jobs if one.finished_at)) > since:
                reports.append(NewReport(number=case.number, verdict=job.verdict, at=at))
            if found := entry(job, since):
                entries.append(found)
    return entries, reports


def record(session: Session, repository: int, since: float) -> TrackRecord:
    def count(kind: str) -> int:
        return (
            session.scalar(
                select(func.count()).select_from(Tally).filter_by(repository_id=repository, kind=kind)
            )
            or 0
        )

    recent = select(Job).join(Case).where(Case.repository_id == repository, Job.withdrawn_at > since)
    withdrawals = tuple(
        Withdrawal(number=job.case.number, why=job.why_wrong or "")
        for job in session.scalars(recent.order_by(Case.number))
    )
    return TrackRecord(posted=count("posted"), withdrawn=count("withdrawn"), recent=withdrawals)


def _trail(job: Job, backend: str | None) -> Trail | None:
    result = results.result_of(job)
    return trail(result, results.known_of(job).searched_attempts(), backend) if result else None


def _same_material(job: Job) -> list[Job]:
    """The runs of the case up to this one that were of the same report."""
    alike = (one for one in job.case.jobs if one.report.fingerprint == job.report.fingerprint)
    return [one for one in alike if one.serial <= job.serial]


def _orders(job: Job, own: Trail, *purposes: str) -> Iterator[tuple[OrderRecord, str]]:
    """Each with the version that was ordered."""
    for order in (order for one in _same_material(job) for order in one.orders if order.purpose in purposes):
        asked = order.message.assignment
        if asked and (asked.target.backend, asked.subject.name) == (own.backend, own.assignment.subject.name):
            yield order, asked.target.version or ""


def _ran(order: OrderRecord) -> CaseRun:
    assert order.reply
    found = order.reply.investigation
    return observed(found if found and found.runs else order.not_run(order.reply.fault), order.model)


def _runs(job: Job, own: Trail, since: float | None) -> list[CaseRun]:
    earlier = (_trail(one, own.backend) for one in _same_material(job) if one is not job)
    trails = [
        *(one for one in earlier if one and one.assignment.subject.name == own.assignment.subject.name),
        own,
    ]
    runs = list({ran.version: ran for one in trails for ran in one.runs}.values())
    known = [ran.version for ran in runs]
    for order, version in _orders(job, own, DIGEST, CHECK, RETEST):
        new = since is not None and order.placed_at > since
        if order.reply and order.purpose == DIGEST:
            # Filed under the version that was ordered, whatever a worker says, so that ordering ends.
            runs.append(replace(_ran(order), version=version, new=new))
        elif order.reply and (ran := _ran(order)).run.outcome != "not-run":
            # A digest still has to tell of a later release, but not of someone's build or an old one.
            later = not build_name(ran.version) and in_order([*known, ran.version])[-1:] == [ran.version]
            runs.append(replace(ran, new=new and later and ran.version not in known))
        if order.reply and not new:
            known.append(runs[-1].version if runs else version)
    return runs


def entry(job: Job, since: float | None = None, backend: str | None = None) -> Entry | None:
    """What was run after `since` is new. By default it is on the backend that the verdict rests on."""
    if (own := _trail(job, backend)) is None:
        return None
    models = tuple(
        size
        for size, subject in own.subjects.items()
        if any(path == subject.path or path.startswith(f"{subject.path}/") for path in job.files)
    )
    runs = _runs(job, own, since)
    finding = followed(own.finding, runs)
    stored = StoredCase(
        number=job.case.number,
        title=job.case.title,
        open=job.case.open,
        backend=own.backend,
        finding=finding,
        reported=own.reported,
        models=models,
        history=history(finding, runs),
        blocked=None if models else "its files are no longer stored",
    )
    return Entry(job, stored, own)


def told(job: Job) -> Sequence[Tried]:
    """The history for the comment: the first answer's, and what commands and digests have added."""
    if (found := entry(job)) is None:
        return ()
    added = {*found.trail.compared, *(version for one in _same_material(job) for version in one.announced)}
    unfinished: dict[str, Tried] = {}
    for order, version in _orders(job, found.trail, CHECK):
        ran = _ran(order) if order.reply else None
        if ran and ran.run.outcome != "not-run":
            added.add(ran.version)
            if version in unfinished and unfinished[version].outcome == "not-run":
                del unfinished[version]
        elif order.job is job:
            reason = ran.run.reason if ran else order.unserved
            unfinished[version] = Tried(
                version=version, outcome="not-run" if reason else "running", reason=reason, added=True
            )
    # A pass of a flaky case counts only once all its runs are in.
    running = {one.version for one in unfinished.values() if one.outcome == "running"}
    first = {ran.version for ran in found.trail.runs}
    tried = [
        replace(one, added=one.version in added)
        for one in found.stored.strip()
        if one.version in first or (one.version in added and not running & {one.version, one.build})
    ]
    return [*tried, *unfinished.values()]

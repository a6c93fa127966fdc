"""Moves a case on after anything has changed: places its next orders and brings its comment up to date."""

from __future__ import annotations

import logging
import time
from contextlib import suppress
from functools import partial

from msgspec.structs import replace
from sqlalchemy.orm import Session

from bot import pipeline
from bot.github.errors import GitHubRefused, Gone
from bot.judge import Result
from bot.pipeline import Choices, WhenToSearch
from bot.service import erase, jobs, orders, publish, results, setbacks
from bot.service.context import Service
from bot.service.digest import stored
from bot.service.retries import attempt, later_if_missing, schedule
from bot.service.store.tables import Case, Job
from runners.settings import MIB
from workers.contracts.messages import Manifest, Reply
from workers.contracts.observation import Finding
from workers.fleet.files.errors import MissingFile

log = logging.getLogger(__name__)


def advance(service: Service, case_id: int) -> None:
    with service.session() as session:
        case = session.get(Case, case_id)
    if case and case.due_at is not None:
        with service.issue_lock(case.repository_id, case.number):
            attempt(service, Case, case_id, partial(_advance, service), partial(_give_up, service))


def _advance(service: Service, session: Session, case: Case) -> None:
    job, result = case.job, None
    if job:
        _plan(service, session, job)
        setbacks.note(service, session, job)
        if any(order.open for order in results.orders_for(job, stored.CHECK)):
            _dispatch(service, session, job)
        # What was withdrawn is evidence, and stays as it was said.
        if (result := results.result_of(job)) and not job.withdrawn_at:
            job.verdict, job.finding = result.verdict, _first_finding(result)
            job.wanted = job.asked or not (result.quiet or job.setback)
            job.likeness = results.likeness(job.finding)
            job.comment = results.comment_of(service.settings, session, job, result, stored.told(job))
        session.commit()
    try:
        if job is None or job.withdrawn_at:
            publish.take_down(service, case)
        elif result and not job.held and (job.wanted or case.comment_id or case.posting_at):
            publish.show(service, session, job)
    except Gone:
        return erase.case(service, session, case)
    except GitHubRefused as error:
        later_if_missing(error, case)
        log.warning("nothing is posted on %s#%d: %s", case.repository.full_name, case.number, error)
    session.commit()
    if job and result and job.finished_at is None and not job.retrying:
        _search_releases(service, session, job)
        if not any(order.open for order in job.orders):
            _finish(service, session, job, result)
    return None


def _give_up(service: Service, session: Session, case: Case) -> None:
    """What the workers sent may be what cannot be handled, so try once more without it."""
    if (job := case.job) and job.ended != jobs.OUR_FAULT and job.finished_at is None and not case.failures:
        jobs.end(service, job, jobs.OUR_FAULT)
        for order in job.orders:
            order.reply = Reply(token=order.token, fault=jobs.OUR_FAULT)
        schedule(service, case)
    elif job:
        job.finished_at = job.finished_at or time.time()


def _plan(service: Service, session: Session, job: Job) -> None:
    if job.finished_at is not None:
        return
    for order in job.orders:
        if order.reply and order.reply.files.keys() - job.files.keys():
            job.files = order.reply.files | job.files
    while True:
        _dispatch(service, session, job)
        if not isinstance(step := _next_step(service, job), pipeline.Investigate):
            return
        for assignment in step.assignments:
            budgeted = replace(assignment, seconds=service.settings.investigation_seconds)
            orders.place(session, job, budgeted, "investigate", files=_prepared_files(job))


def _dispatch(service: Service, session: Session, job: Job) -> None:
    session.commit()
    orders.dispatch(service)
    # Which of them no worker can take is known only now.
    for order in job.orders:
        session.expire(order, ["unserved"])


def _next_step(service: Service, job: Job) -> pipeline.NextStep:
    configured = job.case.repository.configuration
    unasked = (
        WhenToSearch.IF_REPRODUCED if service.settings.bisect and configured.bisect else WhenToSearch.NEVER
    )
    choices = Choices(
        backends=job.targets,
        defaults=configured.backends,
        table=orders.proved_backends(service),
        rewrite_later=True,
        search=WhenToSearch.ALWAYS if job.bisect else unasked,
    )
    return pipeline.next_step(results.known_of(job, choices))


def _prepared_files(job: Job) -> Manifest:
    """The job's files, without what investigations have added."""
    return next((order.message.files for order in results.orders_for(job, "investigate")), job.files)


def _first_finding(result: Result) -> Finding | None:
    """With the job's own paths, where the result has the names that people see."""
    first = next(iter(result.findings), None)
    if first is None or (named := first.minimal) is None:
        return first
    model, inputs = (name and result.files[name] for name in (named.model, named.inputs))
    return replace(
        first, minimal=replace(named, model=model, inputs=inputs, script=result.files[named.script])
    )


def _search_releases(service: Service, session: Session, job: Job) -> None:
    """After the first comment, since it can take minutes."""
    if isinstance(step := _next_step(service, job), pipeline.SearchReleases):
        for assignment in step.assignments:
            orders.place(session, job, assignment, "bisect", files=_prepared_files(job))
        _dispatch(service, session, job)


def _finish(service: Service, session: Session, job: Job, result: Result) -> None:
    """Of a large job, only the minimal models and the scripts are kept."""
    if sum(blob.size for blob in set(job.files.values())) > service.settings.kept_mib * MIB:
        wanted = {path for name, path in result.files.items() if not name.startswith("rewritten")}
        kept = {path: blob for path, blob in job.files.items() if path.removesuffix(".data") in wanted}
        with suppress(MissingFile):
            service.fleet.files.copy(job.scope, kept, job.id + erase.KEPT)
            session.add(erase.files(service, job.scope))
            job.scope, job.files = job.id + erase.KEPT, kept
    job.finished_at = time.time()

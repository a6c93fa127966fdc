"""Moves a case on after anything has changed: places its next orders and brings its comment up to date."""

from __future__ import annotations

import logging
import time
from contextlib import suppress
from functools import partial

from msgspec.structs import replace
from sqlalchemy.orm import Session

from bot import plan
from bot.github.errors import Gone, Refused
from bot.service import erase, jobs, orders, publish, results
from bot.service.context import Service
from bot.service.due import attempt, later_if_missing, make_due
from bot.settings import MIB
from bot.store.tables import Case, Job
from bot.summary import Result, worth_posting
from workers.contracts.messages import Reply
from workers.contracts.observation import Finding
from workers.files.errors import MissingFile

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
        if result := results.result_of(job):
            job.verdict, job.finding = result.verdict, _first_finding(job, result)
            job.wanted = job.asked or worth_posting(result)
            job.likeness = results.likeness(job.finding)
            job.comment = results.comment_of(service.settings, session, job, result)
        session.commit()
    try:
        if job is None:
            publish.take_down(service, case)
        elif result and (job.wanted or case.comment_id or case.posting_at):
            publish.show(service, session, job)
    except Gone:
        return erase.case(service, session, case)
    except Refused as error:
        later_if_missing(error, case)
        log.warning("nothing is posted on %s#%d: %s", case.repository.full_name, case.number, error)
    session.commit()
    if job and result and job.finished_at is None:
        _search_releases(service, session, job, result)
        if not any(order.open for order in job.orders):
            _finish(service, session, job, result)
    return None


def _give_up(service: Service, session: Session, case: Case) -> None:
    """What the workers sent may be what cannot be handled, so try once more without it."""
    if (job := case.job) and job.ended != jobs.OUR_FAULT and job.finished_at is None and not case.failures:
        jobs.end(service, job, jobs.OUR_FAULT)
        for order in job.orders:
            order.reply = Reply(token=order.token, fault=jobs.OUR_FAULT)
        make_due(service, case)
    elif job:
        job.finished_at = job.finished_at or time.time()


def _plan(service: Service, session: Session, job: Job) -> None:
    if job.finished_at is not None:
        return
    for order in job.orders:
        if order.reply and order.reply.files.keys() - job.files.keys():
            job.files = order.reply.files | job.files
    prepared = results.prepared_of(job)
    if (
        job.materials
        and prepared
        and prepared.subjects
        and not job.ended
        and not results.orders_for(job, "investigate")
    ):
        defaults = job.case.repository.configuration.backends
        choices = plan.Choices(backends=job.targets, defaults=defaults, available=orders.announced(service))
        for assignment in plan.assignments(job.materials, prepared, choices):
            budgeted = replace(assignment, seconds=service.settings.investigation_seconds)
            orders.place(session, job, budgeted, "investigate")
    session.commit()
    orders.dispatch(service)
    # Which of them no worker can take is known only now.
    for order in job.orders:
        session.expire(order, ["unserved"])


def _first_finding(job: Job, result: Result) -> Finding | None:
    """As its worker gave it, since the result renames its files."""
    if not result.findings:
        return None
    first = replace(result.findings[0], minimal=None)
    found = (one.investigation.findings for one in results.attempts_of(job) if one.investigation)
    return next((one for findings in found for one in findings if replace(one, minimal=None) == first), first)


def _search_releases(service: Service, session: Session, job: Job, result: Result) -> None:
    """After the first comment, since it can take minutes."""
    unasked = service.settings.bisect and job.case.repository.configuration.bisect
    if job.ended or not (job.bisect or (unasked and result.verdict == "reproduced")):
        return
    placed = [order.message.assignment for order in results.orders_for(job, "bisect")]
    for one in results.attempts_of(job):
        found, search = one.investigation, replace(one.assignment, bisect=True)
        if not (found and found.runs and search.asked and search.subject.kind == "onnx") or search in placed:
            continue
        if found.runs[0].outcome == "fails" or (job.bisect and found.runs[0].outcome == "passes"):
            orders.place(
                session, job, search, "bisect", files=results.orders_for(job, "investigate")[0].message.files
            )
    session.commit()
    orders.dispatch(service)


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

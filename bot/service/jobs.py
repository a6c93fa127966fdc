"""Starts a job, fetches its files, and ends it."""

from __future__ import annotations

import dataclasses
import logging
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from bot import fetch, pipeline
from bot.fetch.policy import operator_policy
from bot.intake import Report
from bot.pipeline import plan
from bot.service import erase, orders, quotas, results, setbacks
from bot.service.context import Service
from bot.service.retries import TASKS, attempt, schedule
from bot.service.store.locks import hold
from bot.service.store.tables import Case, Job
from runners.settings import MIB
from workers.contracts.messages import new_token
from workers.fleet.files.disk import need_room

log = logging.getLogger(__name__)

OUR_FAULT = "whichop failed while working on this report; the fault is ours"
# Downloads take minutes, so they get only some of the bot's threads.
_DOWNLOADS_AT_ONCE = 2


def was_started(case: Case, cause: str) -> bool:
    return any(cause in (job.cause, *(order.cause for order in job.orders)) for job in case.jobs)


def start(service: Service, session: Session, case: Case, report: Report, cause: str, person: int) -> Job:
    """The caller holds the issue's lock, commits, and wakes the job."""
    if case.job and case.job.finished_at is None:
        end(service, case.job, "a newer run took its place")
        case.job.finished_at = time.time()
    token, serial = new_token(), (case.job.serial if case.job else case.erased_serial or 0) + 1
    job = Job(id=token, scope=token, serial=serial, cause=cause, person=person, report=report)
    schedule(service, job)
    case.jobs.append(job)
    case.fingerprint = report.fingerprint
    session.add(case)
    quotas.charge(session, case.repository.id, person, "runs", 1)
    log.info("starting run %d of %s#%d", serial, case.repository.full_name, case.number)
    return job


def end(service: Service, job: Job, reason: str) -> None:
    """What has been found stays. The rest shows as not run, for this reason."""
    job.ended, job.due_at, job.retrying = reason, None, False
    orders.withdraw(service, [order for order in job.orders if order.open and order.week is None], reason)


def fetching_folder(service: Service) -> Path:
    return service.settings.data_dir / "fetching"


def fetch_files(service: Service, job_id: str) -> None:
    """Downloads without the issue's lock, so that a command can stop the job meanwhile."""
    with service.session() as session:
        job = session.get(Job, job_id)
        if job is None or job.due_at is None or (job.retrying and job.due_at > time.time()):
            return
        case_id, downloads = job.case_id, bool(job.report.links or job.report.hub_models)
    with hold(service.engine, f"job {job_id}", wait=False) as held, _turn(service, downloads) as may:
        if held and may:
            attempt(service, Job, job_id, partial(_fetch, service), partial(_give_up, service))
            service.fleet.tell(TASKS[Case], case_id)


@contextmanager
def _turn(service: Service, downloads: bool) -> Iterator[bool]:
    """A job that finds every place taken is left to the sweep."""
    with ExitStack() as stack:
        places = (hold(service.engine, f"download {n}", wait=False) for n in range(_DOWNLOADS_AT_ONCE))
        yield not downloads or any(stack.enter_context(place) for place in places)


@contextmanager
def _if_still_wanted(service: Service, session: Session, job: Job) -> Iterator[bool]:
    """Takes the issue's lock, and gives whether the job is still wanted."""
    case = job.case
    with service.issue_lock(case.repository_id, case.number):
        found = session.execute(select(Job.ended).where(Job.id == job.id)).first()
        if found is None:
            session.add(erase.files(service, job.id))
        wanted = found is not None and found.ended is None
        yield wanted
        if wanted:
            schedule(service, case)
        session.commit()


def _give_up(service: Service, session: Session, job: Job) -> None:
    with _if_still_wanted(service, session, job) as wanted:
        if wanted:
            job.ended, job.retrying = OUR_FAULT, False


def _allowance(service: Service, session: Session, job: Job) -> tuple[float, str]:
    """The MiB that the job may download, and what to say if it needs more."""
    settings = service.settings
    left, limit = quotas.left(session, settings, job.case.repository_id, job.person, "mib")
    if job.by_maintainer or left < settings.unasked_mib:
        return left, f"its files would go over {limit}"
    size = f"{settings.unasked_mib:,g} MiB"
    return settings.unasked_mib, f"its files are over {size}, so it waits for a maintainer's `/whichop rerun`"


def _fetch(service: Service, session: Session, job: Job) -> None:
    if job.retrying:
        with _if_still_wanted(service, session, job) as wanted:
            if not wanted:
                return
            setbacks.start_over(service, job)
            _place_first_order(session, job)
    if job.materials or job.ended:
        return
    mib, too_large = _allowance(service, session, job)
    policy = operator_policy()
    limited = dataclasses.replace(policy, size=min(policy.size, int(max(mib, 0) * MIB)))
    scratch = fetching_folder(service) / job.id
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        need_room(scratch, service.settings.floor)
        (scratch / "job").mkdir(parents=True)
        # No cache is shared between jobs, so erasing one leaves nothing of its files.
        gathered = fetch.gather(job.report, scratch / "job", scratch / "downloads", policy=limited)
        held = limited != policy and any(failure.too_large for failure in gathered.failures)
        files = {} if held else service.fleet.files.save(job.scope, scratch / "job")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)

    available = orders.available_backends(service)
    with _if_still_wanted(service, session, job) as wanted:
        size = sum(blob.size for blob in files.values())
        quotas.charge(session, job.case.repository_id, job.person, "mib", size / MIB)
        if wanted and held:
            job.ended = too_large
        elif wanted:
            job.files, job.available = files, available
            job.unfetched = gathered.failures
            job.materials = plan.materials(
                job.report, gathered.files, gathered.hub_models, chosen=job.targets
            )
            _place_first_order(session, job)


def _place_first_order(session: Session, job: Job) -> None:
    if isinstance(step := pipeline.next_step(results.known_of(job)), pipeline.Prepare):
        orders.place(session, job, step.materials, "prepare")

"""Deletes what was stored from a job, an issue or a repository."""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from bot.github.thread import Thread
from bot.service.context import Service
from bot.service.store.locks import hold
from bot.service.store.tables import Case, Erasure, Job, Repository, find_case

log = logging.getLogger(__name__)

TASK = "bot.erase"
KEPT = "-kept"  # ends the scope that holds what is kept of a large job


def files(service: Service, scope: str, tokens: Sequence[str] = (), busy: bool = False) -> Erasure:
    """With `busy`, a worker may be storing files there, until it hears of the cancellation."""
    until = time.time() + (service.settings.investigation_seconds if busy else 0)
    return Erasure(scope=scope, tokens=tuple(tokens), until=until)


def jobs(service: Service, session: Session, case: Case, unwanted: Sequence[Job]) -> None:
    """The caller holds the issue's lock. The files go soon after the commit."""
    for job in unwanted:
        # A reply stays in Redis for a while, so finished orders are cancelled too.
        tokens = [order.token for order in job.orders]
        busy = job.finished_at is None or job.ended is not None or any(order.open for order in job.orders)
        session.add_all([files(service, job.id, tokens, busy), files(service, job.id + KEPT)])
        case.jobs.remove(job)
    if unwanted:
        case.fingerprint = None
        log.info("erasing %d runs of %s#%d", len(unwanted), case.repository.full_name, case.number)
        service.fleet.tell(TASK, countdown=1)


def withdrawn(service: Service, session: Session, case: Case, thread: Thread, slack: float) -> bool:
    """Erases the jobs that used material which is no longer on the issue. Gives whether there were any."""
    stale = [job for job in case.jobs if thread.lacks(job.report, slack)]
    newest, fingerprint = case.job, case.fingerprint
    # An older result must not come back in place of the newest.
    jobs(service, session, case, list(case.jobs) if newest in stale else stale)
    if newest and newest in stale:
        case.erased_serial = newest.serial
    else:
        case.fingerprint = fingerprint
    return bool(stale)


def case(service: Service, session: Session, unwanted: Case | None) -> None:
    if unwanted:
        jobs(service, session, unwanted, list(unwanted.jobs))
        session.delete(unwanted)
        session.commit()


def repository(service: Service, session: Session, unwanted: Repository) -> None:
    for number in session.scalars(select(Case.number).filter_by(repository_id=unwanted.id)).all():
        with service.issue_lock(unwanted.id, number):
            case(service, session, find_case(session, unwanted.id, number))
    session.delete(unwanted)
    session.commit()


def carry_out(service: Service) -> None:
    with hold(service.engine, "erasures", wait=False) as held, service.session() as session:
        for erasure in session.scalars(select(Erasure)).all() if held else ():
            last = erasure.until < time.time()
            for token in erasure.tokens:
                service.fleet.cancel(token)
            service.fleet.files.delete(erasure.scope)
            if last:
                session.execute(delete(Erasure).filter_by(id=erasure.id))
                session.commit()

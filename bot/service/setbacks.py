"""Runs a job again when a fault that will pass stood between it and an answer."""

from __future__ import annotations

import logging
import time

from sqlalchemy.orm import Session

from bot.service import orders, quotas, results
from bot.service.context import Service
from bot.service.store.tables import Job
from workers.contracts.observation import Setback

log = logging.getLogger(__name__)

# Each wait is three times the last, so eight span nine hours. A step that is killed thrice is killing itself.
MOST_RETRIES: dict[Setback, int] = {"download": 8, "index": 8, "killed": 2}
_GROWTH = 3


def note(service: Service, session: Session, job: Job) -> None:
    """Makes the job due again if it has met one, and has tries left."""
    if job.finished_at is not None or job.retrying:
        return
    job.setback = results.known_of(job).setback()
    if job.setback is None or job.retries >= MOST_RETRIES[job.setback]:
        return
    if quotas.left(session, service.settings, job.case.repository_id, job.person, "minutes")[0] > 0:
        wait = service.settings.retry_seconds * _GROWTH**job.retries
        log.warning("a run is tried again in %.0f s", wait, extra={"setback": job.setback})
        service.fleet.count("setbacks", why=job.setback)
        job.retrying, job.due_at = True, time.time() + wait


def start_over(service: Service, job: Job) -> None:
    """Forgets what the workers said. What was downloaded is kept, unless a download was what failed."""
    prepare = results.orders_for(job, "prepare")
    job.files = prepare[0].message.files if prepare else job.files
    orders.withdraw(service, job.orders, "it is tried again")
    job.orders.clear()
    if job.setback == "download":
        job.materials, job.unfetched = None, ()
    job.setback, job.retrying, job.retries = None, False, job.retries + 1

"""The periodic work: finishing whatever a fault left half done, and clearing out what has expired."""

from __future__ import annotations

import logging
import shutil
import time

from sqlalchemy import delete, select, update

from bot.service import deliveries, erase, jobs, orders
from bot.service.context import Service
from bot.service.retries import PASSING, TASKS
from bot.service.store.locks import hold
from bot.service.store.tables import Case, Delivery, Job, Repository, Usage
from runners.settings import DAY
from workers.contracts.messages import BOT_QUEUE

log = logging.getLogger(__name__)

# Behind a longer queue than this, overdue work is more likely waiting in it than lost.
_BACKLOG = 200


def _wake_overdue(service: Service) -> None:
    if service.fleet.waiting()[BOT_QUEUE] > _BACKLOG:
        return
    now = time.time()
    for kind, task in TASKS.items():
        with service.session() as session:
            keys = session.scalars(select(kind.id).where(kind.due_at <= now).order_by(kind.due_at)).all()
        for key in keys:
            service.fleet.tell(task, key)


def sweep(service: Service) -> None:
    with hold(service.engine, "sweep", wait=False) as held:
        for step in (_wake_overdue, orders.follow, erase.carry_out) if held else ():
            try:
                step(service)
            except PASSING as error:
                log.warning("the sweep could not finish %s: %s", step.__name__.strip("_"), error)


def tidy(service: Service) -> None:
    now = time.time()
    with service.session() as session:
        # A day longer than GitHub could send one again.
        old = Delivery.received_at < now - deliveries.KEPT_SECONDS - DAY
        session.execute(delete(Delivery).where(old, Delivery.due_at.is_(None)))
        session.execute(delete(Usage).where(Usage.at < now - DAY))
        session.commit()

        keep = set(session.scalars(select(Job.scope).where(Job.finished_at.is_(None))))
        for folder in jobs.fetching_folder(service).glob("*"):
            with hold(service.engine, f"job {folder.name}", wait=False) as abandoned:
                if abandoned:
                    shutil.rmtree(folder, ignore_errors=True)
        # A digest runs each case's newest job again, so those do not expire.
        digested = [one.id for one in session.scalars(select(Repository)) if one.configuration.digest]
        theirs = select(Job.case_id, Job.scope).join(Case).where(Case.repository_id.in_(digested))
        keep.update({row.case_id: row.scope for row in session.execute(theirs.order_by(Job.serial))}.values())
        for scope in service.fleet.files.tidy(keep):
            session.execute(update(Job).where(Job.scope == scope).values(files={}))
        session.commit()

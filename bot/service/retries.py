"""Tries a row's work until it is done: patiently after faults that pass, a few times after others."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import func, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from bot.github.errors import GitHubRefused, Limited, Missing, Unavailable
from bot.service.context import Service
from bot.service.store.tables import Case, Delivery, Job
from workers.fleet import UNREACHABLE

log = logging.getLogger(__name__)

ScheduledRow = TypeVar("ScheduledRow", Delivery, Job, Case)

TASKS: dict[type[Delivery | Job | Case], str] = {
    Delivery: "bot.handle",
    Job: "bot.fetch",
    Case: "bot.advance",
}
# A killed worker counts against all that it was doing, so the innocent need a few to spare.
MOST_CRASHES = 5
# With the longest wait, about three days: as far back as GitHub keeps deliveries.
MOST_FAILURES = 300
_LONGEST_WAIT = 900
# With the waits between, 7 s.
_TRIES_WHILE_MISSING = 3


class Later(Exception):
    """The work cannot go on just yet."""

    def __init__(self, message: str, seconds: float | None = None) -> None:
        super().__init__(message)
        self.seconds = seconds


# A full disk and an absent file store are OSErrors.
PASSING = (Later, Limited, Unavailable, OperationalError, OSError, *UNREACHABLE)


def later_if_missing(error: GitHubRefused, row: Delivery | Case) -> None:
    """GitHub's servers may not all know a new issue yet, or we may not yet know that its repository moved."""
    if isinstance(error, Missing) and row.failures < _TRIES_WHILE_MISSING:
        raise Later(str(error)) from None


def schedule(service: Service, row: Delivery | Job | Case) -> None:
    """Commit, then `wake` it. If that is lost, the sweep finds the row."""
    row.due_at = time.time() + service.settings.sweep_seconds


def wake(service: Service, row: Delivery | Job | Case) -> None:
    service.fleet.tell(TASKS[type(row)], row.id)


def attempt(
    service: Service,
    kind: type[ScheduledRow],
    key: str | int,
    work: Callable[[Session, ScheduledRow], None],
    give_up: Callable[[Session, ScheduledRow], None],
) -> None:
    """The caller holds a lock that keeps others from attempting the same row."""
    with service.session() as session:
        row = session.get(kind, key)
        if row is None or row.due_at is None:
            return
        crashes, failures = row.crashes, row.failures
        # Counted beforehand, since a worker that is killed can count nothing.
        row.crashes += 1
        row.due_at = claimed = time.time() + service.settings.lease_seconds
        session.commit()

        def set_columns(**values: object) -> None:
            change = update(kind).where(kind.id == key).values(values)
            session.execute(change.execution_options(synchronize_session=False))

        try:
            if crashes >= MOST_CRASHES or failures >= MOST_FAILURES:
                log.error("gave up on %s %s", kind.__name__.lower(), str(key)[:8])
                service.fleet.count("given_up", work=kind.__name__.lower())
                give_up(session, row)
            else:
                work(session, row)
            session.flush()
            # Whoever made it due in the meantime has brought more work.
            set_columns(crashes=0, failures=0, due_at=func.nullif(kind.due_at, claimed))
            session.commit()
        except Exception as error:
            session.rollback()
            wait = getattr(error, "seconds", None) or min(2.0 ** (failures + crashes), _LONGEST_WAIT)
            if isinstance(error, PASSING):
                log.warning("%s is tried again in %.0f s: %s", TASKS[kind], wait, error)
                set_columns(crashes=crashes, failures=failures + 1)
            else:
                log.exception("%s failed", TASKS[kind])
            set_columns(due_at=time.time() + wait)
            session.commit()
            if wait < service.settings.sweep_seconds:
                service.fleet.tell(TASKS[kind], key, countdown=wait)

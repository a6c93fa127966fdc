"""The state of the whole service at one moment, for `/healthz`, `/metrics` and `whichop status`."""

from __future__ import annotations

import json
import time
from contextlib import suppress

from msgspec import Struct
from sqlalchemy import Engine, func, select
from sqlalchemy.exc import SQLAlchemyError

from bot.service.store.tables import Case, Delivery, Job, OrderRecord
from workers.contracts.messages import BOT_QUEUE, Presence
from workers.fleet import UNREACHABLE, Fleet, keys
from workers.fleet.files import free_disk


class ServiceState(Struct, frozen=True, kw_only=True):
    checks: dict[str, bool]
    free_disk: int
    workers: tuple[Presence, ...] = ()
    queues: dict[str, int] = {}
    unfinished: dict[str, int] = {}  # empty on a machine that has no database
    oldest_job_seconds: float = 0

    @property
    def healthy(self) -> bool:
        return all(self.checks.values())


_SERVED = OrderRecord.open.is_(True) & OrderRecord.unserved.is_(None)
_UNFINISHED = {
    "deliveries": Delivery.due_at.is_not(None),
    # One that waits only for a pool with no worker has said all that it can for now.
    "jobs": Job.finished_at.is_(None)
    & (Job.orders.any(_SERVED) | ~Job.orders.any(OrderRecord.open.is_(True))),
    "orders": _SERVED,
    "comments": Case.due_at.is_not(None),
}


def unfinished(engine: Engine) -> tuple[dict[str, int], float]:
    """How much of each kind of work is open, and the age in seconds of the oldest open job."""
    # One statement, so that work which moves from one table to the next is not missed between two looks.
    counts = [select(func.count()).where(condition).scalar_subquery() for condition in _UNFINISHED.values()]
    first = select(func.min(Job.created_at)).where(_UNFINISHED["jobs"]).scalar_subquery()
    with engine.connect() as connection:
        oldest, *numbers = connection.execute(select(first, *counts)).one()
    return dict(zip(_UNFINISHED, numbers, strict=True)), time.time() - oldest if oldest else 0


def survey(fleet: Fleet, engine: Engine | None) -> ServiceState:
    free = free_disk(fleet.settings.data_dir)
    checks = {"disk": free >= fleet.settings.floor}
    workers: tuple[Presence, ...] = ()
    queues: dict[str, int] = {}
    with suppress(*UNREACHABLE):
        workers, queues = fleet.workers(patient=False), fleet.waiting()
    checks["redis"] = bool(queues)
    # Without these two nothing is answered. Any other pool that is missing only shows as not run.
    checks |= {f"{pool}_worker": any(pool in it.pools for it in workers) for pool in (BOT_QUEUE, "cpu")}
    counts: dict[str, int] = {}
    oldest = 0.0
    if engine:
        with suppress(SQLAlchemyError):
            counts, oldest = unfinished(engine)
        checks["database"] = bool(counts)
    return ServiceState(
        checks=checks,
        free_disk=free,
        workers=workers,
        queues=queues,
        unfinished=counts,
        oldest_job_seconds=oldest,
    )


def counters(fleet: Fleet) -> list[tuple[str, dict[str, str], float]]:
    """What the fleet's members have added up with `Fleet.count`: name, labels, total."""
    found = []
    with suppress(*UNREACHABLE):
        for key, total in sorted(fleet.redis.hgetall(keys.COUNTERS).items()):
            name, labels = json.loads(key)
            found.append((name, labels, float(total)))
    return found

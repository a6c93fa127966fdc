"""Places orders, sends them when their pool can take them, and follows them until they are answered."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from sqlalchemy import select, update
from sqlalchemy.orm import Session, defer

from bot.service import replies
from bot.service.context import Service
from bot.service.results import no_worker
from bot.service.retries import TASKS
from bot.service.store.locks import hold
from bot.service.store.tables import Case, Job, OrderRecord
from runners import backends
from workers.contracts import messages
from workers.contracts.subject import Assignment, Materials
from workers.fleet import UNREACHABLE

# Nobody waits for these, so they never stand in a queue before a new report.
BACKGROUND = ("bisect", "digest")


def place(
    session: Session,
    job: Job,
    work: Materials | Assignment,
    purpose: str,
    model: str = "original",
    week: str | None = None,
    files: messages.Manifest | None = None,
) -> OrderRecord:
    """Commit it and `dispatch`, or leave that to the sweep. `files` are all of the job's unless given."""
    message = messages.Order(
        token=messages.new_token(),
        scope=job.scope,
        files=job.files if files is None else files,
        materials=work if isinstance(work, Materials) else None,
        assignment=work if isinstance(work, Assignment) else None,
    )
    order = OrderRecord(
        token=message.token,
        purpose=purpose,
        model=model,
        week=week,
        pool=message.pool,
        message=message,
        open=True,
    )
    job.orders.append(order)
    session.add(order)
    return order


def withdraw(service: Service, unwanted: Iterable[OrderRecord], reason: str) -> None:
    for order in unwanted:
        order.open, order.reply = False, messages.Reply(token=order.token, fault=reason)
        # If Redis is away, at worst the order is carried out and its reply ignored.
        with suppress(*UNREACHABLE):
            service.fleet.cancel(order.token)


def available_backends(service: Service) -> tuple[str, ...]:
    """The backends whose pool has a worker. That of `cpu` may be starting, but it will come."""
    pools = {"cpu", *service.fleet.pools()}
    return tuple(backend.name for backend in backends.every() if backend.real_pool in pools)


def proved_backends(service: Service) -> tuple[str, ...]:
    """The backends that a worker of their own pool has proved, or is about to."""
    workers = service.fleet.workers()
    return tuple(
        backend.name
        for backend in backends.every()
        if any(
            backend.real_pool in one.pools and backend.name in one.backends + one.proving for one in workers
        )
    )


def _unserved(service: Service, order: OrderRecord) -> str | None:
    """For an order whose pool has no worker now. One that may be restarting gets time to."""
    seen = order.served_at or (order.placed_at if order.pool == "cpu" else 0)
    if time.time() - seen < 2 * service.settings.lease_seconds:
        return None
    return no_worker(order.pool)


def dispatch(service: Service) -> None:
    """Sends the open orders that can be taken now, and notes why the others cannot."""
    with hold(service.engine, "dispatch"), service.session() as session:
        workers = service.fleet.pools()
        query = select(OrderRecord).where(OrderRecord.open)
        query = query.options(defer(OrderRecord.message), defer(OrderRecord.reply))
        urgency = (OrderRecord.purpose.in_(BACKGROUND), OrderRecord.week.is_not(None), OrderRecord.id)
        waiting = session.scalars(query.order_by(*urgency)).all()
        busy = Counter(order.pool for order in waiting if order.sent_at)
        sent, reasons = [], {}
        for order in waiting:
            reason = None if workers[order.pool] else _unserved(service, order)
            if reason != order.unserved:
                reasons[order.id] = reason
            # Background work gets half of a pool, so that a new report usually finds a free worker.
            room = order.purpose not in BACKGROUND or busy[order.pool] < max(workers[order.pool] // 2, 1)
            if workers[order.pool] and room and not order.sent_at:
                message = session.scalar(
                    select(OrderRecord.message).where(OrderRecord.id == order.id, OrderRecord.open)
                )
                if message and service.fleet.send(message):
                    busy[order.pool] += 1
                    sent.append(order.id)

        now, change = time.time(), update(OrderRecord).execution_options(synchronize_session=False)
        if sent:
            session.execute(change.where(OrderRecord.id.in_(sent)).values(sent_at=now, served_at=now))
        for order_id, reason in reasons.items():
            session.execute(change.where(OrderRecord.id == order_id).values(unserved=reason))
        shown = (OrderRecord.id.in_(reasons), OrderRecord.purpose.not_in(BACKGROUND))
        cases = set(session.scalars(select(Job.case_id).join(OrderRecord).where(*shown)))
        for case_id in cases:
            replies.make_case_due(service, session, case_id)
        session.commit()
    for case_id in cases:
        service.fleet.tell(TASKS[Case], case_id)


def follow(service: Service) -> None:
    """Sends lost orders again, collects lost replies, and gives up on orders that waited too long."""
    pools = set(service.fleet.pools())
    now = time.time()
    with service.session() as session:
        session.execute(
            update(OrderRecord).where(OrderRecord.open, OrderRecord.pool.in_(pools)).values(served_at=now)
        )
        session.commit()
        under_way = OrderRecord.sent_at.is_not(None) | OrderRecord.unserved.is_not(None)
        waiting = session.scalars(select(OrderRecord).where(OrderRecord.open, under_way)).all()
    for reply in service.fleet.follow(order.message for order in waiting if order.sent_at):
        replies.receive(service, reply)
    for order in waiting:
        late = now - (order.sent_at or order.placed_at) > service.settings.queue_seconds
        if late and not service.fleet.started(order.token):
            reason = order.unserved or f"{no_worker(order.pool)} was free in time"
            replies.receive(service, messages.Reply(token=order.token, fault=reason))
            service.fleet.cancel(order.token)
    dispatch(service)

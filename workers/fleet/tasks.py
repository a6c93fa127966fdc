"""The runners' one task: take an order's lease, bring its files, run its step and answer."""

from __future__ import annotations

import logging
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from runners.errors import IndexDown, NotRun, UnknownBackend
from runners.host import Host
from workers.contracts.messages import BadMessage, NewerMessage, Order, Reply, decode
from workers.fleet import UNREACHABLE
from workers.fleet.files import MissingFile, NoRoom, need_room
from workers.fleet.lease import Lease
from workers.fleet.logs import redact
from workers.fleet.member import Interrupted, Member
from workers.fleet.proofs import Proofs
from workers.steps import child

log = logging.getLogger(__name__)

# One death is bad luck, and two may be a bad machine. Three are the job.
MOST_STARTS = 3
GAVE_UP = f"a fault of ours: its worker died or broke down {MOST_STARTS} times while running it"


class _NotMine(Exception):
    """Another worker can run this backend, and this one cannot."""


@dataclass(frozen=True)
class RunnerContext:
    """What a runner worker works with."""

    member: Member
    host: Host
    proofs: Proofs
    folder: Path


def _check_room(context: RunnerContext, size: int = 0) -> None:
    floor = context.member.fleet.settings.floor
    need_room(context.folder, floor, size)
    need_room(context.host.cache, floor)


def _ready(context: RunnerContext, order: Order) -> bool:
    """Whether there is disk and storage for the order, after waiting up to a lease for them."""
    member, fleet = context.member, context.member.fleet
    deadline = time.monotonic() + fleet.settings.lease_seconds
    while time.monotonic() < deadline:
        try:
            _check_room(context, sum(blob.size for blob in order.files.values()))
            fleet.files.storage.check()
        except OSError as error:
            if not member.paused:
                log.warning("taking no orders for now: %s", error)
            member.paused = redact(str(error))
            time.sleep(fleet.settings.beat_seconds)
        else:
            member.paused = None
            return True
    return False


def _step(context: RunnerContext, order: Order, folder: Path) -> Reply:
    fleet, assignment = context.member.fleet, order.assignment
    if assignment:
        backend = assignment.target.backend
        try:
            refusal = context.proofs.refusal(backend, order.pool)
        except IndexDown as error:
            return Reply(token=order.token, investigation=child.not_investigated(assignment, error))
        if refusal:
            able = (order.pool in it.pools and backend in it.backends for it in fleet.workers())
            raise _NotMine if any(able) else NotRun(refusal)
    fleet.files.restore(order.scope, order.files, folder)
    try:
        if assignment:
            reply = Reply(
                token=order.token, investigation=child.investigate(assignment, folder, context.host)
            )
        else:
            assert order.materials is not None
            reply = Reply(token=order.token, prepared=child.prepare(order.materials, folder, context.host))
    finally:
        # Whatever came out while the disk was full says more about the disk than about the backend.
        if not context.member.stopping:
            _check_room(context)
    return replace(reply, files=fleet.files.save(order.scope, folder, skip=order.files))


def _attempt(context: RunnerContext, order: Order) -> Reply:
    """Raises only what another attempt may cure."""
    folder = context.folder / order.token
    try:
        return _step(context, order, folder)
    except (NotRun, UnknownBackend, MissingFile, BadMessage) as error:
        return Reply(token=order.token, fault=redact(str(error)))
    except (OSError, _NotMine, *UNREACHABLE):
        raise
    except Exception as error:
        log.exception("a step failed", extra={"order": order.token[:8]})
        return Reply(token=order.token, fault=f"a fault of ours ({type(error).__name__})")
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _answer(context: RunnerContext, order: Order, lease: Lease, start: int) -> None:
    member, began = context.member, time.monotonic()
    step = "investigate" if order.assignment else "prepare"
    backend = order.assignment.target.backend if order.assignment else ""
    fields = {"order": order.token[:8], "pool": order.pool, "step": step, "backend": backend}
    log.info("began an order", extra=fields | {"start": start})
    with member.holding(lease, f"{step} {backend}".strip()), member.interruptible():
        reply = _attempt(context, order) if start <= MOST_STARTS else Reply(token=order.token, fault=GAVE_UP)
        seconds = round(time.monotonic() - began, 3)
        tools = {"whichop": member.release} | context.proofs.tools(backend, order.pool)
        lease.answer(replace(reply, worker=member.name, pool=order.pool, seconds=seconds, tools=tools))
    log.info("answered an order", extra=fields | {"seconds": seconds, "fault": reply.fault})
    member.fleet.count("orders", pool=order.pool, step=step, end="fault" if reply.fault else "done")
    member.fleet.count("order_seconds", seconds, pool=order.pool, step=step)


def _take(context: RunnerContext, order: Order) -> None:
    member = context.member
    with member.interruptible():
        if not _ready(context, order):
            return
    lease = Lease(member.fleet, order.token, member.name)
    if not (start := lease.claim()):
        return
    try:
        _answer(context, order, lease, start)
    except (Interrupted, _NotMine, *UNREACHABLE) as reason:
        log.info("gave an order back", extra={"order": order.token[:8], "why": type(reason).__name__})
        lease.end(counted=False)
        member.fleet.follow([order])
        # Another worker gets the first look.
        time.sleep(member.fleet.settings.beat_seconds if isinstance(reason, _NotMine) else 0)
    except OSError as error:
        # Counted, since there was room when it began: a job that fills the disk must not do so for ever.
        log.warning("left an order to the sweep: %s", error, extra={"order": order.token[:8]})
        member.fleet.count("setbacks", why="disk" if isinstance(error, NoRoom) else "storage")
        lease.end()
    else:
        lease.end()


def carry_out(context: RunnerContext, token: str, text: str) -> None:
    """Whatever is left undone here, the bot's sweep sends again."""
    with suppress(Interrupted, *UNREACHABLE):
        try:
            order = decode(text, Order)
        except NewerMessage as error:
            log.warning("left an order to another worker: %s", error)
        except BadMessage as error:
            log.error("refused an order: %s", error)
            reply = Reply(token=token, worker=context.member.name, fault=f"a fault of ours: {error}")
            with context.member.interruptible():
                Lease(context.member.fleet, token, context.member.name).answer(reply)
        else:
            _take(context, order)

"""The fleet as its members see it: send an order, follow it until it is answered, see who is there."""

from __future__ import annotations

import functools
import json
import logging
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import redis
from kombu.exceptions import OperationalError
from redis.backoff import NoBackoff
from redis.retry import Retry

from runners.backends import POOLS
from runners.errors import BadSetting
from runners.settings import FleetSettings, read_settings
from workers.contracts.messages import (
    BOT_QUEUE,
    ORDER_TASK,
    BadMessage,
    Order,
    Presence,
    Reply,
    decode,
    encode,
)
from workers.fleet import keys
from workers.fleet.app import SOCKET_OPTIONS, make_app, verified
from workers.fleet.files import open_store

log = logging.getLogger(__name__)

UNREACHABLE = (redis.RedisError, OperationalError)
# Where `whichop serve` leaves its private Redis's address, for the other commands on the machine.
BROKER_FILE = "broker-url"

# Run in Redis, so that only the ids cross the network and not the messages.
_QUEUED_IDS = """
local ids = {}
for _, message in ipairs(redis.call('lrange', KEYS[1], 0, -1)) do
    local read, id = pcall(function() return cjson.decode(message).headers.id end)
    if read and type(id) == 'string' then ids[#ids + 1] = id end
end
return ids
"""

# By Redis's clock, since the machines' own may differ.
_LISTENING_FOR = """
local time = redis.call('time')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('set', KEYS[1], now, 'NX')
redis.call('pexpire', KEYS[1], ARGV[1])
return now - redis.call('get', KEYS[1])
"""


def _broker(settings: FleetSettings) -> str:
    try:
        return settings.broker_url or (settings.data_dir / BROKER_FILE).read_text().strip()
    except FileNotFoundError:
        raise BadSetting(
            f"WHICHOP_BROKER_URL is not set, and no `whichop serve` is running with {settings.data_dir}"
        ) from None


class Fleet:
    """Connects when it is first used, and is safe to share between threads."""

    def __init__(self, settings: FleetSettings) -> None:
        self.broker = _broker(settings)
        self.settings = settings
        self.files = open_store(settings)
        self.app = make_app(self.broker)
        # One retry replaces a connection that a restart of Redis has broken.
        self.redis: Any = redis.Redis.from_url(
            verified(self.broker), retry=Retry(NoBackoff(), 1), **SOCKET_OPTIONS
        )

    def _enqueue(self, queue: str, task: str, arguments: tuple[object, ...], **options: object) -> bool:
        try:
            # Celery copies a text form of the arguments into the headers, and from there into logs.
            self.app.send_task(task, arguments, queue=queue, argsrepr="(...)", ignore_result=True, **options)
        except UNREACHABLE as error:
            log.warning("%s is left to the sweep, since Redis did not take it: %s", task, error)
            return False
        return True

    def tell(self, task: str, *arguments: object, countdown: float | None = None) -> bool:
        """Queues one of the bot's tasks. False if Redis did not take it."""
        return self._enqueue(BOT_QUEUE, task, arguments, countdown=countdown)

    def send(self, order: Order) -> bool:
        """Queues an order. It is carried out once, however often it is sent. False if Redis is away."""
        return self._enqueue(order.pool, ORDER_TASK, (encode(order),), task_id=order.token)

    def follow(self, orders: Iterable[Order]) -> list[Reply]:
        """Sends again those of the orders that were lost, and returns the replies of those answered."""
        orders = list(orders)
        # Looked for in the order in which they move: queue, lease, reply. So none slips between two looks.
        queued = {
            token.decode()
            for pool in {order.pool for order in orders}
            for token in self.redis.eval(_QUEUED_IDS, 1, pool)
        }
        replies = []
        for order in orders:
            token = order.token
            if token in queued or self.redis.exists(keys.lease(token), keys.cancelled(token)):
                continue
            if reply := self.reply(token):
                replies.append(reply)
            elif self.send(order):
                log.info("sent a lost order again", extra={"order": token[:8], "pool": order.pool})
                self.count("orders_resent", pool=order.pool)
        return replies

    def reply(self, token: str) -> Reply | None:
        """The answer to an order, if Redis still has it."""
        text = self.redis.get(keys.reply(token))
        if text is None:
            return None
        try:
            reply = decode(text, Reply)
        except BadMessage as error:
            return Reply(token=token, fault=f"the worker's answer could not be read: {error}")
        return (
            reply if reply.token == token else Reply(token=token, fault="the worker answered another order")
        )

    def cancel(self, token: str) -> None:
        """Drops the order and its reply. A worker that is carrying it out stops within a heartbeat."""
        self.redis.set(keys.cancelled(token), 1, ex=keys.KEPT_SECONDS)
        self.redis.delete(keys.reply(token))

    def started(self, token: str) -> bool:
        return bool(self.redis.exists(keys.lease(token)))

    def announce(self, presence: Presence) -> None:
        self.redis.set(keys.presence(presence.name), encode(presence), px=self.lease_milliseconds)
        self.redis.sadd(keys.WORKERS, presence.name)
        self._listening_for()

    def withdraw(self, worker: str) -> None:
        self.redis.delete(keys.presence(worker))

    @property
    def lease_milliseconds(self) -> int:
        return max(2, round(self.settings.lease_seconds * 1000))

    def _listening_for(self) -> float:
        return float(self.redis.eval(_LISTENING_FOR, 1, keys.LISTENING, self.lease_milliseconds // 2)) / 1000

    def workers(self, patient: bool = True) -> tuple[Presence, ...]:
        """Those that have been heard from within a lease, the bot's own among them.

        A Redis that was just emptied or restarted knows nobody, which must not read as "no worker".
        So then, if `patient`, this first waits for everyone's next heartbeat.
        """
        if patient:
            time.sleep(max(0, 2 * self.settings.beat_seconds - self._listening_for()))
        living = []
        for name in sorted(self.redis.smembers(keys.WORKERS)):
            if text := self.redis.get(keys.presence(name.decode(errors="replace"))):
                with suppress(BadMessage):
                    living.append(decode(text, Presence))
            else:
                self.redis.srem(keys.WORKERS, name)
        return tuple(living)

    def pools(self) -> Counter[str]:
        """How many workers each pool has."""
        return Counter(pool for worker in self.workers() for pool in worker.pools)

    def waiting(self) -> dict[str, int]:
        """How many messages each queue holds."""
        return {queue: self.redis.llen(queue) for queue in (BOT_QUEUE, *POOLS)}

    def count(self, name: str, amount: float = 1, **labels: str) -> None:
        """Adds to the metric `whichop_NAME_total`. Never raises."""
        with suppress(*UNREACHABLE):
            self.redis.hincrbyfloat(keys.COUNTERS, json.dumps([name, labels], sort_keys=True), amount)


@functools.cache
def this_fleet() -> Fleet:
    """The fleet that the environment names. Raises ValueError for a bad setting."""
    return Fleet(read_settings(FleetSettings))

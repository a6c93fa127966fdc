"""A lease: the right of one living worker to carry out one order."""

from __future__ import annotations

import time
from dataclasses import dataclass

from workers.contracts.messages import REPLY_TASK, Reply, encode
from workers.fleet import keys
from workers.fleet.client import UNREACHABLE, Fleet

# Each script is given the keys: lease, starts, reply, cancelled; and the arguments: worker, lease in
# milliseconds, seconds to remember.
_CLAIM = """
if redis.call('exists', KEYS[1], KEYS[3], KEYS[4]) > 0 then return 0 end
redis.call('set', KEYS[1], ARGV[1], 'PX', ARGV[2])
local starts = redis.call('incr', KEYS[2])
redis.call('expire', KEYS[2], ARGV[3])
return starts
"""
# A lease that is gone is taken again: Redis was emptied or away, and the work so far is still good.
# A reply stops only a worker that has lost the lease: else it is its own, and still to be told to the bot.
_RENEW = """
local holder = redis.call('get', KEYS[1])
local lost = holder ~= ARGV[1] and (holder or redis.call('exists', KEYS[3]) > 0)
if lost or redis.call('exists', KEYS[4]) > 0 then return 0 end
redis.call('set', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
"""
_END = """
if redis.call('get', KEYS[1]) ~= ARGV[1] then return end
redis.call('del', KEYS[1])
if ARGV[4] == 'uncounted' and redis.call('exists', KEYS[2]) > 0 then redis.call('decr', KEYS[2]) end
"""
_ANSWER = """
if redis.call('exists', KEYS[3], KEYS[4]) > 0 then return 0 end
redis.call('set', KEYS[3], ARGV[4], 'EX', ARGV[3])
return 1
"""


@dataclass(frozen=True)
class Lease:
    fleet: Fleet
    token: str
    worker: str

    def _run(self, script: str, *more: str) -> int:
        names = [key(self.token) for key in (keys.lease, keys.starts, keys.reply, keys.cancelled)]
        arguments = [self.worker, self.fleet.lease_milliseconds, keys.KEPT_SECONDS, *more]
        return int(self.fleet.redis.eval(script, len(names), *names, *arguments) or 0)

    def claim(self) -> int:
        """Which start of the order this is, from 1. 0 if it is running elsewhere, answered or cancelled."""
        return self._run(_CLAIM)

    def renew(self) -> bool:
        """False if there is no use in going on."""
        return bool(self._run(_RENEW))

    def end(self, counted: bool = True) -> None:
        self._run(_END, "counted" if counted else "uncounted")

    def answer(self, reply: Reply) -> None:
        """Hands the reply to the bot, unless another was first. Waits for Redis as long as it takes."""
        text = encode(reply)
        while True:
            try:
                first = self._run(_ANSWER, text)
                break
            except UNREACHABLE:
                time.sleep(self.fleet.settings.beat_seconds)
        if first:
            self.fleet.tell(REPLY_TASK, text)

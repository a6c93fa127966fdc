"""The Redis that `whichop serve` starts for itself."""

from contextlib import suppress

import redis

from bot.service.hosting.private_redis import private_redis
from tests.support.waiting import wait_for


def test_what_was_deleted_soon_leaves_its_journal(tmp_path):
    def on_disk():
        with suppress(FileNotFoundError):
            return any(b"a script" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
        return True

    with private_redis(tmp_path) as url, redis.Redis.from_url(url) as client:
        client.set("order", "a script")
        wait_for(on_disk, "the order to be written")
        client.delete("order")
        for _ in range(1100):
            client.set("heartbeat", bytes(1000))
        wait_for(lambda: not on_disk(), "the journal to be rewritten", 15)

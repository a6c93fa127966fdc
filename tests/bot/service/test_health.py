"""What `/healthz` answers while workers are missing."""

import time

from starlette.testclient import TestClient

from bot.service.hosting.health import watched
from bot.service.listener import serving


def health(inline, **settings):
    inline.restart(**settings)
    web = TestClient(watched(serving(inline.service), inline.fleet, inline.engine))
    time.sleep(0.01)
    return web.get("/healthz")


def test_only_workers_are_given_time_after_the_start(inline):
    starting = health(inline)
    assert starting.status_code == 200 and starting.json()["checks"]["bot_worker"] is False
    assert health(inline, disk_floor_gib=1e9).status_code == 503
    assert health(inline, disk_floor_gib=0.001, lease_seconds=0.005).status_code == 503

"""What `/healthz` answers while workers are missing."""

import time

from starlette.testclient import TestClient

from bot.service.hosting.health import watched
from bot.service.listener import serving


def health(desk, **settings):
    desk.restart(**settings)
    web = TestClient(watched(serving(desk.service), desk.fleet, desk.engine))
    time.sleep(0.01)
    return web.get("/healthz")


def test_only_workers_are_given_time_after_the_start(desk):
    starting = health(desk)
    assert starting.status_code == 200 and starting.json()["checks"]["bot_worker"] is False
    assert health(desk, disk_floor_gib=1e9).status_code == 503
    assert health(desk, disk_floor_gib=0.001, lease_seconds=0.005).status_code == 503

"""`/healthz` and `/metrics`. Neither names a repository, a person or a machine."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import Engine
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bot.service.hosting.state import counters, survey
from workers.fleet import Fleet

# GitHub gives up after ten seconds.
_WEBHOOK_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 10)


def _gauge(name: str, text: str, label: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"whichop_{name}", text, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], float(value))
    return gauge


class _FleetMetrics(Collector):
    def __init__(self, fleet: Fleet, engine: Engine) -> None:
        self._fleet, self._engine = fleet, engine

    def collect(self) -> Iterator[Metric]:
        now = survey(self._fleet, self._engine)
        yield _gauge("check", "1 if this check of /healthz passes", "check", now.checks)
        yield _gauge("queued", "Messages waiting", "queue", now.queues)
        yield _gauge("unfinished", "Open work in the database", "kind", now.unfinished)
        for name, text, workers in (
            ("workers", "Living workers", now.workers),
            ("workers_busy", "Workers carrying out an order", [it for it in now.workers if it.doing]),
            (
                "workers_paused",
                "Workers waiting for disk or storage",
                [it for it in now.workers if it.paused],
            ),
        ):
            by_pool = Counter(pool for worker in workers for pool in worker.pools)
            yield _gauge(name, text, "pool", {pool: by_pool[pool] for pool in now.queues})
        proved = Counter(backend for worker in now.workers for backend in worker.backends)
        yield _gauge("backend_workers", "Workers that have proved the backend", "backend", proved)
        yield GaugeMetricFamily(
            "whichop_oldest_job_seconds", "Age of the oldest open job", now.oldest_job_seconds
        )
        yield GaugeMetricFamily("whichop_free_disk_bytes", "Free on the listener's data disk", now.free_disk)
        families: dict[str, Metric] = {}
        for name, labels, total in counters(self._fleet):
            family = CounterMetricFamily(f"whichop_{name}", "Summed over the fleet, in Redis")
            families.setdefault(name, family).add_sample(f"whichop_{name}_total", labels, total)
        yield from families.values()


def _timed(listener: ASGIApp, histogram: Histogram) -> ASGIApp:
    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        began = time.monotonic()

        async def timing(message: Message) -> None:
            if message["type"] == "http.response.start":
                histogram.labels(message["status"]).observe(time.monotonic() - began)
            await send(message)

        await listener(scope, receive, timing if scope.get("path") == "/webhook" else send)

    return application


def watched(listener: Starlette, fleet: Fleet, engine: Engine) -> ASGIApp:
    """The listener with the two addresses added."""
    registry = CollectorRegistry()
    registry.register(_FleetMetrics(fleet, engine))
    histogram = Histogram(
        "whichop_webhook_seconds",
        "Time to answer a delivery",
        ["status"],
        buckets=_WEBHOOK_BUCKETS,
        registry=registry,
    )

    # Workers take some seconds to join, and deliveries are kept for them meanwhile.
    expected_by = time.monotonic() + fleet.settings.lease_seconds

    def healthz(_: Request) -> Response:
        checks, starting = survey(fleet, engine).checks, time.monotonic() < expected_by
        ok = all(passes or (starting and name.endswith("_worker")) for name, passes in checks.items())
        return JSONResponse({"ok": ok, "checks": checks}, 200 if ok else 503)

    def metrics(_: Request) -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    listener.router.routes[:0] = [Route("/healthz", healthz), Route("/metrics", metrics)]
    return _timed(listener, histogram)

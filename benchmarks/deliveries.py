"""Sends a steady stream of deliveries to a real service on loopback: `python -m benchmarks.deliveries`.

Each is a newly opened issue with nothing to run, which the bot's worker reads from a fake GitHub meanwhile.

Each comes on a new connection, and is timed from when it was due rather than from when it was sent.
"""

import argparse
import http.client
import multiprocessing
import statistics
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

from sqlalchemy import select

from bot.service.store.tables import Delivery
from tests.support import servers
from tests.support.github import FakeGitHub
from tests.support.service import AS_SHIPPED, Service

TEXT = "Please add a dark theme to the documentation. " * 40
# Enough that a slow answer never holds back the next request.
SENDERS = 128

Signed = tuple[bytes, dict[str, str]]


def fire(url: str, requests: list[Signed], rate: float) -> list[tuple[int, float]]:
    """Each one's status, and its seconds counted from when it was due. Each has a connection of its own."""

    def send(request: Signed, due: float) -> tuple[int, float]:
        connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=10)
        try:
            connection.request("POST", "/webhook", *request)
            answer = connection.getresponse()
            answer.read()
            return answer.status, time.monotonic() - due
        except (OSError, http.client.HTTPException):
            return 0, time.monotonic() - due
        finally:
            connection.close()

    began, sent = time.monotonic(), []
    with ThreadPoolExecutor(SENDERS) as senders:
        for number, request in enumerate(requests):
            due = began + number / rate
            time.sleep(max(0, due - time.monotonic()))
            sent.append(senders.submit(send, request, due))
    return [one.result() for one in sent]


def opened_issues(github: FakeGitHub, count: int) -> list[Signed]:
    """Left out of GitHub's own list, so that catching up cannot hide a loss."""
    url, github.webhook_url = github.webhook_url, None
    repository = github.repository()
    for _ in range(count):
        repository.open(TEXT, title="Feature request", by=f"person-{uuid.uuid4().hex[:8]}")
    deliveries, github.deliveries, github.webhook_url = github.deliveries, [], url
    return [github.signed(delivery) for delivery in deliveries]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=float, default=100, help="deliveries a second")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--postgres", action="store_true", help="instead of SQLite")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        github = stack.enter_context(FakeGitHub(folder))
        requests = opened_issues(github, round(options.rate * options.seconds))
        database = (
            {"WHICHOP_DATABASE_URL": stack.enter_context(servers.postgres())} if options.postgres else {}
        )
        service = stack.enter_context(Service(github, folder, backends=(), variables=AS_SHIPPED | database))
        # In a process of its own, so that the fake GitHub's work is not counted as waiting.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
            answers = apart.submit(fire, service.url, requests, options.rate).result()
        ended = time.monotonic()
        service.settle(seconds=1200)
        drained = time.monotonic() - ended
        with service.engine.connect() as connection:
            recorded = set(connection.scalars(select(Delivery.id)))
        read = {request.path for request in github.requests if request.parts and "/issues/" in request.path}

    lost = sum(headers["X-GitHub-Delivery"] not in recorded for _, headers in requests)
    milliseconds = [seconds * 1000 for _, seconds in answers]
    percentiles = statistics.quantiles(milliseconds, n=100, method="inclusive")
    accepted = sum(status == 202 for status, _ in answers)
    print(f"{len(requests)} deliveries at {options.rate:g} a second: {accepted} accepted, {lost} lost")
    print(f"p50 {percentiles[49]:.1f} ms, p99 {percentiles[98]:.1f} ms, most {max(milliseconds):.1f} ms")
    print(f"all handled {drained:.0f} s after the last, with {len(read)} addresses of issues read")
    return 0 if accepted == len(requests) and not lost else 1


if __name__ == "__main__":
    raise SystemExit(main())

"""`whichop status`: the workers, the queues and the unfinished work."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

import msgspec

from bot.service.hosting.start import adopt_settings, join
from bot.service.hosting.state import ServiceState, survey
from bot.service.store.database import connect
from runners.settings import GIB
from workers.contracts.messages import Presence
from workers.contracts.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print it as JSON")


def _worker_lines(worker: Presence) -> Iterator[str]:
    state = f"paused: {worker.paused}" if worker.paused else worker.doing or "ready"
    facts = f"{'+'.join(worker.pools)}, whichop {worker.release}, {worker.free_disk / GIB:.0f} GiB free"
    yield f"{worker.name} ({facts}): {state}"
    for label, names in (("proved", worker.backends), ("still to try", worker.proving)):
        if names:
            yield f"  {label}: {', '.join(names)}"
    for backend, reason in worker.refused.items():
        yield f"  cannot run {backend}: {reason}"


def _lines(now: ServiceState) -> Iterator[str]:
    failing = [name.replace("_", " ") for name, passes in now.checks.items() if not passes]
    yield f"Failing or missing: {', '.join(failing)}." if failing else "Healthy."
    if now.unfinished:
        counts = ", ".join(f"{kind} {count}" for kind, count in now.unfinished.items())
        age = f" The oldest job began {now.oldest_job_seconds:.0f} s ago." if now.unfinished["jobs"] else ""
        yield f"Unfinished: {counts}.{age}"
    yield ""
    yield f"{'Queue':12}{'Waiting':>8}{'Workers':>9}"
    for queue, waiting in now.queues.items():
        yield f"{queue:12}{waiting:8}{sum(queue in worker.pools for worker in now.workers):9}"
    if now.workers:
        yield ""
    for worker in sorted(now.workers, key=lambda worker: worker.pools):
        yield from _worker_lines(worker)


def main(arguments: argparse.Namespace) -> int:
    settings = adopt_settings()
    fleet = join()
    now = survey(fleet, connect(settings.database) if settings.has_database else None)
    if arguments.json:
        print(msgspec.json.format(msgspec.json.encode(now)).decode())
    else:
        # Workers' words are not to be trusted with the terminal.
        for line in _lines(now):
            print(printable(line))
    return 0 if now.healthy else 1

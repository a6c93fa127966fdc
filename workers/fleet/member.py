"""One worker process: its heartbeat, and the stopping of the order in hand."""

from __future__ import annotations

import logging
import os
import secrets
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version

from celery.worker import state

from workers.contracts.messages import Presence
from workers.fleet.client import UNREACHABLE, Fleet
from workers.fleet.files import free_disk
from workers.fleet.lease import Lease
from workers.fleet.proofs import Proofs

log = logging.getLogger(__name__)


class Interrupted(BaseException):
    """Raised inside a step that is no longer wanted. Not an Exception, so that no step catches it."""


class Member:
    def __init__(self, fleet: Fleet, pools: tuple[str, ...], proofs: Proofs | None = None) -> None:
        self.fleet = fleet
        self.pools = pools
        # Containers share host names and process ids.
        self.name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self.release = version("whichop")
        self.paused: str | None = None
        self.leaving = threading.Event()
        self._proofs = proofs
        self._held: tuple[Lease, str] | None = None
        self._unwanted: Lease | None = None
        self._interruptible = False

    @property
    def busy(self) -> bool:
        return self._held is not None

    def presence(self) -> Presence:
        held = self._held
        proved, refused, proving = self._proofs.summary() if self._proofs else ((), {}, ())
        return Presence(
            name=self.name,
            release=self.release,
            pools=self.pools,
            backends=proved,
            refused=refused,
            proving=proving,
            doing=held[1] if held else None,
            paused=self.paused,
            free_disk=free_disk(self.fleet.settings.data_dir),
        )

    def _beat(self) -> None:
        with suppress(*UNREACHABLE):
            if (held := self._held) and not held[0].renew():
                self._unwanted = held[0]
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR2)
            self.fleet.announce(self.presence())

    def _keep_beating(self) -> None:
        while not self.leaving.wait(self.fleet.settings.beat_seconds):
            try:
                self._beat()
            except Exception:
                log.exception("a heartbeat failed")

    def _signalled(self, number: int, _frame: object) -> None:
        if number != signal.SIGUSR2:
            state.should_stop = 0  # the exit status
        wanted = number == signal.SIGUSR2 and not (self._held and self._held[0] is self._unwanted)
        if self._interruptible and not wanted:
            # Only once, so that the step's own clean-up is not cut short.
            self._interruptible = False
            raise Interrupted

    @property
    def stopping(self) -> bool:
        return state.should_stop is not None

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Raises Interrupted, in the main thread, when the worker is stopped or its lease is."""
        self._interruptible = True
        try:
            if self.stopping:
                raise Interrupted
            yield
        finally:
            self._interruptible = False

    @contextmanager
    def holding(self, lease: Lease, doing: str) -> Iterator[None]:
        """Keeps the lease alive."""
        self._held = (lease, doing)
        try:
            yield
        finally:
            self._held = None

    @contextmanager
    def joined(self) -> Iterator[None]:
        """Announces this worker until the block ends."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR2):
            signal.signal(number, self._signalled)
        self._beat()
        heartbeat = threading.Thread(target=self._keep_beating, name="heartbeat", daemon=True)
        heartbeat.start()
        log.info("joined", extra={"worker": self.name, "pools": ",".join(self.pools)})
        try:
            yield
        finally:
            self.leaving.set()
            heartbeat.join()
            with suppress(*UNREACHABLE):
                self.fleet.withdraw(self.name)
            log.info("left", extra={"worker": self.name})

    def consume(self, pool: str, concurrency: int, prefetch: int) -> int:
        """Runs Celery's worker on this member's queues until it is told to stop."""
        app = self.fleet.app
        app.set_default()
        app.set_current()
        worker = app.WorkController(
            hostname=f"whichop@{self.name}",
            queues=self.pools,
            pool_cls=pool,
            concurrency=concurrency,
            prefetch_multiplier=prefetch,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        worker.start()
        return int(worker.exitcode or 0)

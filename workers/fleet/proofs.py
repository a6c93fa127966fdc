"""Which backends a worker has proved. They are tried while it is idle, so its start waits for none."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version

import msgspec
import psutil

from runners import backends
from runners.errors import IndexDown
from runners.host import Host
from runners.locks import locked
from runners.settings import FleetSettings
from workers.fleet.files import need_room
from workers.fleet.logs import redact
from workers.releases.proof import examine

log = logging.getLogger(__name__)

# A driver that was missing may have been installed since.
_RETRY_AFTER_SECONDS = 600


class _ProofRecord(msgspec.Struct, frozen=True):
    reason: str | None  # None: proved
    device: str | None
    at: float
    release: str

    def is_current(self) -> bool:
        return self.reason is None or time.time() - self.at < _RETRY_AFTER_SECONDS


class Proofs:
    """A proof is shared by a machine's workers, until it reboots or whichop is upgraded."""

    def __init__(self, host: Host, pools: tuple[str, ...], settings: FleetSettings) -> None:
        """Raises UnknownBackend for a wrong name in the settings."""
        chosen = backends.every() if settings.backends is None else map(backends.find, settings.backends)
        self._wanted = [(backend.name, pool) for backend in chosen for pool in pools if pool in backend.pools]
        self._host = host
        self._floor = settings.floor
        self._folder = settings.data_dir / "proofs"
        self._release = version("whichop")
        self._tried: dict[tuple[str, str], _ProofRecord] = {}
        for key in self._wanted:
            if shared := self._shared(*key, refusals_since=math.inf):
                self._tried[key] = shared
        self._began = time.time()

    def _shared(self, name: str, pool: str, refusals_since: float) -> _ProofRecord | None:
        with suppress(OSError, msgspec.DecodeError):
            tried = msgspec.json.decode((self._folder / f"{name}.{pool}").read_bytes(), type=_ProofRecord)
            # Restarting a worker is how an operator says that the machine has been fixed.
            since = refusals_since if tried.reason else psutil.boot_time()
            if tried.release == self._release and tried.at > since and tried.is_current():
                return tried
        return None

    def _examine(self, name: str, pool: str) -> _ProofRecord:
        proof = examine(self._host, backends.find(name), pool=pool)
        if proof.reason:
            # A full disk passes, and must not be remembered against the backend.
            for place in (self._host.cache, self._folder):
                need_room(place, self._floor)
        tried = _ProofRecord(proof.reason and redact(proof.reason), proof.device, time.time(), self._release)
        fields = {"backend": name, "pool": pool, "device": tried.device, "reason": tried.reason}
        log.info("cannot run a backend" if tried.reason else "proved a backend", extra=fields)
        if proof.index_down:
            # Shown, but not believed: the next order tries again.
            self._tried = self._tried | {(name, pool): msgspec.structs.replace(tried, at=0)}
            raise IndexDown(tried.reason)
        (self._folder / f"{name}.{pool}").write_bytes(msgspec.json.encode(tried))
        return tried

    def refusal(self, name: str, pool: str) -> str | None:
        """Why this worker cannot run the backend, which is tried now if it has not been yet.

        Raises IndexDown.
        """
        if pool not in backends.find(name).pools:
            return None
        tried = self._tried.get((name, pool))
        if not tried or not tried.is_current():
            self._folder.mkdir(parents=True, exist_ok=True)
            with locked(self._folder / f"{name}.{pool}.lock"):
                tried = self._shared(name, pool, self._began) or self._examine(name, pool)
            self._tried[name, pool] = tried
        return tried.reason

    def tools(self, name: str, pool: str) -> dict[str, str]:
        tried = self._tried.get((name, pool))
        return {"device": tried.device} if tried and tried.device else {}

    def summary(self) -> tuple[tuple[str, ...], dict[str, str], tuple[str, ...]]:
        """The backends that are proved, those refused with their reasons, and those still to be tried."""
        tried = dict(self._tried)
        # One that was proved only because a report asked for it is not offered for other reports' tables.
        proved = {name: None for name, pool in self._wanted if (name, pool) in tried}
        refused = {name: it.reason for (name, _), it in tried.items() if it.reason}
        waiting = {name: None for name, pool in self._wanted if (name, pool) not in tried}
        return tuple(name for name in proved if name not in refused), refused, tuple(waiting)

    def keep_proving(self, leaving: threading.Event, busy: Callable[[], bool]) -> None:
        pause = 0
        while not leaving.wait(pause):
            pause = 60
            for name, pool in self._wanted:
                while busy() and not leaving.wait(1):
                    pass
                if leaving.is_set():
                    return
                try:
                    self.refusal(name, pool)
                except IndexDown:
                    continue
                except Exception:
                    log.exception("a backend could not be tried", extra={"backend": name})

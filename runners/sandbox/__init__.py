"""Runs a command where it can harm nothing, and watches its limits."""

from __future__ import annotations

import contextlib
import importlib
import sys
import threading

from runners.errors import SandboxUnavailable
from runners.host import Limits
from runners.sandbox.enclosure import Enclosure, ResourceUse, Started
from runners.settings import GIB

KINDS = {"linux": "bubblewrap", "darwin": "seatbelt"}
# In this time a fork bomb adds a few hundred processes, and an allocation a few hundred megabytes.
WATCH_SECONDS = 0.1
# Looks in a row that may fail, as they do for a moment while it starts and ends.
MOST_FAILED_LOOKS = 50
ERRORS_TAIL = 8 << 10


def _excess(usage: ResourceUse, limits: Limits) -> str | None:
    if usage.processes > limits.processes:
        return f"it started more than {limits.processes} processes"
    if usage.out_of_memory or usage.memory > limits.memory:
        return f"it used more than the sandbox's {limits.memory / GIB:.3g} GiB of memory"
    if usage.disk >= limits.disk:
        return f"it filled the sandbox's {limits.disk / GIB:.3g} GiB of disk"
    return None


class Sandbox:
    """One running sandbox. On Linux it dies with the thread that made it."""

    def __init__(self, enclosure: Enclosure, sandboxed: bool) -> None:
        kind = KINDS.get(sys.platform) if sandboxed else "plain"
        if kind is None:
            raise SandboxUnavailable(f"there is no sandbox for {sys.platform}: use Linux (or WSL 2) or macOS")
        self._cleanup = contextlib.ExitStack()
        module = importlib.import_module(f"{__name__}.{kind}")
        self.started: Started = module.start(enclosure, self._cleanup)
        self.excess: str | None = None  # why the watchdog killed it
        self.errors = b""  # the end of its standard error
        self._closing = threading.Event()
        self._threads = [
            threading.Thread(target=self._watch, args=(enclosure.limits,), daemon=True),
            threading.Thread(target=self._listen, daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def _watch(self, limits: Limits) -> None:
        failures, last = 0, False
        while not (last or self.excess):
            # One more look when it is closed, since the kernel may have ended it for its memory.
            last = self._closing.wait(WATCH_SECONDS)
            try:
                self.excess, failures = _excess(self.started.usage(), limits), 0
            except Exception as error:
                failures += self.started.process.poll() is None
                if failures > MOST_FAILED_LOOKS and not last:
                    self.excess = f"whichop could not watch the sandbox's limits ({type(error).__name__})"
        if self.excess:
            self.started.kill()

    def _listen(self) -> None:
        stream = self.started.process.stderr
        assert stream is not None
        with stream:
            while chunk := stream.read(1 << 16):
                self.errors = (self.errors + chunk)[-ERRORS_TAIL:]

    def close(self) -> None:
        """Returns once nothing is left running inside."""
        self._closing.set()
        process = self.started.process
        self.started.kill()
        process.wait()
        for thread in self._threads:
            thread.join(timeout=5)
        for stream in (process.stdin, process.stdout):
            assert stream is not None
            stream.close()
        self._cleanup.close()

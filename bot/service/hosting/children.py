"""Child processes that are restarted when they die, and never outlive their parent."""

from __future__ import annotations

import logging
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

log = logging.getLogger(__name__)

# From SIGTERM to SIGKILL. A runner needs a second or two, and the bot may be in a call to GitHub.
GRACE_SECONDS = 20
# A child that lived this long did not fail at start, and is replaced at once.
_HEALTHY_SECONDS = 10
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30

# The shell becomes the child, and leaves behind a watcher that reads a pipe from the parent. When the
# pipe closes, however the parent ended, it stops the child and then kills the child's whole group.
# Unlike Linux's parent-death signal, this works on macOS too.
_TIED = f"""
exec 9<&0 </dev/null
(
    trap '' TERM INT
    read -r _ <&9
    kill -TERM $$
    waited=0
    while [ $waited -lt {GRACE_SECONDS} ] && kill -0 $$; do sleep 1; waited=$((waited + 1)); done
    kill -KILL 0
) >/dev/null 2>&1 &
exec "$@" 9<&-
"""


@dataclass(frozen=True)
class Child:
    name: str
    command: Sequence[str]
    variables: Mapping[str, str]


class _Supervised(threading.Thread):
    def __init__(self, child: Child) -> None:
        super().__init__(name=child.name, daemon=True)
        self._child = child
        self._ending = threading.Event()
        self._changing = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def _run_once(self) -> None:
        with self._changing:
            if self._ending.is_set():
                return
            command = ["/bin/sh", "-c", _TIED, "whichop-child", *self._child.command]
            # A session of its own, so that Ctrl-C reaches only the parent, which stops things in order.
            self._process = process = subprocess.Popen(
                command, env=self._child.variables, stdin=subprocess.PIPE, start_new_session=True
            )
        log.info("started a child", extra={"child": self.name, "pid": process.pid})
        status = process.wait()
        # The watcher is still in the group, so its id cannot have passed to another process.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        assert process.stdin is not None
        process.stdin.close()
        if not self._ending.is_set():
            log.warning(
                "a child ended, and will be started again", extra={"child": self.name, "status": status}
            )

    def run(self) -> None:
        pause = 0.0
        while not self._ending.wait(pause):
            began = time.monotonic()
            try:
                self._run_once()
            except OSError as error:
                log.error("a child could not be started: %s", error, extra={"child": self.name})
            healthy = time.monotonic() - began > _HEALTHY_SECONDS
            pause = 0 if healthy else min(max(2 * pause, _FIRST_PAUSE), _LONGEST_PAUSE)

    def end(self, number: int) -> None:
        with self._changing:
            self._ending.set()
            if self._process:
                self._process.send_signal(number)


@contextmanager
def running(children: Sequence[Child]) -> Iterator[None]:
    """Keeps the children running during the block. Afterwards nothing is left of them."""
    kept = [_Supervised(child) for child in children]
    for thread in kept:
        thread.start()
    try:
        yield
    finally:
        for number in (signal.SIGTERM, signal.SIGKILL):
            for thread in kept:
                thread.end(number)
            deadline = time.monotonic() + GRACE_SECONDS
            for thread in kept:
                thread.join(max(0, deadline - time.monotonic()))


def exit_on_signals() -> None:
    """Makes the first SIGTERM, SIGINT or SIGHUP unwind the main thread, and the process exit with 0."""
    numbers = [signal.SIGTERM, signal.SIGINT]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)

    def leave(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        raise SystemExit(0)

    for number in numbers:
        signal.signal(number, leave)

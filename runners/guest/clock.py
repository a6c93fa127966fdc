"""The time that a call has had for itself, which load on the machine does not shorten.

While it has a thread that wants to run, that is the processor time of its busiest thread. While it has
none it is blocked, and that is the time on the wall. Only Linux tells: elsewhere it is all wall time.
"""

from __future__ import annotations

import contextlib
import os
import sys
import time
from pathlib import Path

# Most trials are over before the first look.
LOOK_SECONDS = 0.25
# Running, waiting for a processor, or waiting for the disk.
WANTS_TO_RUN = (b"R", b"D")


def _stats(folder: Path) -> dict[int, list[bytes]]:
    """For each process or thread in a folder of /proc, the fields of `stat` from its state on."""
    found = {}
    with contextlib.suppress(OSError):
        for entry in (each for each in folder.iterdir() if each.name.isdigit()):
            with contextlib.suppress(OSError):
                found[int(entry.name)] = (entry / "stat").read_bytes().rpartition(b")")[2].split()
    return {number: fields for number, fields in found.items() if fields}


def _threads(pid: int) -> dict[int, list[bytes]]:
    """Of a process and all that it has started."""
    parents = {number: int(fields[1]) for number, fields in _stats(Path("/proc")).items()}
    family, threads = [pid], {}
    for member in family:
        family += [number for number in parents if parents[number] == member and number not in family]
        threads.update(_stats(Path(f"/proc/{member}/task")))
    return threads


class Clock:
    def __init__(self, pid: int) -> None:
        self.busy = self.blocked = 0.0
        self._pid, self._looked = pid, time.monotonic()
        self._ticks: dict[int, int] | None = None

    @property
    def seconds(self) -> float:
        return self.busy + self.blocked

    def look(self) -> None:
        passed = time.monotonic() - self._looked
        if passed < LOOK_SECONDS:
            return
        self._looked += passed
        if sys.platform != "linux":
            self.busy += passed
            return
        threads, before = _threads(self._pid), self._ticks
        self._ticks = {number: int(fields[11]) + int(fields[12]) for number, fields in threads.items()}
        if before is None:  # A resident process has worked on other calls.
            return
        most = max((ticks - before.get(number, 0) for number, ticks in self._ticks.items()), default=0)
        busy = most / os.sysconf("SC_CLK_TCK")
        self.busy += busy
        if not any(fields[0] in WANTS_TO_RUN for fields in threads.values()):
            self.blocked += max(passed - busy, 0)

    def summary(self) -> str:
        if self.blocked > self.busy:
            return f"it was blocked for {self.blocked:.0f} s, in which it used no processor time"
        return f"it worked for {self.busy:.0f} s and did not finish"

"""A memory cgroup for each sandbox. Unlike the watchdog it acts at once, and counts what no process maps."""

from __future__ import annotations

import contextlib
import os
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

HIERARCHY, OWN = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# One that is still empty after this long was left by a process that was killed.
ABANDONED_SECONDS = 600


def offered() -> Path | None:
    """The cgroup above ours, if systemd has handed it over with `Delegate=` and `DelegateSubgroup=`."""
    with contextlib.suppress(OSError):
        parent = (HIERARCHY / OWN.read_text().partition("0::/")[2].strip()).parent
        delegated = os.getxattr(parent, "user.delegate") == b"1" and os.access(parent, os.W_OK)  # type: ignore[attr-defined, unused-ignore]
        if delegated and "memory" in (parent / "cgroup.controllers").read_text().split():
            return parent
    return None


@dataclass(frozen=True)
class Group:
    folder: Path

    def entering(self) -> list[str]:
        """The words before a command, which then starts nothing outside the group."""
        return ["/bin/sh", "-c", 'echo $$ > "$0" && exec "$@"', str(self.folder / "cgroup.procs")]

    def ran_out(self) -> bool:
        events = dict(line.split() for line in (self.folder / "memory.events").read_text().splitlines())
        return int(events["oom_kill"]) > 0


@contextlib.contextmanager
def limited(parent: Path, memory: int) -> Iterator[Group]:
    for left in parent.glob("sandbox-*"):
        with contextlib.suppress(OSError):  # The kernel removes none that has a process.
            if time.time() - left.stat().st_mtime > ABANDONED_SECONDS:
                left.rmdir()
    (parent / "cgroup.subtree_control").write_text("+memory")
    folder = parent / f"sandbox-{uuid.uuid4().hex[:12]}"
    folder.mkdir()
    try:
        (folder / "memory.max").write_text(str(memory))
        # All of it ends, so that a trial which the kernel killed is never taken for the backend's crash.
        (folder / "memory.oom.group").write_text("1")
        with contextlib.suppress(OSError):  # There is no such file where swap is not counted.
            (folder / "memory.swap.max").write_text("0")
        yield Group(folder)
    finally:
        with contextlib.suppress(OSError):
            folder.rmdir()

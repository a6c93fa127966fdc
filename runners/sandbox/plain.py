"""A process tree with a scratch folder and limits, and no walls of its own: `--no-sandbox`."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Callable
from pathlib import Path

import psutil

from runners.sandbox.enclosure import Enclosure, ResourceUse, Started, spawn


def disk_used(folder: Path) -> int:
    """Folders count too, since a guest could fill the disk with empty ones."""
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(OSError):
            total += path.lstat().st_size
    return total


def start(
    enclosure: Enclosure, cleanup: contextlib.ExitStack, wrap: Callable[[Path], list[str]] = lambda _: []
) -> Started:
    """`wrap` gives the words to put before the command, given the scratch folder."""
    folder = tempfile.TemporaryDirectory(prefix="whichop-", ignore_cleanup_errors=True)
    scratch = Path(cleanup.enter_context(folder)).resolve()
    variables = {**enclosure.variables, "HOME": str(scratch), "TMPDIR": str(scratch)}
    process = spawn([*wrap(scratch), *enclosure.command], variables, cwd=scratch)
    # Remembered, because a process whose parent has died is no longer in the tree.
    known = {psutil.Process(process.pid)}

    def alive() -> list[psutil.Process]:
        for member in list(known):
            try:
                known.update(member.children(recursive=member.pid == process.pid))
            except psutil.Error:
                known.discard(member)
        return list(known)

    def usage() -> ResourceUse:
        members, memory = alive(), 0
        for member in members:
            with contextlib.suppress(psutil.Error):
                memory += member.memory_info().rss
        return ResourceUse(memory, disk_used(scratch), len(members))

    def kill() -> None:
        for member in alive():
            with contextlib.suppress(psutil.Error):
                member.kill()

    return Started(process, usage, kill)

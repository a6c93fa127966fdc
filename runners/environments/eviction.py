"""Keeps environments and uv's downloads under the operator's size limit, never touching what is in use."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import shutil
from pathlib import Path

from runners.environments.uv import DOWNLOADS_LOCK
from runners.host import Host
from runners.locks import locked

log = logging.getLogger(__name__)

# Freed beyond the limit. Without it a full cache would drop uv's downloads after every install.
HEADROOM = 0.2


def size_of(folder: Path, unshared: bool = False) -> int:
    """With `unshared`, leaves out hard-linked files, which uv's cache shares with environments."""
    total = 0
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):  # Someone else is installing or evicting.
                if entry.is_dir(follow_symlinks=False):
                    total += size_of(Path(entry.path), unshared)
                elif (status := entry.stat(follow_symlinks=False)).st_nlink == 1 or not unshared:
                    total += status.st_size
    return total


def evict(host: Host) -> None:
    """Drops uv's downloads, and the environments that were wanted longest ago until there is headroom."""
    places = sorted((host.cache / "environments").glob("*.use"), key=lambda lock: lock.stat().st_mtime)
    sizes = {lock: _recorded_size(lock.with_suffix("")) for lock in places}
    excess = sum(sizes.values()) - host.limits.cache
    if excess + size_of(host.cache / "uv", unshared=True) <= 0:
        return
    excess += int(host.limits.cache * HEADROOM)
    for lock in places:
        if excess > 0 and sizes[lock]:
            with contextlib.suppress(BlockingIOError), locked(lock, wait=False):
                log.info("Removing the environment %s to make room", lock.stem)
                # The marker first, so that half is never taken for whole.
                lock.with_suffix(".json").unlink(missing_ok=True)
                shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
                excess -= sizes[lock]
    with contextlib.suppress(BlockingIOError), locked(host.cache / DOWNLOADS_LOCK, wait=False):
        shutil.rmtree(host.cache / "uv", ignore_errors=True)


def _recorded_size(environment: Path) -> int:
    try:
        return int(json.loads(environment.with_suffix(".json").read_text())["size"])
    except (OSError, ValueError, LookupError, TypeError):
        return size_of(environment)  # being built, or left by a builder that was killed

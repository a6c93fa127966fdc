"""The floor of free disk."""

from __future__ import annotations

import shutil
from pathlib import Path

from workers.fleet.files.errors import NoRoom


def free_disk(path: Path) -> int:
    """Bytes free where `path` is, or would be."""
    return shutil.disk_usage(next(place for place in (path, *path.parents) if place.exists())).free


def need_room(path: Path, floor: int, size: int = 0) -> None:
    """Raises NoRoom if writing `size` bytes at `path` would leave less than `floor` free."""
    free = free_disk(path)
    if free - size < floor:
        raise NoRoom(
            f"the disk of {path} has {free >> 20:,} MiB free and needs {(floor + size) >> 20:,} MiB "
            "(WHICHOP_DISK_FLOOR_GIB)"
        )

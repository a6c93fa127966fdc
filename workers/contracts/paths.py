"""Strangers' paths, kept inside the job's folder."""

from __future__ import annotations

import re
from pathlib import Path, PurePosixPath

from workers.contracts.text import quoted


class Refused(Exception):
    """The file cannot be used. The message is one clause that tells the reporter why."""


# Real trees are under ten folders deep, and much deeper ones overflow recursive walks.
_MOST_PARTS = 32


def inside(folder: Path, relative: str) -> Path:
    """The path that a stranger's relative name means, if it stays in the folder, links followed."""
    name = PurePosixPath(relative.replace("\\", "/"))
    if (
        "\0" in relative
        or len(name.parts) > _MOST_PARTS
        or any(len(p.encode(errors="replace")) > 255 for p in name.parts)
    ):
        raise Refused(f"the path {quoted(relative)} is not a usable file name")
    path = folder / name
    absolute = name.is_absolute() or re.match(r"[A-Za-z]:/", str(name))
    if absolute or ".." in name.parts or not path.resolve().is_relative_to(folder.resolve()):
        raise Refused(f"the path {quoted(relative)} points outside its folder")
    return path

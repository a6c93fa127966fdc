"""Reads `NAME[@VERSION]`, as a flag, a command or a repository's configuration gives it."""

from __future__ import annotations

import re

from runners import backends
from workers.contracts.subject import Target

# A release, a commit or the name of an operator's build. It reaches installers, so never an option or a path.
VERSION = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,63}")


def parse_target(text: str) -> Target:
    """Raises ValueError with a message fit to show."""
    name, at, version = text.strip().partition("@")
    backend = backends.find(name.lower())
    if not at:
        return Target(backend=backend.name)
    if not VERSION.fullmatch(version):
        raise ValueError(f"{version[:80]!r} is not a version: write it like {backend.name}@1.2.3, or @newest")
    version = re.sub(r"^[vV](?=\d)", "", version)
    return Target(backend=backend.name, version="newest" if version == "latest" else version)

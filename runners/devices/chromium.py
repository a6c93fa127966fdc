"""Finds Chromium on the host."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from runners.errors import NotRun

SETTING = "WHICHOP_CHROMIUM"
NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
INSTALL = f"install it (Debian: `apt install chromium`; Ubuntu: Google Chrome's .deb) or set {SETTING}"


def _binary(command: Path) -> Path | None:
    """The browser itself. What is on PATH is mostly a script that reads /etc, which the sandbox hides."""
    command = command.resolve()
    if command.name == "snap":  # A snap cannot start inside another sandbox.
        return None
    prefix = command.parent.parent
    behind = [
        prefix / lib / name / name for lib in ("lib", "lib64") for name in NAMES if name in command.name
    ]
    beside = [command.with_name(name) for name in ("chrome", "chromium-browser")]
    for path in (command, *behind, *beside):
        if path.is_file() and os.access(path, os.X_OK | os.R_OK):
            with path.open("rb") as program:
                if program.read(2) != b"#!":
                    return path
    return None


def find() -> Path:
    from runners.settings import local_settings  # only the host has what it imports

    chosen = local_settings().chromium
    for name in (chosen,) if chosen else NAMES:
        command = shutil.which(Path(name).expanduser())
        binary = command and _binary(Path(command))
        if binary:
            return binary
    if chosen:
        raise NotRun(f"{SETTING} does not name a Chromium or Chrome program (a snap will not do)")
    raise NotRun(f"no Chromium was found (a snap will not do): {INSTALL}")

"""A Mac's GPU and Neural Engine."""

from __future__ import annotations

import platform
import subprocess
import sys

from runners import devices
from runners.errors import NotRun
from runners.spec import Access

NO_MAC = "needs a Mac with Apple silicon"


def is_mac() -> bool:
    return sys.platform == "darwin"


def access() -> Access:
    if not is_mac() or platform.machine() != "arm64":
        raise NotRun(f"it {NO_MAC}")
    command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
    chip = subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
    return Access(
        devices=("accelerators",),  # The macOS sandbox has one set of rules for them all.
        variables={devices.NAME: f"{chip or 'Apple silicon'}, macOS {platform.mac_ver()[0]}"},
        exclusive=devices.lock(0),
    )


def access_if_mac() -> Access:
    """For converters, which work anywhere and go on to predict on a Mac."""
    return access() if is_mac() else Access()

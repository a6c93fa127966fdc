"""What this machine gives to a job: a cache, a sandbox and limits."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from runners.settings import GIB, LocalSettings, local_settings


@dataclass(frozen=True)
class Limits:
    """Bounds on one sandbox, with everything that it starts."""

    memory: int = int(LocalSettings.sandbox_memory_gib * GIB)
    disk: int = int(LocalSettings.sandbox_disk_gib * GIB)
    # A browser starts about a dozen.
    processes: int = 256
    seconds: float = LocalSettings.trial_seconds
    # Values and files that one call may hand back.
    reply: int = 8 * GIB
    # What one call may print. Verbose logs of large graphs reach tens of megabytes.
    output: int = 256 << 20
    environment: int = int(LocalSettings.environment_gib * GIB)
    cache: int = int(LocalSettings.cache_gib * GIB)


@dataclass(frozen=True)
class Host:
    cache: Path
    # Never read from the environment: only `whichop run --no-sandbox` turns it off.
    sandboxed: bool = True
    limits: Limits = field(default_factory=Limits)


def _memory(gib: float) -> int:
    """Many Macs have less than the default, and would swap for minutes before the limit was reached."""
    if sys.platform == "darwin" and gib == LocalSettings.sandbox_memory_gib:
        return min(int(gib * GIB), os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 3 // 4)
    return int(gib * GIB)


def this_host(sandboxed: bool = True) -> Host:
    """The host as the operator's settings describe it. Raises BadSetting."""
    settings = local_settings()
    limits = Limits(
        memory=_memory(settings.sandbox_memory_gib),
        disk=int(settings.sandbox_disk_gib * GIB),
        environment=int(settings.environment_gib * GIB),
        cache=int(settings.cache_gib * GIB),
        seconds=settings.trial_seconds,
    )
    return Host(settings.cache_dir, sandboxed, limits)

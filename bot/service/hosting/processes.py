"""The worker processes to start on this machine, and what each is told."""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from bot.service.hosting.children import Child
from runners.settings import GIB
from runners.variables import for_runners
from workers.contracts.messages import BOT_QUEUE

# A job on a model of ordinary size peaks under this.
_MEMORY_FOR_A_JOB = 4 * GIB
# More than a busy repository's reports can keep at work.
_MOST_CPU_WORKERS = 4


def local_pools() -> list[str]:
    """One entry for each runner worker that suits this machine."""
    fit = min(os.cpu_count() or 1, psutil.virtual_memory().total // _MEMORY_FOR_A_JOB, _MOST_CPU_WORKERS)
    pools = ["cpu"] * max(1, fit) + ["browser"]
    if Path("/dev/nvidiactl").exists():
        pools.append("linux-gpu")
    if (sys.platform, platform.machine()) == ("darwin", "arm64"):
        pools.append("macos-arm")
    return pools


def worker(pools: Sequence[str], variables: Mapping[str, str]) -> Child:
    # -P: a folder called `bot` in the working directory is not ours.
    command = [sys.executable, "-P", "-m", "bot", "worker", *(f"--pool={pool}" for pool in pools)]
    return Child("+".join(pools), command, variables if BOT_QUEUE in pools else for_runners(variables))

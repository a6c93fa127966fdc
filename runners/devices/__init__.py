"""Accelerators: finding them on the host, lending one to a sandbox, and telling their faults from bugs.

Backends import this package in the guest too, so it needs only the standard library.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from runners.errors import NotRun

SETTING = "WHICHOP_GPU"
# Carries the device's name and driver into the guest.
NAME = "WHICHOP_DEVICE"

OUT_OF_MEMORY = re.compile(
    r"out of memory|OUT_OF_(DEVICE_)?MEMORY|OutOfMemory|_STATUS_ALLOC_FAILED|Failed to allocate memory"
    r"|Available memory of \d+ is smaller|Not enough memory left|Insufficient Memory"
)
# An illegal address (700) or a failed launch (719) is a kernel's own bug, and is left out.
DRIVER_FAULT = re.compile(
    r"CUDA failure (3|35|36|46|100|101|209|214|222|80[234]|999):|_STATUS_(NOT_INITIALIZED|ARCH_MISMATCH)"
    r"|CUDA_ERROR_(NO_DEVICE|NOT_INITIALIZED|ECC_\w+|SYSTEM_\w+|UNSUPPORTED_PTX_VERSION|UNKNOWN)"
    r"|driver version is insufficient|no CUDA-capable device|DEVICE_LOST|[Dd]evice (is |was )?lost"
    r"|No GPU found|Could not create adapter|Failed to get a WebGPU (adapter|device)"
)


def assigned() -> int | None:
    """The number of this worker's GPU, or None for software Vulkan."""
    from runners.settings import local_settings  # only the host has what it imports

    gpu = local_settings().gpu
    return None if gpu == "software" else int(gpu)


def lock(number: int) -> str:
    """The first GPU shares its lock with the browser, which draws on it."""
    return f"gpu-{number}" if number else "gpu"


@contextlib.contextmanager
def faults() -> Iterator[None]:
    """Turn what the device or its driver did wrong into NotRun."""
    try:
        yield
    except NotRun:
        raise
    except BaseException as error:  # wonnx panics
        if OUT_OF_MEMORY.search(str(error)):
            raise NotRun("the device ran out of memory") from error
        fault = DRIVER_FAULT.search(str(error))
        if fault:
            line = str(error)[fault.start() :].splitlines()[0]
            raise NotRun(f"the device or its driver failed: {line[:200]}") from error
        raise

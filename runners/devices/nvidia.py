"""An NVIDIA GPU, and the CUDA libraries that come as wheels."""

from __future__ import annotations

import contextlib
import ctypes
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path

from runners import devices
from runners.errors import NotRun
from runners.spec import Access

DEV = Path("/dev")
# The driver looks for its modules, and for the memory and the bus that lie nearest the device.
SYSTEM_FILES = ("/sys/module", "/sys/bus/pci", "/sys/devices")
# Each after those that it needs.
LIBRARIES = "cudart nvJitLink nvrtc-builtins nvrtc cublasLt cublas curand cufft cudnn"
# nvidia-smi hangs while the driver does.
QUERY_SECONDS = 60


@dataclass(frozen=True)
class Gpu:
    name: str
    uuid: str
    minor: str
    driver: str


def gpus() -> list[Gpu]:
    """In nvidia-smi's order. None without its driver."""
    from xml.etree import ElementTree

    program = shutil.which("nvidia-smi")
    if not program:
        return []
    try:
        done = subprocess.run([program, "-q", "-x"], capture_output=True, timeout=QUERY_SECONDS, check=True)
        log = ElementTree.fromstring(done.stdout)
    except (OSError, subprocess.SubprocessError, ElementTree.ParseError):
        raise NotRun("NVIDIA's driver does not answer: see what `nvidia-smi` says, or reboot") from None
    fields = ("product_name", "uuid", "minor_number")
    found = [[gpu.findtext(field, "") for field in fields] for gpu in log.findall("gpu")]
    return [Gpu(name, uuid, minor, log.findtext("driver_version", "")) for name, uuid, minor in found]


def _library_folders() -> list[str]:
    """Those of the operator's that hold the driver or TensorRT, as in containers and tarball installs."""
    folders = [Path(folder) for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    wanted = ("libcuda.so.1", "libnvinfer.so*")
    return [str(f) for f in folders if f.is_absolute() and any(any(f.glob(name)) for name in wanted)]


def access() -> Access:
    number = devices.assigned()
    found = gpus() if sys.platform == "linux" and number is not None else []
    if number is None or not found:
        raise NotRun("it needs an NVIDIA GPU")
    if number >= len(found):
        raise NotRun(f"{devices.SETTING} is {number}, but the GPUs here are numbered 0 to {len(found) - 1}")
    gpu = found[number]
    nodes = [DEV / name for name in (f"nvidia{gpu.minor}", "nvidiactl", "nvidia-uvm")]
    for node in nodes:
        if not os.access(node, os.R_OK | os.W_OK):
            raise NotRun(
                f"{node} cannot be opened: run `nvidia-modprobe -u -c {gpu.minor}`, and check its group"
            )
    folders = _library_folders()
    return Access(
        read=(*SYSTEM_FILES, *folders),
        devices=tuple(map(str, nodes)),
        variables={
            devices.NAME: f"{gpu.name}, driver {gpu.driver}",
            "CUDA_VISIBLE_DEVICES": gpu.uuid,
            **({"LD_LIBRARY_PATH": ":".join(folders)} if folders else {}),
        },
        exclusive=devices.lock(number),
        set_up=f"{__name__}:set_up",
    )


def access_with_tensorrt() -> Access:
    """PyPI has no wheels of TensorRT's libraries, so they are the host's."""
    lent = access()
    folders = [*map(Path, _library_folders()), *Path("/usr/lib").glob("*-linux-gnu"), Path("/usr/lib64")]
    if not any(any(folder.glob("libnvinfer.so*")) for folder in folders):
        raise NotRun("needs TensorRT: install NVIDIA's `tensorrt-libs`, or put its `lib` on LD_LIBRARY_PATH")
    return lent


def set_up() -> None:
    """In the guest: load the wheels' libraries, which are on no search path. No device is opened yet."""
    wheels = Path(sysconfig.get_path("purelib"), "nvidia")
    for name in LIBRARIES.split():
        for path in wheels.glob(f"*/lib/lib{name}.so.*"):
            with contextlib.suppress(OSError):  # The backend names what is missing if it needs it.
                ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
    # For the programs that a script starts.
    folders = [*map(str, sorted(wheels.glob("*/lib"))), os.environ.get("LD_LIBRARY_PATH")]
    os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
    # TVM looks for the headers where a toolkit's installer puts them.
    target = Path(tempfile.mkdtemp(), "targets", f"{platform.machine()}-linux")
    target.parent.mkdir()
    target.symlink_to(wheels / "cu13")
    os.environ["CUDA_PATH"] = str(target.parents[1])

"""Compiles an environment ahead of use: the sandbox cannot, and TVM would import thrice as slowly."""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import subprocess
from pathlib import Path

from runners.errors import SandboxUnavailable
from runners.host import Host
from runners.sandbox import Sandbox
from runners.sandbox.enclosure import Enclosure

log = logging.getLogger(__name__)

# onnxruntime's own tools are nearly all of its Python, and a search installs a dozen of its releases.
SELDOM_IMPORTED = "/(tests?|onnxruntime/(transformers|quantization|tools))/"
# torch with transformers takes about a minute of one core.
SECONDS = 600
MOST_WORKERS = 16  # processes, which count against the limit of the sandbox
NOT_STARTED = (b"bwrap:", b"sandbox-exec:")


def compile_all(host: Host, environment: Path, python: Path) -> None:
    """`python` is the base interpreter, because the environment's own would run the packages' .pth files."""
    # Bytecode that came in a wheel need not match its source, and must never be lent to another environment.
    for shipped in list(environment.glob("lib/**/__pycache__")):
        shutil.rmtree(shipped, ignore_errors=True)
    whole = [marker.with_suffix("") for marker in environment.parent.glob("*.json")]
    for first in environment.glob("lib/*/site-packages/**/__init__.py"):
        if not (first.parent.parent / first.name).exists():
            place = first.relative_to(environment)
            if twin := next((one / place for one in whole if _same(first, one / place)), None):
                _borrow(first.parent, twin.parent)
    _compile(host, environment / "lib", python)


def _compile(host: Host, folder: Path, python: Path) -> None:
    """In the sandbox, since anyone may have written the source. What a limit leaves out imports slowly."""
    workers = min(os.cpu_count() or 1, MOST_WORKERS)
    words = ("-I", "-S", "-m", "compileall", "-qq", f"-j{workers}", "-x", SELDOM_IMPORTED, str(folder))
    interpreter = tuple(str(python.parents[1] / name) for name in ("bin", "lib", "lib64"))
    enclosure = Enclosure((str(python), *words), interpreter, (), {}, host.limits, write=(str(folder),))
    with contextlib.closing(Sandbox(enclosure, host.sandboxed)) as sandbox:
        try:
            sandbox.started.process.wait(SECONDS)
        except subprocess.TimeoutExpired:
            log.warning("Stopped compiling %s after %g s", folder.parent.name, SECONDS)
    if sandbox.errors.startswith(NOT_STARTED):
        said = sandbox.errors.decode(errors="replace").strip()
        raise SandboxUnavailable(f"the sandbox did not start ({said}). {sandbox.started.advice}")


def _same(one: Path, other: Path) -> bool:
    """uv links one download into every environment that has it."""
    try:
        return one.samefile(other)
    except OSError:
        return False


def _borrow(package: Path, twin: Path) -> None:
    """Releases of a backend share numpy, onnx and sympy, which are most of the work of an install."""
    with contextlib.suppress(OSError):  # The twin is being evicted. What is left gets compiled.
        for compiled in twin.glob("**/__pycache__/*.pyc"):
            place = compiled.relative_to(twin)
            source = place.parent.parent / f"{place.name.partition('.')[0]}.py"
            if _same(package / source, twin / source):
                (package / place).parent.mkdir(exist_ok=True)
                (package / place).hardlink_to(compiled)

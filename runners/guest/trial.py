"""Runs one trial, or one stand-alone script, in a fork of the guest."""

from __future__ import annotations

import ctypes
import importlib
import os
import sys
import tempfile
import traceback
from pathlib import Path

from runners.errors import Crashed, NotRun
from runners.formats import events
from runners.spec import Backend, Options, Trial, Values

# How allocators say that they met our limit. That is not the backend's bug.
OUT_OF_MEMORY = ("bad_alloc", "bad allocation", "Failed to allocate memory", "Cannot allocate memory")
# glibc's M_PERTURB, which then fills new memory with 0x7f: 3.4e38 as a float32, and NaN as a float16.
PERTURB = (-6, 0x80)


def _backend(module: str, name: str) -> Backend:
    backends: tuple[Backend, ...] = importlib.import_module(module).BACKENDS
    return next(backend for backend in backends if backend.name == name)


def preload(module: str, name: str) -> None:
    backend = _backend(module, name)
    if backend.preload:
        backend.preload()


def _nodes_in_frames(error: BaseException) -> list[str]:
    """The ONNX nodes that an importer written in Python was working on, by their first outputs."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    held = [value for frame in reversed(frames) for value in frame.f_locals.values()]
    return [node.output[0] for node in held if type(node).__name__ == "NodeProto" and node.output][:8]


class _FarEnough(BaseException):
    """The stage in question has been passed."""


def run(
    module: str,
    name: str,
    model: str,
    feeds: list[Values],
    options: Options,
    until: str | None,
    dirty_runs: int = 0,
) -> list[Values]:
    backend = _backend(module, name)
    if backend.run is None:
        raise NotRun(f"{backend.title} does not run ONNX models")
    stages: list[str] = []

    def stage(entered: str) -> None:
        if until in stages and entered != until and not backend.resident:
            raise _FarEnough
        stages.append(entered)
        events.stage(entered)

    # A resident process would stay dirtied, and its kernels run in a browser.
    if dirty_runs and sys.platform == "linux" and not backend.resident:
        ctypes.CDLL(None).mallopt(*PERTURB)
    runs = max(dirty_runs, 1)
    repeated = [each for each in feeds for _ in range(runs)]
    try:
        return backend.run(Trial(Path(model), repeated, options, stage, events.tell))[runs - 1 :: runs]
    except _FarEnough:
        return [{} for _ in feeds]
    except (NotRun, Crashed, MemoryError):
        raise
    except Exception as error:
        if not stages:
            raise NotRun(f"whichop could not set up {backend.title}: {error!r}") from error
        events.tell(hints=_nodes_in_frames(error), frames=events.places(error))
        if any(words in str(error) for words in OUT_OF_MEMORY):
            raise MemoryError from error
        raise


def script(source: str) -> None:
    """Run a script as `python repro.py` would, alone in an empty folder."""
    os.chdir(tempfile.mkdtemp())
    Path("repro.py").write_text(source, encoding="utf-8")
    sys.argv = ["repro.py"]
    try:
        exec(compile(source, "repro.py", "exec"), {"__name__": "__main__", "__file__": "repro.py"})
    except SystemExit as stop:
        if stop.code:
            raise

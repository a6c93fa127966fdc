"""Runs rewrite scripts in the toolbox, and times what they make."""

from __future__ import annotations

import contextlib
import shutil
import sys
import time
from pathlib import Path

import onnxruntime

from runners.adapters import ort_values
from runners.formats import wire
from runners.guest.toolbox import validity
from runners.spec import Values


def run_scripts(scripts: list[str], model: str) -> list[list[wire.File]]:
    """For each script, the model that it wrote and then its external data. Nothing where it fails.

    A model that the checker rejects does not count, unless it rejects the original too.
    """
    shutil.rmtree("rewrites", ignore_errors=True)
    written: list[list[wire.File]] = []
    for index, script in enumerate(scripts):
        target = Path("rewrites", str(index), "rewritten.onnx")
        target.parent.mkdir(parents=True)
        sys.argv = ["rewrite.py", model, str(target)]
        files = []
        # A rule that meets a node it was not written for may fail in any way.
        with contextlib.suppress(Exception, SystemExit):
            exec(compile(script, "rewrite.py", "exec"), {"__name__": "__main__"})
            if not validity.check(str(target)) or validity.check(model):
                files = [wire.File(path, f"{index}/{path.name}") for path in sorted(target.parent.iterdir())]
        written.append(files)
    return written


def seconds(model: str, feeds: Values) -> float | None:
    """The processor time of the quickest of three runs on onnxruntime. None if it cannot run the model."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        times = []
        for _ in range(3):
            start = time.process_time()
            ort_values.run(session, feeds)
            times.append(time.process_time() - start)
    except Exception:
        return None
    return min(times)

"""Times `whichop run --no-rewrite` beside `polygraphy debug reduce`.

python benchmarks/diagnosis.py [--alone] [--repeats N] [JOB...]

whichop gets the model, inputs and backend, and is timed from process start: the median of 3. Its whole run
includes shrinking, running `repro.py` and trying the newest release. Polygraphy runs once, with `--mode
bisect`, the inputs, their shapes, a pattern for the failure and a check script in the same backend
environment. Its time includes one trace of the true values, which that script needs. Its own onnxruntime is
1.32, so that it can run the models that 1.28 refuses. The floor is one plain load and run on the failing
backend and one on onnxruntime; whichop runs the two at once, and so can beat it. Memory is the peak sum of
all processes' proportional set sizes, in a run of its own.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import psutil
from diagnosis_jobs import JOBS, SCALING, Job

from runners import backends
from runners.calls import toolbox
from runners.environments.python import environment
from runners.host import this_host
from runners.spec import Requirements

CHECK = Path(__file__).with_name("diagnosis_check.py")
# Its own onnxruntime is the newest, which runs the models that the failing release refuses.
POLYGRAPHY = Requirements(
    ("polygraphy==0.53.*", "onnx-graphsurgeon", "sympy", *toolbox.REQUIREMENTS.packages)
)
STORE_INPUTS = """import numpy, polygraphy.json
polygraphy.json.save_json([dict(numpy.load("inputs.npz"))], "inputs.json")"""
COLUMNS = "Job | Nodes | To the culprit | Whole | Trials | Culprit | Memory | Floor | Polygraphy | Ratios"
VARIABLES = {**os.environ, "ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"}


@dataclass
class Timed:
    seconds: float = 0
    to_culprit: float = float("nan")
    memory: int = 0
    status: int = 0
    output: str = ""


def python_of(requirements: Requirements) -> str:
    with environment(this_host(), requirements) as place:
        return str(place.python)


def timed(command: list, folder: Path, weigh: bool = False) -> Timed:
    """With `weigh`, the peak of all its processes' proportional set sizes, which slows it down."""
    result, started = Timed(), time.monotonic()
    process = psutil.Popen(
        command, cwd=folder, env=VARIABLES, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )

    def watch() -> None:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                result.memory = max(result.memory, sum(each.memory_full_info().pss for each in family))
            time.sleep(0.03)

    if weigh:
        threading.Thread(target=watch, daemon=True).start()
    for line in process.stdout:
        result.output += line
        if "Found the culprit" in line and np.isnan(result.to_culprit):
            result.to_culprit = time.monotonic() - started
    result.status, result.seconds = process.wait(), time.monotonic() - started
    return result


def polygraphy(job: Job, folder: Path, feeds: dict, check: list) -> tuple[float, str]:
    """Its seconds, with the trace that its manual asks for first, and what it ended with."""
    python = python_of(POLYGRAPHY)
    trace = timed([python, CHECK, "trace", "model.onnx", "values.npz"], folder)
    shapes = [f"{name}:{list(value.shape)}".replace(" ", "") for name, value in feeds.items()]
    subprocess.run([python, "-c", STORE_INPUTS], cwd=folder, check=True, capture_output=True)
    command = [Path(python).with_name("polygraphy"), "debug", "reduce", "model.onnx", "-o", "reduced.onnx"]
    command += ["--mode", "bisect", "--model-input-shapes", *shapes, "--load-inputs", "inputs.json"]
    done = timed(
        [*command, "--fail-regex", job.pattern, "--check", *check, "polygraphy_debug.onnx", "values.npz"],
        folder,
    )
    if done.status or not (folder / "reduced.onnx").exists():
        print(done.output[-600:], file=sys.stderr)
        return float("nan"), "crashes"
    left = sum(node.op_type != "Constant" for node in onnx.load(folder / "reduced.onnx").graph.node)
    return trace.seconds + done.seconds, f"{done.output.count('Running check command')} checks, {left} left"


def measure(name: str, job: Job, folder: Path, repeats: int, alone: bool) -> tuple[float, float] | None:
    model, feeds = job.build()
    onnx.save(model, folder / "model.onnx")
    np.savez(folder / "inputs.npz", **feeds)
    shutil.copy(folder / "inputs.npz", folder / "values.npz")
    backend, version = job.backend.split("@")
    check = [python_of(backends.find(backend).requirements(version)), CHECK, backend]
    command = [Path(sys.executable).with_name("whichop"), "run", "model.onnx", "inputs.npz"]
    command += ["--backend", job.backend, "--no-rewrite", "--out", "out"]
    memory = timed(command, folder, weigh=True).memory  # It also warms the environments.
    runs = [timed(command, folder) for _ in range(repeats)]
    culprit, whole = (
        statistics.median(getattr(run, part) for run in runs) for part in ("to_culprit", "seconds")
    )
    finding = json.loads((folder / "out" / "result.json").read_text())["findings"][0]
    assert finding["minimal"], "the repro was not verified"
    size = (folder / "model.onnx").stat().st_size
    row = [name, len(model.graph.node), f"{culprit:.1f} s", f"{whole:.1f} s", finding["trials"]]
    row += [
        " ".join(node["op"] for node in finding["culprit"]),
        f"{memory >> 20} of {1024 + (4 * size >> 20)} MiB",
    ]
    seconds = float("nan")
    if not alone:
        reference = [python_of(toolbox.REQUIREMENTS), CHECK, "onnxruntime"]
        floor = sum(timed([*each, "model.onnx", "inputs.npz"], folder).seconds for each in (check, reference))
        seconds, ending = polygraphy(job, folder, feeds, check)
        row += [
            f"{floor:.1f} s",
            f"{seconds:.1f} s, {ending}",
            f"{seconds / culprit:.1f}×, {seconds / whole:.1f}×",
        ]
    print("|", " | ".join(map(str, row)), "|", flush=True)
    return None if np.isnan(seconds) else (seconds / culprit, seconds / whole)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join([*JOBS, *SCALING]))
    parser.add_argument("--alone", action="store_true", help="without Polygraphy")
    parser.add_argument("--repeats", type=int, default=3)
    arguments, every = parser.parse_args(), {**JOBS, **SCALING}
    print("|", COLUMNS, "|")
    ratios = []
    for name in arguments.jobs or every:
        with tempfile.TemporaryDirectory() as folder:
            ratios.append(
                measure(
                    name, every[name], Path(folder), arguments.repeats, arguments.alone or name in SCALING
                )
            )
    if finished := [each for each in ratios if each]:
        means = [statistics.geometric_mean(column) for column in zip(*finished, strict=True)]
        print(f"Geometric means of {len(finished)}: {means[0]:.1f}× to the culprit, {means[1]:.1f}× whole")


if __name__ == "__main__":
    main()

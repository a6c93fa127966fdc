"""Times trials in a warm browser: `python benchmarks/browser.py [NAME@VERSION ...]`.

It runs 21 different three-node models in one Chromium. The first trial, which starts it, is given apart.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from runners import backends
from runners.calls.runner import Runner
from runners.host import this_host

DEFAULTS = ("onnxruntime-web@1.22.0", "onnxruntime-web@1.31.1", "wonnx@0.5.1")
OPS = ("Relu", "Sigmoid", "Tanh", "Neg", "Abs")


def small_model(number: int) -> tuple[onnx.ModelProto, dict[str, np.ndarray]]:
    """Like the cuts of a reduction, no two are the same."""
    shape = [1, 4, 8, 4 * (number + 1)]
    tensor = f"float{shape}"
    text = (
        f'<ir_version: 8, opset_import: ["": 13]> g ({tensor} x) => ({tensor} y) <{tensor} a, {tensor} b> '
        f"{{ a = {OPS[number % len(OPS)]}(x)\n b = Add(a, x)\n y = Mul(b, a) }}"
    )
    return onnx.parser.parse_model(text), {"x": np.ones(shape, np.float32)}


def measure(name: str, version: str, trials: int) -> list[float]:
    seconds = []
    with (
        tempfile.TemporaryDirectory() as folder,
        Runner(this_host(), backends.find(name), version, Path(folder)) as runner,
    ):
        for number in range(trials + 1):
            model, feeds = small_model(number)
            path = Path(folder, f"{number}.onnx")
            onnx.save(model, path)
            started = time.perf_counter()
            outcome = runner.trial(path, feeds)
            seconds.append(time.perf_counter() - started)
            if outcome.status != "pass":
                raise SystemExit(f"{name} {version}: {outcome.status}: {outcome.message}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="*", default=DEFAULTS)
    parser.add_argument("--trials", type=int, default=20)
    arguments = parser.parse_args()
    print("| Backend | First trial | Median after it | Slowest after it |\n|---|---|---|---|")
    for backend in arguments.backends:
        name, _, version = backend.partition("@")
        first, *rest = measure(
            name, version or backends.default_version(backends.find(name)), arguments.trials
        )
        print(
            f"| {backend} | {first:.1f} s | {statistics.median(rest):.2f} s | {max(rest):.2f} s |", flush=True
        )


if __name__ == "__main__":
    main()

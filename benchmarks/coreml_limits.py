"""Times a model's Core ML analysis, as a whole run: `python benchmarks/coreml_limits.py MODEL`.

The figure is the median of 3 runs with cached environments. The manual's is for Kokoro v1.0.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def analyse(model: Path, backend: str) -> tuple[float, dict]:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "bot", "run", model, "--backend", backend, "--offline", "--out", out]
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - started, json.loads(Path(out, "result.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--backend", default="onnxruntime-coreml@1.20.1")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    _, result = analyse(arguments.model, arguments.backend)  # It may install an environment.
    seconds = [analyse(arguments.model, arguments.backend)[0] for _ in range(arguments.runs)]
    print(*result["runs"][0]["notes"], sep="\n")
    print(
        f"{result['verdict']}, {len(result['findings'])} findings, median {statistics.median(seconds):.1f} s"
    )


if __name__ == "__main__":
    main()

"""Whether ten real models end up right on a backend, and at what price.

python benchmarks/whole.py [--backend tvm|openvino]... [--budget SECONDS] [MODEL...]

The models are Piper, Kokoro, and eight that are exported with a dynamic batch and length. The output of
`rewrite.py` is run without whichop at several sizes, and must give torch's outputs. So must onnxslim's. CPU
is the processor time of all of `whichop run`'s processes, sampled every 0.3 s. The floor is one compile and
run of the cured model, and one on onnxruntime. The aim is at most 3 times the floor, and 1 GiB plus five
times the model's size.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import psutil
from diagnosis import VARIABLES, python_of
from diagnosis_jobs import PIPER, from_hub

from runners import backends
from runners.calls import toolbox
from runners.host import this_host
from runners.spec import Requirements

HERE = Path(__file__).parent
EXPORTING = Requirements(("torch==2.13.0", "transformers", "onnx", "onnxscript"))
SLIMMING = Requirements(("onnxslim", *toolbox.REQUIREMENTS.packages))
RELEASES = {"tvm": "0.27.0.post1", "openvino": "2026.5.1"}
EXPORTED = {
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", "dynamo"),
    "e5-small": ("intfloat/e5-small-v2", "torchscript"),
    "t5-small": ("google-t5/t5-small", "torchscript"),
    "distilbert": ("distilbert/distilbert-base-uncased", "dynamo"),
    "distilgpt2": ("distilbert/distilgpt2", "dynamo"),
    "resnet": ("microsoft/resnet-50", "torchscript"),
    "dinov2": ("facebook/dinov2-small", "torchscript"),
    "whisper": ("openai/whisper-tiny", "dynamo"),
}
# TVM takes most of a minute for one picture or recording, so these are run on a batch of one first.
SLOW = ("resnet", "dinov2", "whisper")
IDS = np.random.default_rng(0).integers(1, 100, (1, 14))
PUBLISHED = {
    "piper": (PIPER, {"input": IDS, "input_lengths": np.int64([14]), "scales": np.float32([0.667, 1, 0.8])}),
    "kokoro": (
        "onnx-community/Kokoro-82M-v1.0-ONNX/resolve/main/onnx/model.onnx",
        {"input_ids": IDS[:, :6], "style": np.full((1, 256), 0.05, "float32"), "speed": np.float32([1])},
    ),
}
COLUMNS = "Model | Backend | Outcome | Faults | Rules | CPU | Floor | Ratio | Memory | onnxslim"


@dataclass
class Spent:
    seconds: float = 0  # of processor time, in all of its processes
    memory: int = 0  # the peak sum of their proportional set sizes


def weighed(command: list, folder: Path) -> Spent:
    """By sampling, since sandboxed processes are killed rather than waited for."""
    spent, last = Spent(), 0.0
    with (folder / "progress.txt").open("w") as log:
        process = psutil.Popen(command, cwd=folder, env=VARIABLES, stdout=subprocess.DEVNULL, stderr=log)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            now = sum(sum(each.cpu_times()[:4]) for each in family)
            spent.seconds, last = spent.seconds + max(now - last, 0), now
            spent.memory = max(spent.memory, sum(each.memory_full_info().pss for each in family))
        time.sleep(0.3)
    return spent


def case(name: str) -> tuple[Path, list[Path]]:
    """The model and its sets of inputs, made once."""
    folder = this_host().cache / "benchmarks" / "whole" / name
    if not (folder / "model.onnx").exists():
        folder.mkdir(parents=True, exist_ok=True)
        if name in PUBLISHED:
            np.savez(folder / "inputs0.npz", **PUBLISHED[name][1])
            onnx.save(from_hub(PUBLISHED[name][0]), folder / "model.onnx")
        else:
            subprocess.run(
                [python_of(EXPORTING), HERE / "whole_export.py", *EXPORTED[name], folder], check=True
            )
    sets = sorted(folder.glob("inputs*.npz"))
    return folder / "model.onnx", sets[1::-1] if name in SLOW else sets


def checked(backend: str, model: Path, sets: list[Path]) -> float | None:
    """The floor's seconds, if the model is right on every set."""
    reference = backend == "onnxruntime"
    needs = toolbox.REQUIREMENTS if reference else backends.find(backend).requirements(RELEASES[backend])
    command = [python_of(needs), HERE / "whole_check.py", backend, model, *sets]
    done = subprocess.run(command, env=VARIABLES, capture_output=True, text=True, check=False)
    return None if done.returncode else float(re.findall(r"floor (\S+)", done.stdout)[0])


def slimmed(backend: str, model: Path, sets: list[Path], folder: Path) -> str:
    command = [Path(python_of(SLIMMING)).with_name("onnxslim"), model, folder / "slim.onnx"]
    made = subprocess.run(command, env=VARIABLES, capture_output=True, check=False).returncode == 0
    return "cures it" if made and checked(backend, folder / "slim.onnx", sets) else "fails"


def measure(name: str, backend: str, budget: str, folder: Path) -> float | None:
    """Prints a row. Returns the ratio to the floor, if the model ends up right at every size."""
    model, sets = case(name)
    command = [Path(sys.executable).with_name("whichop"), "run", model, sets[0], "--out", "out"]
    spent = weighed([*command, "--backend", f"{backend}@{RELEASES[backend]}", "--budget", budget], folder)
    result = json.loads((folder / "out" / "result.json").read_text())
    cure, floor = result["rewrite"] or result["partial_rewrite"], None
    if result["rewrite"]:
        subprocess.run(
            [sys.executable, folder / "out" / cure["script"], model, folder / "cured.onnx"], check=True
        )
        floor = checked(backend, folder / "cured.onnx", sets)
        outcome = (
            "rewritten" if floor else f"rewritten, at a cost: {'; '.join(cure['costs']) or 'it is wrong'}"
        )
    elif result["verdict"] == "not-reproduced":
        floor = checked(backend, model, sets)
        outcome = "runs, unchecked" if name in PUBLISHED else "passes" if floor else "wrong at another size"
    else:
        why = result["stopped"] or result["reason"] or "no rule helps"
        outcome = f"{'partial' if cure else 'no'} rewrite: {why}"
    floor = floor and floor + (checked("onnxruntime", model, sets[:1]) or 0)
    size = sum(path.stat().st_size for path in model.parent.glob("model.onnx*"))
    row = [name, backend, outcome]
    row += ["; ".join(" ".join(node["op"] for node in each["culprit"][:4]) for each in result["findings"])]
    row += [", ".join(cure["rules"]) if cure else "", f"{spent.seconds:.0f} s"]
    row += [f"{floor:.1f} s", f"{spent.seconds / floor:.1f}×"] if floor else ["", ""]
    row += [f"{spent.memory >> 20} of {1024 + (5 * size >> 20)} MiB"]
    row += [slimmed(backend, model, sets, folder) if result["findings"] else ""]
    print("|", " | ".join(row), "|", flush=True)
    return spent.seconds / floor if floor and name in EXPORTED else None  # Only torch gives a truth.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join([*EXPORTED, *PUBLISHED]))
    parser.add_argument("--backend", action="append", choices=RELEASES)
    parser.add_argument("--budget", default="900")
    arguments = parser.parse_args()
    print("|", COLUMNS, "|")
    for backend in arguments.backend or RELEASES:
        ratios = []
        for name in arguments.models or [*EXPORTED, *PUBLISHED]:
            with tempfile.TemporaryDirectory() as folder:
                ratios.append(measure(name, backend, arguments.budget, Path(folder)))
        if right := [ratio for ratio in ratios if ratio]:
            mean = statistics.geometric_mean(right)
            print(f"{backend}: {len(right)} of {len(ratios)} end up right, at {mean:.1f} times the floor")


if __name__ == "__main__":
    main()

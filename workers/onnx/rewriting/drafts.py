"""Makes rewritten models. Each is what its own `rewrite.py` wrote, run in the toolbox on the original."""

from __future__ import annotations

import shutil
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx

from runners.calls.toolbox import REFERENCE
from workers.onnx.graph import files
from workers.onnx.job import Engine
from workers.rewrites.script import Step, assemble

RUN_SCRIPTS = "runners.guest.rewriting:run_scripts"
MODEL = "rewritten.onnx"
DATA = f"{MODEL}.data"
# Below this a model is handed over as one file. Protobuf's own limit is twice as much.
ONE_FILE = 1 << 30


@dataclass(frozen=True)
class Draft:
    steps: tuple[Step, ...]
    model: onnx.ModelProto


def _relocate(model: onnx.ModelProto, name: str) -> None:
    for tensor in filter(files.is_external, files.tensors(model)):
        for entry in tensor.external_data:
            entry.value = name if entry.key == "location" else entry.value


def _receive(job: Engine, steps: tuple[Step, ...], written: Sequence[Path]) -> Draft:
    """Load a script's output. Its weights lie beside the job's models for as long as the draft is held."""
    path = job.models / files.weights_name()
    model = files.load(written[0])
    locations = {e.value for t in files.tensors(model) for e in t.external_data if e.key == "location"}
    for location in locations:  # one at most: the script's, or that of `files.load`
        shutil.move(written[0].with_name(location), path)
    _relocate(model, path.name)
    shutil.rmtree(written[0].parent)
    draft = Draft(steps, model)
    weakref.finalize(draft, path.unlink, missing_ok=True)
    return draft


def drafts(job: Engine, original: onnx.ModelProto, recipes: Sequence[tuple[Step, ...]]) -> Iterator[Draft]:
    """A draft for each list of steps that applies."""
    if not recipes:
        return
    scripts = [assemble(steps) for steps in recipes]
    job.toolbox.guest.keep_imported(REFERENCE)  # It folds constants.
    with job.saved(original) as path:
        reply = job.toolbox.guest.call(RUN_SCRIPTS, job.remaining(), scripts=scripts, model=path)
    if reply.status != "pass" or not isinstance(reply.value, list):
        for steps in recipes if len(recipes) > 1 else ():  # one of them took the process down
            yield from drafts(job, original, [steps])
        return
    for steps, written in zip(recipes, reply.value, strict=False):
        if isinstance(written, list) and written and all(isinstance(each, Path) for each in written):
            yield _receive(job, steps, written)


def hand_over(job: Engine, draft: Draft) -> Path:
    """Write a draft's model into the job's results."""
    model = onnx.ModelProto()
    model.CopyFrom(draft.model)
    external = list(filter(files.is_external, files.tensors(model)))
    if sum(files.stored_size(tensor, job.models) for tensor in external) < ONE_FILE:
        for tensor in external:
            files.take_in(tensor, job.models)
    else:
        location = next(entry.value for entry in external[0].external_data if entry.key == "location")
        shutil.copyfile(job.models / location, job.out / DATA)
        _relocate(model, DATA)
    (job.out / MODEL).write_bytes(model.SerializeToString())
    return job.out / MODEL

"""Makes rewritten models. Each is what its own `rewrite.py` wrote, run in the toolbox on the original."""

import shutil
import weakref
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import onnx

from runners.calls.toolbox import REFERENCE
from workers.onnx.engine import Engine
from workers.onnx.graph import files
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


def _receive(engine: Engine, steps: tuple[Step, ...], written: Sequence[Path]) -> Draft:
    """Load a script's output. Its weights lie in `engine.models` for as long as the draft is held."""
    path = engine.models / files.weights_name()
    model = files.load(written[0])
    locations = {e.value for t in files.tensors(model) for e in t.external_data if e.key == "location"}
    for location in locations:  # one at most: the script's, or that of `files.load`
        shutil.move(written[0].with_name(location), path)
    _relocate(model, path.name)
    shutil.rmtree(written[0].parent)
    draft = Draft(steps, model)
    weakref.finalize(draft, path.unlink, missing_ok=True)
    return draft


def drafts(engine: Engine, original: onnx.ModelProto, recipes: Sequence[tuple[Step, ...]]) -> Iterator[Draft]:
    """A draft for each list of steps that applies."""
    if not recipes:
        return
    scripts = [assemble(steps) for steps in recipes]
    engine.toolbox.guest.keep_imported(REFERENCE)  # It folds constants.
    with engine.saved(original) as path:
        reply = engine.toolbox.guest.call(RUN_SCRIPTS, engine.remaining(), scripts=scripts, model=path)
    if reply.status != "pass" or not isinstance(reply.value, list):
        for steps in recipes if len(recipes) > 1 else ():  # one of them took the process down
            yield from drafts(engine, original, [steps])
        return
    for steps, written in zip(recipes, reply.value, strict=False):
        if isinstance(written, list) and written and all(isinstance(each, Path) for each in written):
            yield _receive(engine, steps, written)


def hand_over(engine: Engine, draft: Draft) -> Path:
    """Write a draft's model into `engine.out`."""
    model = deepcopy(draft.model)
    external = list(filter(files.is_external, files.tensors(model)))
    if sum(files.stored_size(tensor, engine.models) for tensor in external) < ONE_FILE:
        for tensor in external:
            files.take_in(tensor, engine.models)
    else:
        location = next(entry.value for entry in external[0].external_data if entry.key == "location")
        shutil.copyfile(engine.models / location, engine.out / DATA)
        _relocate(model, DATA)
    (engine.out / MODEL).write_bytes(model.SerializeToString())
    return engine.out / MODEL

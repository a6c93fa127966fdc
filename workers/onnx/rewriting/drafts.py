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
from workers.onnx.rewriting.patch import as_patch, is_same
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
    script: str = ""  # that wrote it


def _relocate(model: onnx.ModelProto, name: str) -> None:
    for tensor in filter(files.is_external, files.tensors(model)):
        for entry in tensor.external_data:
            entry.value = name if entry.key == "location" else entry.value


def _receive(engine: Engine, steps: tuple[Step, ...], script: str, written: Sequence[Path]) -> Draft:
    """Load a script's output. Its weights lie in `engine.models` for as long as the draft is held."""
    path = engine.models / files.weights_name()
    model = files.load(written[0])
    locations = {e.value for t in files.tensors(model) for e in t.external_data if e.key == "location"}
    for location in locations:  # one at most: the script's, or that of `files.load`
        shutil.move(written[0].with_name(location), path)
    _relocate(model, path.name)
    shutil.rmtree(written[0].parent)
    draft = Draft(steps, model, script)
    weakref.finalize(draft, path.unlink, missing_ok=True)
    return draft


def _run(
    engine: Engine, original: onnx.ModelProto, scripts: Sequence[tuple[tuple[Step, ...], str]]
) -> Iterator[Draft]:
    if not scripts:
        return
    engine.toolbox.guest.keep_imported(REFERENCE)  # It folds constants.
    with engine.saved(original) as path:
        texts = [text for _, text in scripts]
        reply = engine.toolbox.guest.call(RUN_SCRIPTS, engine.remaining(), scripts=texts, model=path)
    if reply.status != "pass" or not isinstance(reply.value, list):
        for one in scripts if len(scripts) > 1 else ():  # one of them took the process down
            yield from _run(engine, original, [one])
        return
    for (steps, text), written in zip(scripts, reply.value, strict=False):
        if isinstance(written, list) and written and all(isinstance(each, Path) for each in written):
            yield _receive(engine, steps, text, written)


def drafts(engine: Engine, original: onnx.ModelProto, recipes: Sequence[tuple[Step, ...]]) -> Iterator[Draft]:
    """A draft for each list of steps that applies."""
    return _run(engine, original, [(steps, assemble(steps)) for steps in recipes])


def patched(engine: Engine, original: onnx.ModelProto, draft: Draft) -> Draft:
    """The same draft as a short patch writes it, if one can. Other sizes can be given only to the rules."""
    if any(step.rule.given == "shapes" for step in draft.steps):
        return draft
    script = as_patch(original, draft.model, draft.steps, engine.models)
    if script is None or len(script) > len(draft.script):
        return draft
    again = next(_run(engine, original, [(draft.steps, script)]), None)
    return again if again and is_same(again.model, draft.model, engine.models) else draft


def hand_over(engine: Engine, draft: Draft, folder: Path) -> Path:
    """Write a draft's model into the folder."""
    model = deepcopy(draft.model)
    external = list(filter(files.is_external, files.tensors(model)))
    if sum(files.stored_size(tensor, engine.models) for tensor in external) < ONE_FILE:
        for tensor in external:
            files.take_in(tensor, engine.models)
    else:
        location = next(entry.value for entry in external[0].external_data if entry.key == "location")
        shutil.copyfile(engine.models / location, folder / DATA)
        _relocate(model, DATA)
    (folder / MODEL).write_bytes(model.SerializeToString())
    return folder / MODEL

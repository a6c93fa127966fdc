"""Makes rewritten models, by running scripts in the toolbox. They share the weights that no step changes."""

import math
import shutil
import weakref
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import onnx

from runners.calls.toolbox import REFERENCE
from runners.errors import NotRun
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
    script: str = ""  # that writes it
    parts: "tuple[Draft, ...]" = ()  # if it was made step by step, and its own script has yet to run


def _receive(engine: Engine, written: Sequence[Path], name: str) -> tuple[onnx.ModelProto, list[Path]]:
    """A script's output, and the files in `engine.models` that may hold its new weights."""
    path, aside = (engine.models / files.weights_name() for _ in range(2))
    for each, target in zip(written, (path, engine.models / name), strict=False):
        shutil.move(each, target)
    shutil.rmtree(written[0].parent)
    model = files.load(path, aside.name)
    path.unlink()
    return model, [engine.models / name, aside]


def _run(
    engine: Engine, source: onnx.ModelProto, scripts: Sequence[tuple[tuple[Step, ...], str]]
) -> Iterator[Draft]:
    if not scripts:
        return
    engine.toolbox.guest.keep_imported(REFERENCE)  # It folds constants.
    texts, names = [text for _, text in scripts], [files.weights_name() for _ in scripts]
    with engine.saved(source) as path:
        reply = engine.toolbox.guest.call(
            RUN_SCRIPTS, engine.remaining(), scripts=texts, model=path, names=names
        )
    if reply.status != "pass" or not isinstance(reply.value, list):
        for one in scripts if len(scripts) > 1 else ():  # one of them took the process down
            yield from _run(engine, source, [one])
        return
    for (steps, text), name, written in zip(scripts, names, reply.value, strict=False):
        if isinstance(written, list) and written and all(isinstance(each, Path) for each in written):
            model, weights = _receive(engine, written, name)
            draft = Draft(steps, model, text)
            for each in weights:
                weakref.finalize(draft, each.unlink, missing_ok=True)
            yield draft


def drafts(engine: Engine, original: onnx.ModelProto, recipes: Sequence[tuple[Step, ...]]) -> Iterator[Draft]:
    """A draft for each list of steps that applies."""
    return _run(engine, original, [(steps, assemble(steps)) for steps in recipes])


def further(engine: Engine, draft: Draft, step: Step) -> Draft | None:
    """One more step, without taking the earlier ones again: each takes seconds on a large model."""
    made, steps = next(drafts(engine, draft.model, [(step,)]), None), (*draft.steps, step)
    return Draft(steps, made.model, assemble(steps), (draft, made)) if made and draft.steps else made


def confirm_script(engine: Engine, original: onnx.ModelProto, draft: Draft) -> None:
    """Raises NotRun unless the draft is what its script writes. The budget's end does not stop it."""
    if draft.parts:
        with engine.using(deadline=math.inf):
            again = next(_run(engine, original, [(draft.steps, draft.script)]), None)
        if not (again and is_same(again.model, draft.model, engine.models)):
            raise NotRun("the script of a rewrite did not write the model that had been checked")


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
        with (folder / DATA).open("wb") as stream:
            for tensor in external:
                files.set_aside(tensor, files.content(tensor, engine.models), stream)
    (folder / MODEL).write_bytes(model.SerializeToString())
    return folder / MODEL

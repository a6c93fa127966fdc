"""Watch `torch.onnx.export`. The module is a witness for the runtime, and the measure of the exporter."""

from __future__ import annotations

import contextlib
import inspect
import os
import sys
from dataclasses import replace
from typing import Any

from runners.backends.torch_onnx import EXPORTER
from runners.guest import capture
from runners.guest.capture import journal, onnx_models, paths, torch_calls
from runners.guest.capture.files import plain
from runners.guest.capture.hooks import arguments, harmless, stage, when_imported, wrap
from runners.guest.programs import eager
from runners.guest.programs.program import held
from runners.guest.programs.routes.onnx import Onnx, declared_axes
from runners.guest.programs.routes.route import Capture

# By a program's number: its graph, and the names of its inputs there.
_exported: dict[int, tuple[str, list[str]]] = {}


def _with_defaults(original: Any, settings: dict[str, Any], given: dict[str, Any]) -> bool:
    """Adds to `given` what the reporter's torch did by default. True if the script chose its exporter."""
    parameters, defaults = inspect.signature(original).parameters, settings["export_defaults"]
    chosen = "dynamo" not in parameters or any(
        name in given for name in ("dynamo", "dynamic_shapes", "training")
    )
    if not chosen and settings["dynamo"] is not None:
        given["dynamo"] = settings["dynamo"]
    # Only today's exporter takes dynamic shapes.
    if not (given.get("dynamo") or given.get("dynamic_shapes")):
        left_out = parameters.keys() - given.keys()
        # Today's exporter ignores `training`, so a script that passes it means the old one.
        defaults = {"dynamo": False, **defaults} if "training" in given else defaults
        added = {name: value for name, value in defaults.items() if name in left_out}
        if added:
            spelled = ", ".join(f"{name}={value}" for name, value in added.items())
            journal.deviate("packages", f"`torch.onnx.export` was given `{spelled}`, its older defaults.")
        given.update(added)
    return chosen


def _source(given: dict[str, Any], dynamo: bool) -> torch_calls.Captured:
    module, args, kwargs = given["model"], given.get("args", ()), given.get("kwargs") or {}
    args = tuple(args) if isinstance(args, (tuple, list)) else (args,)
    if not kwargs and args and isinstance(args[-1], dict):
        args, kwargs = args[:-1], args[-1]
    if type(module).__name__ == "ExportedProgram":
        found = torch_calls.captured(module)
        module, (args, kwargs) = (found.module, found.example) if found else (module, (args, kwargs))
    return torch_calls.Captured(module, (args, kwargs), Capture("export" if dynamo else "trace"))


def _runs(source: torch_calls.Captured) -> bool:
    try:
        eager.outputs(source.module, source.example, plain(eager.tensors(source.example)))
    except Exception:
        return False
    return True


def _export(original: Any, settings: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
    given = arguments(original, args, kwargs)
    if "model" not in given or len(given) < len(args) + len(kwargs):
        return original(*args, **kwargs)  # to be refused in its own words
    if given.get("training", "") in (None, False, True):  # as older releases took it
        modes = sys.modules["torch.onnx"].TrainingMode
        given["training"] = modes.TRAINING if given["training"] else modes.EVAL
        journal.deviate("packages", f"`torch.onnx.export` was given `{given['training']}` for `training`.")
    chosen = _with_defaults(original, settings, given)
    if "f" in given:
        given["f"] = paths.writable(given["f"])
    default = inspect.signature(original).parameters.get("dynamo")
    dynamo = bool(given.get("dynamo", default and default.default))
    source = None
    with harmless():
        source = _source(given, dynamo)
    further = {name: value for name, value in given.items() if name not in ("model", "args", "f", "kwargs")}
    # The exporter's fault is another question for a graph that is meant for training.
    evaluated = "EVAL" in str(given.get("training") or "EVAL")
    number = torch_calls.hand_over(EXPORTER, source if evaluated else None, lambda how: Onnx(how, further))
    key = journal.write("exports", f"{chosen} {dynamo}", chosen=chosen, dynamo=dynamo, done=False)
    with contextlib.ExitStack() as watched:
        if source and number is not None:
            # A module that fails by itself is not the exporter's to blame.
            watched.enter_context(
                stage(EXPORTER, "export", program=torch_calls.key_of(number), blamed=lambda: _runs(source))
            )
        result = original(**given)
    journal.write("exports", key, done=True)
    with harmless():
        file = given.get("f")
        if isinstance(file, (str, os.PathLike)):
            model = onnx_models.keep(file)
        else:
            model = onnx_models.keep(file.getvalue() if file is not None else result.model_proto)
        handoff = onnx_models.hand_off(model)
        if source:
            _keep_example(model, handoff, source, given, number, evaluated)
    return result


def _keep_example(
    model: onnx_models.CapturedModel,
    handoff: str,
    source: torch_calls.Captured,
    given: dict[str, Any],
    number: int | None,
    evaluated: bool,
) -> None:
    module, example = source.module, plain(eager.tensors(source.example))
    names = [value.name for value in model.inputs]
    # An exporter drops the inputs that are not used, and then only the reporter's names tell which.
    order = names if len(names) == len(example) else list(given.get("input_names") or ())
    if len(order) != len(example) or not set(names) <= set(order):
        return

    def witness(feeds: dict[str, Any]) -> dict[str, Any] | None:
        inputs = [feeds.get(name, array) for name, array in zip(order, example)]
        if any(ours.tobytes() != theirs.tobytes() for ours, theirs in zip(inputs, example)):
            torch_calls.fed(number, inputs)
        with eager.evaluating(module):
            outputs = eager.outputs(module, source.example, inputs)
        return dict(zip(model.outputs, outputs)) if outputs and len(outputs) == len(model.outputs) else None

    if evaluated:
        kind = eager.left_training(module)
        if kind:
            journal.note(
                f"The module is in training mode, where `{kind}` gives other values than in the exported "
                "model: call `eval()` on it before comparing."
            )
        onnx_models.witnesses[model.file] = witness
    if number is not None:
        dynamic = declared_axes(model.inputs, order)
        held[number].route = replace(held[number].route, dynamic=dynamic)
        torch_calls.note(number, options={"dynamic": dynamic})
        _exported[number] = str(journal.place(model.file)), order
    onnx_models.feed(model, handoff, {name: array for name, array in zip(order, example) if name in names})


def compare() -> None:
    """After the script: each graph beside its module."""
    for number, (file, names) in list(_exported.items())[-torch_calls.MOST_COMPARED :]:
        with harmless():
            torch_calls.compare(EXPORTER, number, resize=True, file=file, names=names)


def install(settings: dict[str, Any]) -> None:
    capture.after_the_script.append(compare)
    if settings["export_defaults"]:  # A torch of that age loaded whole modules unasked.
        os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"

    @when_imported("torch.onnx")
    def _torch(module: Any) -> None:
        wrap(module, "export", lambda original, *a, **k: _export(original, settings, *a, **k))

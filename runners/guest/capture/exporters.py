"""Watch `torch.onnx.export` and skl2onnx. The torch module's own outputs are one more witness."""

from __future__ import annotations

import contextlib
import inspect
import os
from typing import Any, Iterator

import numpy as np

from runners.guest.capture import journal, onnx_models, paths
from runners.guest.capture.files import plain
from runners.guest.capture.hooks import arguments, harmless, when_imported, wrap


def tensors(value: Any) -> list[Any]:
    """In the order in which exporters flatten them."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in tensors(item)]
    return [value] if hasattr(value, "detach") else []


def _refilled(value: Any, arrays: Iterator[Any]) -> Any:
    import torch

    if isinstance(value, dict):
        return {key: _refilled(item, arrays) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(_refilled(item, arrays) for item in value)
    return torch.from_numpy(np.array(next(arrays))) if hasattr(value, "detach") else value


def eager(module: Any, args: Any, kwargs: dict[str, Any], arrays: list[Any]) -> list[Any] | None:
    """The module's outputs, with `arrays` in place of its example's tensors. None if it draws at random."""
    import torch

    args, kwargs = _refilled([args, kwargs], iter(arrays))
    state = torch.get_rng_state()
    try:
        with torch.no_grad(), _evaluating(module):
            outputs = module(*args, **kwargs)
        return plain(tensors(outputs)) if torch.equal(state, torch.get_rng_state()) else None
    finally:
        torch.set_rng_state(state)


@contextlib.contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    training = [part for part in module.modules() if part.training] if hasattr(module, "modules") else []
    for part in training:
        part.training = False
    try:
        yield
    finally:
        for part in training:
            part.training = True


def _left_training(module: Any) -> str | None:
    """The kind of a layer that computes something else for being in training mode."""
    for part in module.modules() if hasattr(module, "modules") else ():
        kind = type(part).__name__
        if part.training and ("BatchNorm" in kind or ("Dropout" in kind and getattr(part, "p", 0))):
            return kind
    return None


def _export(original: Any, settings: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
    given, defaults = arguments(original, args, kwargs), settings["export_defaults"]
    dynamo = inspect.signature(original).parameters.get("dynamo")
    chosen = dynamo is None or any(name in given for name in ("dynamo", "dynamic_shapes", "training"))
    if not chosen and settings["dynamo"] is not None:
        given["dynamo"] = kwargs["dynamo"] = settings["dynamo"]
    # Only today's exporter takes dynamic shapes.
    if not (given.get("dynamo") or given.get("dynamic_shapes")):
        left_out = inspect.signature(original).parameters.keys() - given.keys()
        # Today's exporter ignores `training`, so a script that passes it means the old one.
        defaults = {"dynamo": False, **defaults} if "training" in given else defaults
        added = {name: value for name, value in defaults.items() if name in left_out}
        if added:
            spelled = ", ".join(f"{name}={value}" for name, value in added.items())
            journal.deviate("packages", f"`torch.onnx.export` was given `{spelled}`, its older defaults.")
        kwargs.update(added)
    if "f" in kwargs:
        kwargs["f"] = paths.writable(kwargs["f"])
    args = tuple(paths.writable(value) if at == 2 else value for at, value in enumerate(args))
    newer = bool(kwargs.get("dynamo", dynamo and dynamo.default))
    key = journal.write("exports", f"{chosen} {newer}", chosen=chosen, dynamo=newer, done=False)
    result = original(*args, **kwargs)
    journal.write("exports", key, done=True)
    with harmless():
        file = paths.writable(given.get("f"))
        if isinstance(file, (str, os.PathLike)):
            model = onnx_models.keep(file)
        else:
            model = onnx_models.keep(file.getvalue() if file is not None else result.model_proto)
        _keep_example(model, onnx_models.hand_off(model), given)
    return result


def _keep_example(model: onnx_models.CapturedModel, handoff: str, given: dict[str, Any]) -> None:
    module, args, kwargs = given["model"], given.get("args", ()), given.get("kwargs") or {}
    args = tuple(args) if isinstance(args, (tuple, list)) else (args,)
    if not kwargs and args and isinstance(args[-1], dict):
        args, kwargs = args[:-1], args[-1]
    if type(module).__name__ == "ExportedProgram":
        args, kwargs = module.example_inputs
        module = module.module()
    example = plain(tensors([args, kwargs]))
    names = [value.name for value in model.inputs]
    # An exporter drops the inputs that are not used, and then only the reporter's names tell which.
    order = names if len(names) == len(example) else list(given.get("input_names") or ())
    if len(order) != len(example) or not set(names) <= set(order):
        return

    def witness(feeds: dict[str, Any]) -> dict[str, Any] | None:
        outputs = eager(module, args, kwargs, [feeds.get(name, array) for name, array in zip(order, example)])
        return dict(zip(model.outputs, outputs)) if outputs and len(outputs) == len(model.outputs) else None

    if "EVAL" in str(given.get("training") or "EVAL"):
        kind = _left_training(module)
        if kind:
            journal.note(
                f"The module is in training mode, where `{kind}` gives other values than in the exported "
                "model: call `eval()` on it before comparing."
            )
        onnx_models.witnesses[model.file] = witness
    onnx_models.feed(model, handoff, {name: array for name, array in zip(order, example) if name in names})


def _convert(original: Any, *args: Any, **kwargs: Any) -> Any:
    proto = original(*args, **kwargs)
    with harmless():
        model = onnx_models.keep(proto)
        handoff = onnx_models.hand_off(model)
        example = arguments(original, args, kwargs).get("X")
        if isinstance(example, np.ndarray) and len(model.inputs) == 1:
            onnx_models.feed(model, handoff, {model.inputs[0].name: example})
    return proto


def install(settings: dict[str, Any]) -> None:
    @when_imported("torch.onnx")
    def _torch(module: Any) -> None:
        wrap(module, "export", lambda original, *a, **k: _export(original, settings, *a, **k))

    @when_imported("skl2onnx")
    def _sklearn(module: Any) -> None:
        wrap(module, "convert_sklearn", _convert)
        wrap(module, "to_onnx", _convert)

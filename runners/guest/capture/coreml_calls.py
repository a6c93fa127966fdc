"""Watch coremltools and onnx-coreml, and keep what they convert for a Mac to run."""

from __future__ import annotations

import os
import sys
import types
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from runners.guest import capture
from runners.guest.capture import journal, onnx_models, paths, torch_calls
from runners.guest.capture.failures import failed
from runners.guest.capture.files import plain
from runners.guest.capture.hooks import arguments, changed, harmless, stage, wrapped
from runners.guest.programs import eager
from runners.guest.programs.routes.coreml import CoreMl, flexible_axes
from runners.guest.programs.routes.route import symbolic_axes
from runners.spec import Watch

# The programs that were converted, whose values are still to be compared.
_converted: list[int] = []


def _fill_in(given: dict[str, Any]) -> None:
    """The inputs that a traced module is converted for, or the bounds that they lack."""
    import coremltools

    source = torch_calls.captured(next(iter(given.values())))
    arrays = plain(eager.tensors(source.example)) if source and source.capture.how == "trace" else []
    if arrays and not given.get("inputs"):
        given["inputs"] = [coremltools.TensorType(shape=one.shape, dtype=one.dtype.type) for one in arrays]
        journal.deviate("repaired", "`convert` was given `inputs` with the shapes of the script's trace.")
    for port, array in zip(given.get("inputs") or (), arrays):
        for size, traced in zip(getattr(getattr(port, "shape", None), "shape", ()), array.shape):
            if isinstance(size, coremltools.RangeDim) and size.upper_bound == -1:
                # Above the lower bound, so that the size stays flexible.
                size.upper_bound = max(traced, size.default, size.lower_bound + 1)
                journal.deviate("repaired", f"A `RangeDim` was given the upper bound {size.upper_bound}.")


def _hand_over(given: dict[str, Any]) -> int | None:
    model = given.pop("model", None)
    source = torch_calls.captured(model)

    def route(capture: Any) -> CoreMl:
        return CoreMl(
            capture, given, symbolic_axes(model) if capture.how == "export" else flexible_axes(given)
        )

    return torch_calls.hand_over("coremltools", source, route) if source else None


def compare() -> None:
    """After the script: each converted program, evaluated, beside its module."""
    for number in _converted[-torch_calls.MOST_COMPARED :]:
        with harmless():
            torch_calls.compare("coremltools", number)


def _convert(original: Any, *args: Any, **kwargs: Any) -> Any:
    if "arguments" in capture.repairs:
        with harmless():
            given = arguments(original, args, kwargs)
            _fill_in(given)
            args, kwargs = (), given
    number = None
    with harmless():
        number = _hand_over(arguments(original, args, kwargs))
    converting = stage("coremltools", "convert", program=torch_calls.key_of(number))
    try:
        with warnings.catch_warnings(record=True) as said, converting:
            warnings.simplefilter("always")
            converted = original(*args, **kwargs)
    finally:
        for warning in said:
            warnings.showwarning(warning.message, warning.category, warning.filename, warning.lineno)
    for warning in said:
        # On a Mac, this is all that a failed compilation gives.
        if "not be able to run predict()" in str(warning.message):
            failed(RuntimeWarning(str(warning.message)), caught=True, backend="coremltools", stage="compile")
    if number is not None:
        _converted.append(number)
    with harmless():
        if hasattr(converted, "get_spec"):
            _keep(converted, arguments(original, args, kwargs), number)
    return converted


def _keep(converted: Any, given: dict[str, Any], number: int | None) -> None:
    name = "model.mlpackage" if converted.get_spec().WhichOneof("Type") == "mlProgram" else "model.mlmodel"
    file = f"{journal.new_id()}/{name}"
    journal.place(file).parent.mkdir()
    converted.save(str(journal.place(file)))
    options = {"compute_units": getattr(given.get("compute_units"), "name", "ALL")}
    handoff = journal.write("handoffs", model=file, name=name, backend="coremltools", options=options)
    model = next(iter(given.values()))
    source = torch_calls.captured(model)
    converted._whichop = handoff, model, source, number
    inputs = converted.get_spec().description.input
    if source and all(value.type.HasField("multiArrayType") for value in inputs):
        _feed(converted, dict(zip((value.name for value in inputs), eager.tensors(source.example))), False)


def _feed(converted: Any, feeds: dict[str, Any], predicts: bool = True) -> None:
    handoff, model, source, number = converted._whichop
    description, feeds = converted.get_spec().description, plain(feeds)
    arrays = [feeds.get(value.name) for value in description.input]
    if any(array is None for array in arrays):
        return
    journal.write("handoffs", handoff, inputs=journal.save(f"{handoff}-inputs", feeds), expected=None)
    if source is None:
        return
    if predicts:  # Core ML casts what it is given.
        typed = zip(arrays, plain(eager.tensors(source.example)))
        torch_calls.fed(number, [np.asarray(array).astype(like.dtype) for array, like in typed])
    # What was converted is the trace, with any size that it froze.
    module = model.module() if source.capture.how == "export" else model
    with eager.evaluating(module):
        outputs = eager.outputs(module, source.example, arrays)
    if outputs and len(outputs) == len(description.output):
        expected = dict(zip((value.name for value in description.output), outputs))
        journal.write("handoffs", handoff, expected=journal.save(f"{handoff}-expected", expected))


def _predict(original: Any, converted: Any, data: Any, *args: Any, **kwargs: Any) -> Any:
    with harmless():
        if hasattr(converted, "_whichop"):
            _feed(converted, data)
    if sys.platform != "darwin":
        return original(converted, data, *args, **kwargs)
    with stage("coremltools", "run"):
        return original(converted, data, *args, **kwargs)


def _save(original: Any, converted: Any, *args: Any, **kwargs: Any) -> Any:
    return original(converted, paths.writable((*args, *kwargs.values())[0]))


def _convert_onnx(original: Any, *args: Any, **kwargs: Any) -> Any:
    given, handoff = arguments(original, args, kwargs), None
    if isinstance(given.get("model"), (str, os.PathLike)):
        given["model"] = paths.readable(given["model"])
    with harmless():
        options = changed(original, given, "model", "custom_conversion_functions")
        handoff = onnx_models.hand_off(onnx_models.keep(given["model"]), "onnx-coreml", options=options)
    with stage("onnx-coreml", "convert", handoff):
        return original(**given)


def _end_script(model: Any, mode: str | None = None, **options: Any) -> None:
    """Stands for onnx-coreml, which needs Python 3.7. The trials run the real one on what it was given."""
    if isinstance(model, (str, os.PathLike)):
        Path(model).stat()
    journal.deviate("continued", "The script was run up to its call of onnx-coreml, which was run apart.")
    raise SystemExit


def install(watch: Watch) -> None:
    watch.wrap("coremltools", "convert", _convert)
    watch.wrap("coremltools", "converters.convert", _convert)
    watch.wrap("coremltools", "models.MLModel.predict", _predict)
    watch.wrap("coremltools", "models.MLModel.save", _save)
    watch.wrap("coremltools.converters.onnx", "convert", _convert_onnx)
    if watch.settings["values"]:
        capture.after_the_script.append(compare)
    if "onnx_coreml" not in watch.settings["modules"]:
        return
    for name in ("onnx_coreml", "onnx_coreml.converter"):
        sys.modules[name] = types.ModuleType(name)
        vars(sys.modules[name]).update(convert=wrapped(_end_script, _convert_onnx), __path__=[])

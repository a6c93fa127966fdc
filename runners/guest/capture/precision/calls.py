"""Remember the script's conversions to fewer bits, and once it has ended, write down what they lose."""

from __future__ import annotations

import functools
import itertools
import logging
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runners.guest.capture import journal, onnx_models
from runners.guest.capture.hooks import arguments, harmless, when_imported, wrap
from runners.guest.capture.precision import losses, tracing

# Each try converts the whole model once more.
_SECONDS = 180
# Every tensor of both models is held at once, and several copies of the weights.
_LARGEST_MODEL = 256 << 20
# Calibration batches that are kept, to calibrate with again.
_MOST_BATCHES = 512
_MOST_CONVERSIONS = 2  # that are examined, since each may take all of that time
_LEAVES_OUT = {"quantize": "nodes_to_exclude", "float16": "node_block_list"}
_NAMING = "name each node after its first output, then "
_TIDYING = " and call `OnnxModel(model).remove_cascaded_cast_nodes()` on the result"


@dataclass
class Conversion:
    stage: str
    function: Any
    given: dict[str, Any]  # its arguments
    source: str  # the float model's file, and then the converted one's
    made: str = ""
    batches: list[Any] = field(default_factory=list)


_conversions: list[Conversion] = []


def started(
    stage: str, function: Any, given: dict[str, Any], source: onnx_models.CapturedModel
) -> Conversion:
    """The reader's batches are noted as the quantizer takes them, since few readers can start again."""
    conversion = Conversion(stage, function, dict(given), source.file)
    reader = given.get("calibration_data_reader")
    if reader is not None:
        take = reader.get_next

        def get_next() -> Any:
            batch = take()
            if batch and len(conversion.batches) < _MOST_BATCHES:
                conversion.batches.append({name: value.copy() for name, value in batch.items()})
            return batch

        with harmless():
            reader.get_next = get_next
    return conversion


def finished(conversion: Conversion, made: onnx_models.CapturedModel) -> None:
    conversion.made = made.file
    _conversions[:] = [*_conversions[1 - _MOST_CONVERSIONS :], conversion]


def _to_float16(original: Any, *args: Any, **kwargs: Any) -> Any:
    conversion = None
    with harmless():  # Before the converter, which may change the model in place.
        given = arguments(original, args, kwargs)
        conversion = started("float16", original, given, onnx_models.stored(given["model"]))
    result = original(*args, **kwargs)
    with harmless():
        if conversion:
            finished(conversion, onnx_models.stored(result))
    return result


def install() -> None:
    @when_imported("onnxruntime.transformers.float16", "onnxconverter_common.float16")
    def _watch(module: Any) -> None:
        wrap(module, "convert_float_to_float16", _to_float16)


def _loaded(file: str) -> Any:
    import onnx

    return onnx.load(str(journal.place(file)))  # An attached file's absolute path stays as it is.


def _names(conversion: Conversion, nodes: list[Any]) -> list[str]:
    names = [node.name for node in nodes]
    if conversion.function.__name__ == "quantize_dynamic":  # It splits a Gemm before it reads the list.
        names += [f"{node.name}_MatMul" for node in nodes if node.op_type == "Gemm"]
    return [*(conversion.given.get(_LEAVES_OUT[conversion.stage]) or ()), *names]


def _casts_between(conversion: Conversion, left_out: list[Any]) -> bool:
    """onnxruntime's converter passes a value through float16 even between two nodes that it leaves out."""
    return len(left_out) > 1 and conversion.function.__module__ == "onnxruntime.transformers.float16"


def _again(conversion: Conversion, source: Any, left_out: list[Any]) -> Any:
    import onnx

    given = {**conversion.given, _LEAVES_OUT[conversion.stage]: _names(conversion, left_out)}
    if conversion.stage == "float16":
        made = conversion.function(**{**given, "model": type(source).FromString(source.SerializeToString())})
        if _casts_between(conversion, left_out):
            from onnxruntime.transformers.onnx_model import OnnxModel

            OnnxModel(made).remove_cascaded_cast_nodes()
        return made
    if given.get("calibration_data_reader") is not None:
        from onnxruntime.quantization import CalibrationDataReader

        batches = itertools.chain(conversion.batches, itertools.repeat(None))
        reader = type("Reader", (CalibrationDataReader,), {"get_next": lambda _: next(batches)})
        given["calibration_data_reader"] = reader()
    with tempfile.TemporaryDirectory() as folder:
        given.update(model_input=Path(folder, "float.onnx"), model_output=Path(folder, "made.onnx"))
        onnx.save(source, str(given["model_input"]))
        conversion.function(**given)
        return onnx.load(str(given["model_output"]))


def _tensor(name: str, value: Any, constant: bool) -> dict[str, Any]:
    known = {"dtype": value.dtype.name, "shape": value.shape} if hasattr(value, "dtype") else {}
    return {"name": name, "constant": constant, **known}


def _examine(conversion: Conversion, deadline: float) -> None:
    from onnx import numpy_helper

    fed = [
        onnx_models.last_feeds[file]
        for file in (conversion.made, conversion.source)
        if file in onnx_models.last_feeds
    ]
    narrow = any("4" in str(conversion.given.get(name)) for name in ("weight_type", "activation_type"))
    if (
        narrow
        or not (fed or conversion.batches)
        or journal.place(conversion.source).stat().st_size > _LARGEST_MODEL
    ):
        return
    source, made = _loaded(conversion.source), _loaded(conversion.made)
    nameless = [node for node in source.graph.node if not node.name]
    for node in nameless:
        node.name = node.output[0]
    feeds = (fed or conversion.batches)[0]
    if fed and conversion.batches:
        errors = [
            tracing.worst(tracing.outputs(made, one), tracing.outputs(source, one))
            for one in (conversion.batches[0], feeds)
        ]
        if errors[0] <= losses.LOST["quantize"] < errors[1]:
            journal.note(
                f"The quantized model is off by {errors[0]:.0%} on its first calibration batch and by "
                f"{errors[1]:.0%} on the script's inputs, so calibrate on data that is like those."
            )
            return
    again = functools.partial(_again, conversion, source)
    found = losses.loss(source, made, again, feeds, conversion.stage, deadline)
    if found is None:
        return
    if not found.left_out:
        journal.note(f"In the converted model, {found.message}. Leaving a few nodes out does not cure that.")
        return
    weights = {one.name: one for one in source.graph.initializer if one.name in found.node.input}
    values = {**found.values, **{name: numpy_helper.to_array(one) for name, one in weights.items()}}
    names = _names(conversion, found.left_out)
    naming = _NAMING if any(node in nameless for node in found.left_out) else ""
    tidying = _TIDYING if _casts_between(conversion, found.left_out) else ""
    before = f"off by {found.before:.0%}" if found.before < float("inf") else "not finite"
    journal.write(
        "losses",
        stage=conversion.stage,
        message=found.message,
        node={
            "name": "" if found.node in nameless else found.node.name,
            "op": found.node.op_type,
            "inputs": [_tensor(name, values.get(name), name in weights) for name in found.node.input],
        },
        cure=f"{naming}pass `{_LEAVES_OUT[conversion.stage]}={names!r}`{tidying}",
        effect=f"The converted model's outputs are {before}, and off by {found.after:.1%} with that change.",
    )


def examine() -> None:
    deadline = time.monotonic() + _SECONDS
    if _conversions:
        logging.disable()  # The quantizer's warnings would be taken for the script's.
    for conversion in reversed(_conversions):
        with harmless():
            _examine(conversion, deadline)

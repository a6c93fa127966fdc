"""Reads, compiles and runs Core ML models with coremltools, of any release from 3."""

from __future__ import annotations

import contextlib
import os
import warnings
from typing import Any, Iterator

from runners import devices
from runners.devices import apple
from runners.errors import NotRun
from runners.formats import events
from runners.spec import Values

# coremltools turns a failed compile into this warning, and hands back a model that cannot predict.
COMPILE_WARNING = "You will not be able to run predict() on this Core ML model."
# What predict() raises when the fault is this Mac's and not the model's.
UNFIT = (
    "Unable to load CoreML.framework",
    "only supports Core ML model specification",
    "only supported on macOS",
    "not supported in macOS version",
    "contains a custom neural network layer",
)
ARRAYS = {"FLOAT32": "float32", "DOUBLE": "float64", "INT32": "int32", "FLOAT16": "float16", "INT8": "int8"}
SCALARS = {"doubleType": "float64", "int64Type": "int64", "stringType": "string"}


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Raise the compiler's error, which coremltools would only warn of."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    for warning in caught:
        if COMPILE_WARNING in str(warning.message):
            raise RuntimeError(str(warning.message).partition("message was:")[2].strip() or COMPILE_WARNING)


def _feature(feature: Any) -> dict[str, Any]:
    kind = feature.type.WhichOneof("Type")
    described = {"name": feature.name, "dtype": SCALARS.get(kind), "shape": []}
    if kind == "multiArrayType":
        array = feature.type.multiArrayType
        shape = list(array.shape) or [max(size.lowerBound, 1) for size in array.shapeRange.sizeRanges]
        described.update(dtype=ARRAYS.get(type(array).ArrayDataType.Name(array.dataType)), shape=shape)
    elif kind == "imageType":
        image = feature.type.imageType
        space = type(image).ColorSpace.Name(image.colorSpace)
        shape = [image.height, image.width, 3] if space in ("RGB", "BGR") else [image.height, image.width]
        described.update(dtype="float32" if space == "GRAYSCALE_FLOAT16" else "uint8", shape=shape)
    return described


def _tensor(named: Any) -> dict[str, Any]:
    tensor = named.type.tensorType
    dtype = tensor.DESCRIPTOR.fields_by_name["dataType"].enum_type.values_by_number[tensor.dataType].name
    shape = [size.constant.size if size.HasField("constant") else None for size in tensor.dimensions]
    return {"name": named.name, "dtype": dtype.lower(), "shape": shape}


def _operations(block: Any, known: dict[str, Any]) -> Iterator[dict[str, Any]]:
    known.update((named.name, _tensor(named)) for named in block.inputs)
    for operation in block.operations:
        outputs = [_tensor(named) for named in operation.outputs]
        known.update((output["name"], output) for output in outputs)
        for inner in operation.blocks:
            yield from _operations(inner, known)
        if outputs and not operation.type.startswith("const"):
            # The inputs are a map. `x` is the one that most ops work on.
            roles = sorted(operation.inputs, key=lambda role: (role != "x", role))
            bound = [(role, argument.name) for role in roles for argument in operation.inputs[role].arguments]
            inputs = [{**known[name], "role": role} for role, name in bound if name in known]
            yield {"name": outputs[0]["name"], "op": operation.type, "inputs": inputs, "outputs": outputs}


def describe(path: str) -> dict[str, Any]:
    """A model's inputs, and the ops of an ML Program. It needs no Mac."""
    from coremltools.models.utils import load_spec

    spec = load_spec(path)
    if not spec.WhichOneof("Type"):
        raise ValueError("it holds no Core ML model")
    nodes: list[dict[str, Any]] = []
    for function in spec.mlProgram.functions.values() if spec.WhichOneof("Type") == "mlProgram" else ():
        known = {named.name: _tensor(named) for named in function.inputs}
        nodes.extend(_operations(function.block_specializations[function.opset], known))
    return {"inputs": [_feature(f) for f in spec.description.input if not f.type.isOptional], "nodes": nodes}


def _argument(value: Any, feature: Any) -> Any:
    import numpy as np

    kind = feature.type.WhichOneof("Type")
    if kind == "multiArrayType":
        return np.asarray(value, _feature(feature)["dtype"])
    if kind == "imageType":
        from PIL import Image

        described, pixels = _feature(feature), np.asarray(value)
        if pixels.ndim == 4:  # as torch was given it
            pixels = pixels[0].transpose(1, 2, 0)
        return Image.fromarray(pixels.reshape(described["shape"]).astype(described["dtype"]))
    return np.asarray(value).item() if kind in SCALARS else value


def predictions(model: Any, feeds: list[Values], **arguments: Any) -> list[Values]:
    import numpy as np

    spec = model.get_spec()
    features = {feature.name: feature for feature in spec.description.input}
    results = []
    for given in feeds:
        events.stage("run")
        values = {name: _argument(given[name], features[name]) for name in features if name in given}
        try:
            if getattr(spec.description, "state", None):
                arguments["state"] = model.make_state()
            with devices.faults():
                outputs = model.predict(values, **arguments)
        except Exception as error:
            if any(words in str(error) for words in UNFIT):
                raise NotRun(f"this Mac cannot run it: {error}") from error
            raise
        results.append({name: v if isinstance(v, dict) else np.asarray(v) for name, v in outputs.items()})
    return results


def on_a_mac(done: str) -> None:
    if not apple.is_mac():
        raise NotRun(f"{done}, and compiling it {apple.NO_MAC}")
    events.tell(device=os.environ.get(devices.NAME))


def predict(path: str, feeds: list[Values], compute_units: str = "ALL") -> list[Values]:
    import coremltools

    on_a_mac("the model can be read")
    units = getattr(coremltools, "ComputeUnit", None)  # since 5.0
    if units and compute_units not in units.__members__:
        raise NotRun(f"coremltools has no compute units {compute_units!r}")
    events.stage("compile")
    with devices.faults(), compiling():
        model = coremltools.models.MLModel(path, **({"compute_units": units[compute_units]} if units else {}))
    return predictions(model, feeds, **({} if units else {"useCPUOnly": compute_units == "CPU_ONLY"}))

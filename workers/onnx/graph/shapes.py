"""Inputs at the shapes that the user asked for."""

import math
from collections.abc import Mapping, Sequence

import onnx

from runners.errors import BadShape
from runners.spec import Values
from workers.contracts.text import quoted, quoted_list
from workers.onnx.graph.inputs import MAX_ELEMENTS, axes_named, is_fixed, with_length
from workers.onnx.graph.view import free_inputs

Shapes = Mapping[str, Sequence[int]]


def sizes_of(model: onnx.ModelProto, shapes: Shapes) -> dict[str, int]:
    """The size that the shapes give each named dimension. Raises BadShape unless the model allows them."""
    inputs, sizes = {each.name: each.type for each in free_inputs(model.graph)}, dict[str, int]()
    for name, shape in shapes.items():
        if name not in inputs or not inputs[name].HasField("tensor_type"):
            raise BadShape(
                f"--shape: the model has no tensor input {quoted(name)}, only {quoted_list(list(inputs))}"
            )
        tensor = inputs[name].tensor_type
        pairs = list(zip(tensor.shape.dim, shape, strict=False))
        fits = len(tensor.shape.dim) == len(shape) and all(d.dim_value == n for d, n in pairs if is_fixed(d))
        if tensor.HasField("shape") and not fits:
            declared = ",".join(
                str(d.dim_value) if is_fixed(d) else d.dim_param or "?" for d in tensor.shape.dim
            )
            raise BadShape(
                f"--shape: {quoted(name)} is declared as {quoted(f'[{declared}]')}, not {list(shape)}"
            )
        if math.prod(shape) > MAX_ELEMENTS:
            raise BadShape(f"--shape: {quoted(name)} may have at most {MAX_ELEMENTS:,} elements")
        for dim, size in pairs:
            if dim.dim_param and sizes.setdefault(dim.dim_param, size) != size:
                raise BadShape(
                    f"--shape: {quoted(dim.dim_param)} cannot be both {sizes[dim.dim_param]} and {size}"
                )
    return sizes


def at_shapes(model: onnx.ModelProto, given: Values, shapes: Shapes) -> Values:
    """The given inputs, cut or repeated to fit. Those that fit already are the same objects."""
    wanted = [
        (axis, size)
        for symbol, size in sizes_of(model, shapes).items()
        for axis in axes_named(model, given, symbol)
    ]
    for name, shape in shapes.items():
        if getattr(given.get(name), "ndim", None) == len(shape):
            wanted += [((name, axis), size) for axis, size in enumerate(shape)]
    for (name, axis), size in wanted:
        if given[name].shape[axis] != size:
            given = with_length(given, [(name, axis)], size)
    return given

"""The arithmetic that exporters write on shapes, worked out in terms of tensors' dimensions.

An element of such a tensor is a number, or a `Size` where it depends on a dynamic dimension.

This does not reach into bodies, and cannot follow a size that depends on the data.
"""

import contextlib
import functools
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from workers.rewrites.editing import NotApplicable, Place, require

# Pads for a tensor of rank 8 are 16 numbers. A longer tensor is data.
LONGEST = 16


class Size:
    """`Shape` of a tensor's name and an axis, or Add, Sub, Mul or Div of two elements."""

    def __init__(self, op: str, first: Any, second: Any) -> None:
        self.op, self.first, self.second = op, first, second

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Size) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.op, self.first, self.second))


def never_negative(element: Any) -> bool:
    if not isinstance(element, Size):
        return bool(element >= 0)
    if element.op in ("Shape", "Sub"):
        return element.op == "Shape"
    return never_negative(element.first) and never_negative(element.second)


def computed(op: str, a: Any, b: Any) -> Any:
    if not isinstance(a, Size) and not isinstance(b, Size):
        if op == "Div":  # towards zero
            require(b)
            return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
        return {"Add": a + b, "Sub": a - b, "Mul": a * b}[op]
    neutral = int(op in ("Mul", "Div"))
    if b == neutral or (a == neutral and op in ("Add", "Mul")):
        return a if b == neutral else b
    if op == "Sub" and isinstance(a, Size) and a.op == "Add" and b in (a.first, a.second):
        return a.second if b == a.first else a.first
    return Size(op, a, b)


def are_equal(a: Any, b: Any) -> bool:
    """Exporters compare sizes with -1, which no size is. Most other comparisons cannot be decided."""
    sized = [each for each in (a, b) if isinstance(each, Size)]
    if a != b and sized:
        require(len(sized) == 1 and never_negative(sized[0]) and not never_negative(b if a in sized else a))
    return bool(a == b)


def dimensions_of(at: Place, x: str, known: dict[str, Any]) -> list[Any]:
    if x in known:
        return list(known[x].shape)
    return [Size("Shape", x, axis) if dim is None else dim for axis, dim in enumerate(at.shape(x))]


def outcome(at: Place, known: dict[str, Any]) -> Any:
    """The elements that the node gives. Raises NotApplicable unless it only computes with sizes."""
    op, product = at.node.op_type, functools.partial(computed, "Mul")
    if op in ("Shape", "Size"):
        dims = dimensions_of(at, at.input(0), known)
        return dims[at.get("start") : at.get("end")] if op == "Shape" else functools.reduce(product, dims, 1)
    require(at.node.input and all(name in known for name in at.node.input if name))
    x, *rest = given = [known[name] for name in at.node.input if name]
    if op == "Identity" or (op == "Cast" and at.get("to") == onnx.TensorProto.INT64):
        return np.frompyfunc(lambda each: each if isinstance(each, Size) else int(each), 1, 1)(x)
    if op in ("Add", "Sub", "Mul", "Div", "Equal"):
        return np.frompyfunc(are_equal if op == "Equal" else functools.partial(computed, op), 2, 1)(*given)
    if op == "Concat":
        return np.concatenate(given, at.get("axis"))
    if op == "ReduceProd" and x.ndim == 1 and not at.get("noop_with_empty_axes"):
        return np.full([1] * at.get("keepdims"), functools.reduce(product, x, 1), object)
    if op == "Transpose":
        return x.transpose(at.get("perm"))
    fixed = [x] if op in ("Where", "ConstantOfShape") else rest
    require(not any(isinstance(each, Size) for value in fixed for each in value.flat))
    numbers: list[Any] = [value.tolist() for value in fixed]
    if op == "Where":
        return np.where(x.astype(bool), *rest)
    if op == "Gather":
        return x.take(numbers[0], at.get("axis"))
    if op == "Reshape":
        require(0 not in numbers[0])
        return x.reshape(numbers[0])
    if op in ("Squeeze", "Unsqueeze"):
        axes = numbers[0] if numbers else at.get("axes")
        return np.expand_dims(x, axes) if op == "Unsqueeze" else x.squeeze(axes and tuple(axes))
    if op == "Slice":
        require(numbers and (at.input(3) or not at.input(4)))
        starts, ends, axes, steps = numbers + [None] * (4 - len(numbers))
        for start, end, axis, step in zip(starts, ends, axes or range(9), steps or [1] * 9, strict=False):
            x = x.take(range(x.shape[axis])[start:end:step], axis)
        return x
    require(op == "ConstantOfShape" and at.attributes() and np.prod(numbers[0]) <= LONGEST)
    filler = numpy_helper.to_array(at.get("value"))
    require(filler.dtype == np.int64)
    return np.full(numbers[0], filler.item(), object)


def known_sizes(at: Place) -> dict[str, Any]:
    """By name, the elements of the main graph's short integer tensors that follow from shapes alone."""
    known: dict[str, Any] = {}
    literals = [node.output[0] for node in at.model.graph.node if node.op_type == "Constant"]
    for name in [*(tensor.name for tensor in at.model.graph.initializer), *literals]:
        integers = at.types[name].tensor_type.elem_type == onnx.TensorProto.INT64
        if integers and at.is_static(name) and at.elements(name) <= LONGEST:
            known[name] = np.asarray(at.value(name)).astype(object)
    for node in at.model.graph.node:
        at.node = node
        with contextlib.suppress(NotApplicable):
            require(not at.node.domain)
            if (elements := np.array(outcome(at, known), object)).size <= LONGEST:
                known[at.node.output[0]] = elements
    return known


def as_scalar(at: Place, element: Any, made: dict[Any, str]) -> Any:
    """A number, or the name of a scalar. `made` holds those that earlier nodes were given."""
    if not isinstance(element, Size):
        return element
    if element not in made:
        if element.op == "Shape":
            made[element] = at.Gather(at.Shape(element.first), element.second)
        else:
            operands = [as_scalar(at, each, made) for each in (element.first, element.second)]
            made[element] = at.op(element.op, *operands)
    return made[element]


def as_vector(at: Place, elements: Any, made: dict[Any, str]) -> str:
    """In the one form that importers follow symbolically: scalars, unsqueezed and concatenated."""
    key = tuple(elements)
    if key not in made:
        if not any(isinstance(each, Size) for each in key):
            made[key] = at.constant(key, np.int64)
        elif len(key) == 1:
            made[key] = at.Unsqueeze(as_scalar(at, key[0], made), axes=[0])
        else:
            made[key] = at.Concat(*(as_vector(at, [each], made) for each in key), axis=0)
    return made[key]

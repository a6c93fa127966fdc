"""Small groups of nodes that several rules build. A size is a number if static, else a scalar's name."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper

from workers.rewrites.editing import Place, graphs, require

# A Slice end that reaches the last element, and still fits the 32-bit indices of GPU backends.
END = 2**31 - 1
# Beyond this many positions, steps or indices, a node for each makes a graph too slow to compile.
MOST_UNROLLED = 128


def again(at: Place, *given: str, without: Sequence[str] = (), **changes: Any) -> list[str]:
    """The node once more, with other leading inputs or other parameters."""
    inputs: list[Any] = [*given, *at.node.input[len(given) :]]
    schema = onnx.defs.get_schema(at.node.op_type, at.opsets[""])
    for index, formal in enumerate(schema.inputs[: len(inputs)]):
        inputs[index] = "" if formal.name in without else changes.pop(formal.name, inputs[index])
    parameters = at.attributes(*without) | changes
    results = at.op(at.node.op_type, *inputs, results=len(at.node.output), fold=False, **parameters)
    return [results] if isinstance(results, str) else list(results)


def clone(at: Place, inputs: Sequence[str]) -> list[str]:
    """A copy of the node on other inputs. Unlike `again`, it takes any domain and infers nothing."""
    outputs = [old and at.fresh(at.node.op_type) for old in at.node.output]
    node = helper.make_node(at.node.op_type, inputs, outputs, at.node.name, domain=at.node.domain)
    node.attribute.extend(at.node.attribute)
    at.added.append(node)
    for old, new in zip(at.node.output, outputs, strict=True):
        at.types[new].CopyFrom(at.types[old])
    return outputs


def allow_standard_ops(at: Place) -> None:
    """A model of `ai.onnx.ml` ops may import no other opset."""
    if "" not in at.opsets:
        at.opsets[""] = 11
        at.model.opset_import.append(helper.make_opsetid("", 11))


def oldest_ir_version(model: onnx.ModelProto) -> int:
    """The IR version that came with the model's opsets, and that has functions if the model does."""
    needed = helper.find_min_ir_version_for(list(model.opset_import), ignore_unknown=True)
    return max(needed, 8 if model.functions else 4)


def producer(at: Place, name: str) -> onnx.NodeProto:
    """The node that makes a tensor, or an empty one."""
    nodes = (node for graph in graphs(at.model.graph) for node in graph.node)
    return next((node for node in nodes if name in node.output), onnx.NodeProto())


def follows_from_shapes(at: Place, name: str) -> bool:
    """Whether a tensor depends only on constants and shapes, and so on the values of no input."""
    node = producer(at, name)
    if name in at.constants or node.op_type in ("Shape", "Size"):
        return True
    return bool(node.input) and all(follows_from_shapes(at, given) for given in node.input if given)


def is_float(at: Place, name: str) -> bool:
    return "float" in at.dtype(name).name


def rank(at: Place, x: str) -> int:
    return len(at.shape(x))


def size(at: Place, x: str, axis: int) -> Any:
    known = at.shape(x)[axis]
    return at.Gather(at.Shape(x), axis % rank(at, x)) if known is None else known


def sizes(at: Place, x: str) -> list[Any]:
    return [size(at, x, axis) for axis in range(rank(at, x))]


def static(at: Place, x: str, axis: int) -> int:
    require(at.shape(x)[axis] is not None)
    return int(at.shape(x)[axis])


def shape_tensor(at: Place, dims: Sequence[Any]) -> str:
    if not any(isinstance(dim, str) for dim in dims):
        return at.constant(dims, np.int64)
    return str(at.Concat(*(at.Unsqueeze(d, axes=[0]) if isinstance(d, str) else [d] for d in dims), axis=0))


def reshape(at: Place, x: str, dims: Sequence[Any]) -> str:
    if -1 not in dims and sum(isinstance(dim, str) for dim in dims) == 1:
        dims = [-1 if isinstance(dim, str) else dim for dim in dims]
    return str(at.Reshape(x, shape_tensor(at, dims), **({"allowzero": 1} if 0 in dims else {})))


def full(at: Place, dims: Sequence[Any], value: Any, dtype: Any) -> str:
    scalar = value if isinstance(value, str) else at.constant(value, dtype)
    return str(at.Expand(scalar, shape_tensor(at, dims)))


def arange(at: Place, count: Any) -> str:
    if isinstance(count, str) and count in at.constants:
        count = int(at.value(count))
    return str(at.Range(0, count, 1)) if isinstance(count, str) else at.constant(np.arange(count), np.int64)


def unsqueeze(at: Place, x: str, axes: Iterable[int]) -> str:
    listed = list(axes)
    return str(at.Unsqueeze(x, axes=listed)) if listed else x


def along(at: Place, vector: str, axis: int, dimensions: int) -> str:
    """A vector that broadcasts along one axis."""
    return unsqueeze(at, vector, (a for a in range(dimensions) if a != axis % dimensions))


def grid(at: Place, x: str, axis: int) -> str:
    """Each element's position on an axis, in a shape that broadcasts against `x`."""
    return along(at, arange(at, size(at, x, axis)), axis, rank(at, x))


def cut(at: Place, x: str, axis: int, start: int, end: int, step: int = 1) -> str:
    return str(
        at.Slice(x, starts=[start], ends=[end], axes=[axis], **({"steps": [step]} if step != 1 else {}))
    )


def swap(at: Place, x: str, first: int, second: int) -> str:
    order = list(range(rank(at, x)))
    order[first], order[second] = order[second], order[first]
    return x if order == sorted(order) else str(at.Transpose(x, perm=order))


def total(at: Place, terms: Iterable[Any], op: str = "Add") -> str:
    result: str = functools.reduce(lambda a, b: at.op(op, a, b), terms)
    return result


def join(at: Place, parts: Sequence[str], axis: int) -> str:
    return parts[0] if len(parts) == 1 else str(at.Concat(*parts, axis=axis))


def clamp(at: Place, x: str, low: Any, high: Any) -> str:
    """Clip for every type and opset. NaN stays NaN."""
    x = at.Where(at.Less(x, low), low, x)
    return str(at.Where(at.Greater(x, high), high, x))


def wrap(at: Place, indices: str, length: Any) -> str:
    """Indices that count from the end, made to count from the start."""
    length = at.cast(length, at.dtype(indices)) if isinstance(length, str) else length
    return str(at.Where(at.Less(indices, 0), at.Add(indices, length), indices))


def lowest(dtype: Any) -> Any:
    return np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf


def reduced_axes(at: Place) -> list[int]:
    """The axes that a Reduce node reduces, none of them negative."""
    dimensions = rank(at, at.input(0))
    axes = at.get("axes") or ([] if at.get("noop_with_empty_axes") else range(dimensions))
    return sorted(axis % dimensions for axis in axes)


def split_sizes(at: Place) -> list[int]:
    """The length of each output of a Split."""
    if given := at.get("split"):
        return list(given)
    length, parts = static(at, at.input(0), at.get("axis", 0)), len(at.node.output)
    each = -(-length // parts)
    return [max(0, min(each, length - each * part)) for part in range(parts)]


def pad_widths(at: Place) -> list[tuple[Any, Any]]:
    """What a Pad adds before and after each axis. Run-time widths are names of scalars."""
    dimensions = rank(at, at.input(0))
    if not at.input(1) or all(name in at.constants for name in (at.input(1), at.input(3)) if name):
        axes = [axis % dimensions for axis in at.get("axes") or range(dimensions)]
        pads = at.get("pads")
        widths = dict(zip(axes, zip(pads[: len(axes)], pads[len(axes) :], strict=True), strict=True))
        return [widths.get(axis, (0, 0)) for axis in range(dimensions)]
    pads = at.Reshape(at.input(1), [2, -1])
    if at.input(3):
        chosen = unsqueeze(at, wrap(at, at.cast(at.input(3), np.int64), dimensions), [1])
        placed = at.cast(at.Equal(chosen, arange(at, dimensions)), np.int64)
        pads = at.ReduceSum(at.Mul(unsqueeze(at, pads, [2]), placed), axes=[1], keepdims=0)
    before, after = at.Gather(pads, 0), at.Gather(pads, 1)
    return [(at.Gather(before, axis), at.Gather(after, axis)) for axis in range(dimensions)]


def pad_value(at: Place) -> str:
    if at.input(2):
        return reshape(at, at.input(2), []) if at.shape(at.input(2)) else at.input(2)
    return at.constant(at.get("value", 0), at.dtype(at.input(0)))


def pad(at: Place, x: str, widths: Sequence[tuple[int, int]], value: Any, concat: bool = False) -> str:
    """Constant padding, by Pad or by Concat, which optimizers do not merge into the next node."""
    if not any(map(any, widths)):
        return x
    if not concat:
        pads = [before for before, _ in widths] + [after for _, after in widths]
        filler = {"constant_value": value} if at.opsets[""] >= 11 else {"value": float(value)}
        return str(at.Pad(x, pads=pads, **filler))
    for axis, (before, after) in enumerate(widths):
        if min(before, after) < 0:
            x = cut(at, x, axis, max(-before, 0), after if after < 0 else END)
        dims = sizes(at, x)
        first, last = (
            [full(at, [*dims[:axis], width, *dims[axis + 1 :]], value, at.dtype(x))] if width > 0 else []
            for width in (before, after)
        )
        x = join(at, [*first, x, *last], axis)
    return x


def row_strides(at: Place, dims: Sequence[Any]) -> list[Any]:
    return list(itertools.accumulate(reversed(dims[1:]), at.Mul, initial=1))[::-1][: len(dims)]


def gather_into(at: Place, flat: str, dims: Sequence[Any], strides: Sequence[Any]) -> str:
    """A vector laid out in a shape that is known only at run time, without Reshape."""
    steps = [at.Mul(arange(at, dim), stride) for dim, stride in zip(dims, strides, strict=True)]
    positions = [along(at, step, axis, len(dims)) for axis, step in enumerate(steps)]
    return str(at.Gather(flat, total(at, positions) if dims else 0))


def element_coordinates(at: Place, x: str, indices: str, axis: int) -> list[str]:
    """The position in `x`, on each axis, that every index of GatherElements or ScatterElements means."""
    chosen = axis % rank(at, x)
    return [
        wrap(at, indices, size(at, x, a)) if a == chosen else grid(at, indices, a) for a in range(rank(at, x))
    ]


def flat_positions(at: Place, coordinates: Sequence[str], shape: Sequence[int]) -> str:
    strides = row_strides(at, shape[: len(coordinates)])
    return total(
        at, (at.Mul(position, stride) for position, stride in zip(coordinates, strides, strict=True))
    )


def times_matrix(at: Place, x: str, axis: int, matrix: Any) -> str:
    """Multiply one axis by a matrix, in two dimensions, which is all that some backends have."""
    moved = swap(at, x, axis, -1)
    product = at.MatMul(reshape(at, moved, [-1, len(matrix)]), matrix)
    return swap(at, reshape(at, product, [*sizes(at, moved)[:-1], matrix.shape[1]]), axis, -1)


def saturate(at: Place, x: str, dtype: Any) -> str:
    """Whole numbers as an integer type, clipped to its range."""
    require("int" in dtype.name)
    count = 2 ** int(dtype.name.rpartition("int")[2])
    low = 0 if dtype.name.startswith("u") else -count // 2
    return at.cast(clamp(at, x, low, low + count - 1), dtype)


def operand_type(at: Place) -> Any:
    """The type that a node computes in."""
    require(at.node.op_type not in ("Cast", "CastLike", "BitCast") and at.input(0))
    return at.dtype(at.input(int(at.node.op_type == "Where")))


def holds(wide: Any, narrow: Any) -> bool:
    """Whether one type has every value of another. numpy says so of float64 and int64, wrongly."""
    return bool(np.can_cast(narrow, wide) and (wide == narrow or wide.itemsize > narrow.itemsize))


def in_type(at: Place, old: Any, new: Any) -> list[str]:
    """The node with its operands cast to another type, and its results cast back."""
    formals = onnx.defs.get_schema(at.node.op_type, at.opsets[""]).inputs
    kinds = [formals[min(i, len(formals) - 1)].type_str for i in range(len(at.node.input))]
    kind = kinds[at.node.op_type == "Where"]
    inputs = [
        at.cast(x, new) if x and at.dtype(x) == old and (its == kind or is_float(at, x)) else x
        for x, its in zip(at.node.input, kinds, strict=True)
    ]
    return [y and at.cast(z, at.dtype(y)) for y, z in zip(at.node.output, again(at, *inputs), strict=True)]


def entries(at: Place, vector: str) -> list[str]:
    """The elements of a short vector, as scalars."""
    return [at.Gather(vector, index) for index in range(static(at, vector, 0))]


def named_axes(at: Place, axes: str, dimensions: int) -> list[str]:
    """For each axis, whether a run-time list names it: a scalar 1 or 0."""
    listed = entries(at, wrap(at, at.Reshape(at.cast(axes, np.int64), [-1]), dimensions))
    return [total(at, (at.cast(at.Equal(a, axis), np.int64) for a in listed)) for axis in range(dimensions)]


def without_named(at: Place, dims: Sequence[Any], named: Sequence[str], count: int) -> list[str]:
    """The `count` sizes whose axes are not named."""
    kept = [at.Sub(1, flag) for flag in named]
    places = list(itertools.accumulate(kept, at.Add))
    offers = [(at.Mul(keep, dim), place) for keep, dim, place in zip(kept, dims, places, strict=True)]
    return [
        total(at, (at.Mul(dim, at.cast(at.Equal(place, slot + 1), np.int64)) for dim, place in offers))
        for slot in range(count)
    ]

"""Makes up inputs that a model accepts: indices in range, masks, lengths and token ids."""

import functools
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper

from runners.errors import NotRun
from runners.formats import graphs
from runners.spec import Values
from workers.onnx.graph.view import View, free_inputs

# Sizes to try in turn for a dimension that the model leaves open: a short sequence, then what
# survives an image model's five halvings, a vision transformer's patches and an audio model's frames.
SIZES = (8, 64, 224, 1, 3, 4096)
# Then for a first dimension too, which is usually a batch and can be a length.
LEADING_SIZES = (8, 64, 224)
# Of one made-up input: a gigabyte of float32.
MAX_ELEMENTS = 1 << 28
# Ops that hand an index on unchanged.
CARRIERS = frozenset(
    {
        "Cast",
        "Concat",
        "Expand",
        "Flatten",
        "Identity",
        "Reshape",
        "Slice",
        "Squeeze",
        "Transpose",
        "Unsqueeze",
    }
)
INDEXED = frozenset({"Gather", "GatherElements", "ScatterElements"})
MASK = re.compile(r"mask", re.IGNORECASE)
LENGTH = re.compile(r"(^|[_.])(len|lens|lengths?)($|[_.])|seqlen", re.IGNORECASE)
BATCH = re.compile(r"batch", re.IGNORECASE)


def symbols(model: onnx.ModelProto, feeds: Values) -> dict[str, int]:
    """The size that the feeds give each named dimension."""
    return {
        dim.dim_param: size
        for each in model.graph.input
        for dim, size in zip(each.type.tensor_type.shape.dim, np.shape(feeds.get(each.name, 0)), strict=False)
        if dim.dim_param and isinstance(feeds.get(each.name), np.ndarray)
    }


def with_length(feeds: Values, axes: Iterable[tuple[str, int]], length: int) -> Values:
    """The feeds, cut or repeated along these axes of these inputs."""
    feeds = dict(feeds)
    for name, axis in axes:
        value = feeds[name]
        if not value.shape[axis]:
            value = np.ones([1 if a == axis else n for a, n in enumerate(value.shape)], value.dtype)
        feeds[name] = value.take(range(length), axis, mode="wrap")
    return feeds


def axes_named(model: onnx.ModelProto, feeds: Values, symbol: str) -> list[tuple[str, int]]:
    return [
        (each.name, axis)
        for each in model.graph.input
        for axis, dim in enumerate(each.type.tensor_type.shape.dim)
        if dim.dim_param == symbol and axis < getattr(feeds.get(each.name), "ndim", 0)
    ]


def is_fixed(dim: onnx.TensorShapeProto.Dimension) -> bool:
    return dim.HasField("dim_value") and dim.dim_value >= 0


def has_fixed_shape(tensor: onnx.TypeProto.Tensor) -> bool:
    return tensor.HasField("shape") and all(map(is_fixed, tensor.shape.dim))


def _shape(tensor: onnx.TypeProto.Tensor, size: int, leading: int, sizes: dict[str, int]) -> list[int]:
    if not tensor.HasField("shape"):
        return [leading, size]
    shape = []
    for axis, dim in enumerate(tensor.shape.dim):
        name = dim.dim_param
        first = axis == 0 and len(tensor.shape.dim) > 1
        if is_fixed(dim):
            shape.append(dim.dim_value)
        elif "+" in name and name not in sizes:  # "past_length + 1"
            terms = [term.strip() for term in name.split("+")]
            shape.append(sum(int(t) if t.isdecimal() else sizes.setdefault(t, size) for t in terms))
        else:
            default = 1 if BATCH.search(name) else leading if first else size
            shape.append(sizes.setdefault(name, default) if name else default)
    return shape


def _index_bound(view: View, name: str) -> int | None:
    """The size of the smallest table that this tensor indexes."""
    bounds, pending, seen = [], [name], {name}
    while pending:
        tensor = pending.pop()
        for node in (view.nodes[i] for i in view.readers.get(tensor, ())):
            if node.op_type in INDEXED and node.input[1:2] == [tensor]:
                table, declared = view.weights.get(node.input[0]), view.inputs.get(node.input[0])
                dims = [d.dim_value for d in declared.type.tensor_type.shape.dim] if declared else []
                dims = list(table.dims) if table else dims
                axis = graphs.attributes(node).get("axis", 0)
                bounds.append(max(dims[axis], 1) if -len(dims) <= axis < len(dims) else 1)
            elif node.op_type in CARRIERS and node.input[0] == tensor and node.output[0] not in seen:
                seen.add(node.output[0])
                pending.append(node.output[0])
    return min(bounds, default=None)


def make_inputs(
    model: onnx.ModelProto,
    seed: int = 0,
    size: int = SIZES[0],
    given: Values | None = None,
    sizes: Mapping[str, int] | None = None,
    shapes: Mapping[str, Any] | None = None,
    leading: int = 1,
) -> Values:
    """Every input in the graph's order, keeping those that are `given`.

    `sizes` fixes named dimensions and `shapes` whole inputs. Others get `size`, a first one `leading`,
    and one that is called a batch 1.
    """
    given, random, view = given or {}, np.random.default_rng(seed), functools.cache(lambda: View(model))
    known = {**symbols(model, given), **(sizes or {})}

    def tensor(name: str, kind: onnx.TypeProto.Tensor) -> np.ndarray[Any, Any]:
        stated = (shapes or {}).get(name)
        exact = stated is not None and all(isinstance(each, int) for each in stated)
        shape = list(stated or ()) if exact else _shape(kind, size, leading, known)
        if math.prod(shape) > MAX_ELEMENTS or not kind.elem_type:
            raise NotRun(f"no values can be made up for the input `{name}`")
        dtype = helper.tensor_dtype_to_np_dtype(kind.elem_type)
        if dtype.kind == "O":
            return np.asarray(random.choice(["one", "two", "Three", "four five"], shape), dtype=object)
        if MASK.search(name):
            return np.ones(shape, dtype)
        if dtype.kind == "b":
            return np.asarray(random.random(shape) < 0.5)
        if "int" not in dtype.name:
            # A few numbers are settings, such as a speed or a scale, and must be near 1.
            setting = len(shape) <= 1 and math.prod(shape) <= 4
            low, high = (0.7, 1.3) if setting else (0.05, 1) if seed % 2 else (-1, 1)
            return np.asarray(random.uniform(low, high, shape)).astype(dtype)
        if LENGTH.search(name):
            return np.full(shape, size, dtype)
        bound = _index_bound(view(), name)
        low, high = (0, bound) if bound else (0, 128) if dtype.name.endswith("int8") else (1, 3)
        return np.asarray(random.integers(low, high, shape)).astype(dtype)

    def value(name: str, kind: onnx.TypeProto) -> Any:
        if kind.HasField("sequence_type"):
            return [value(name, kind.sequence_type.elem_type) for _ in range(2)]
        if kind.HasField("optional_type"):
            return value(name, kind.optional_type.elem_type)
        if kind.HasField("map_type"):
            return {"one" if kind.map_type.key_type == onnx.TensorProto.STRING else 1: 1.0}
        return tensor(name, kind.tensor_type)

    made = {
        each.name: given[each.name] if each.name in given else value(each.name, each.type)
        for each in free_inputs(model.graph)
    }
    declared = {each.name for each in model.graph.input}
    return {**made, **{name: each for name, each in given.items() if name in declared}}


def misfits(model: onnx.ModelProto, feeds: Values) -> dict[str, str]:
    """By name, how feeds contradict their inputs' declared types."""
    found = {}
    for each in free_inputs(model.graph):
        fed, kind = feeds.get(each.name), each.type.tensor_type
        if not (isinstance(fed, np.ndarray) and kind.elem_type):
            continue
        dims, said = kind.shape.dim, f"the input `{each.name}` is declared as"
        if graphs.element_type(fed) != kind.elem_type:
            wanted = helper.tensor_dtype_to_np_dtype(kind.elem_type).name
            found[each.name] = f"{said} {wanted}, and was given {fed.dtype.name}"
        elif kind.HasField("shape") and (
            len(dims) != fed.ndim
            or any(is_fixed(d) and d.dim_value != s for d, s in zip(dims, fed.shape, strict=True))
        ):
            declared = ",".join(str(d.dim_value) if is_fixed(d) else "?" for d in dims)
            found[each.name] = f"{said} [{declared}], and was given {list(fed.shape)}"
    return found

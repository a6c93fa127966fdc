"""Smaller and plainer versions of a cut. The caller finds out whether they still make sense."""

import math
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from runners.formats import graphs
from runners.formats.graphs import Array
from runners.spec import Values
from workers.onnx.graph.cut import Cut
from workers.onnx.graph.inputs import is_fixed
from workers.onnx.graph.view import View, free_inputs

# Up to this many numbers in a row are a parameter, such as a shape, scales or pads, rather than data.
PARAMETER = 8
SMALL_SIZE = 5
# Written into repro.py as it stands, so that the script makes the very same values.
PATTERN = '''def values(shape, dtype, low=-50, span=101, step=0.04):
    """Varied numbers that are the same on every machine."""
    steps = np.arange(int(np.prod(shape))) * 37 % span + low
    return (steps * step).reshape(shape).astype(dtype)
'''
# Its arguments for numbers of either sign, positive ones, and small integers that serve as indices.
SIGNED, POSITIVE, INDICES = (), (1, 101, 0.02), (0, 4, 1)
_scope: dict[str, Any] = {"np": np}
exec(PATTERN, _scope)
pattern: Callable[..., Array] = _scope["values"]


def pattern_of(value: Array) -> tuple[float, ...] | None:
    """The arguments with which `pattern` gives this array, if any do."""
    if value.dtype.kind in "OUS":
        return None
    head = value.reshape(-1)[:PARAMETER]
    for arguments in (SIGNED, POSITIVE, INDICES):
        # The head goes first, since it is cheap and nearly always differs.
        if all(np.array_equal(part, pattern(part.shape, value.dtype, *arguments)) for part in (head, value)):
            return arguments
    return None


def _constants(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    yield from model.graph.initializer
    yield from (
        a.t for n in model.graph.node if n.op_type == "Constant" for a in n.attribute if a.name == "value"
    )


def _is_parameter(value: Array) -> bool:
    return value.size <= PARAMETER and value.ndim <= 1


def has_own_weights(model: onnx.ModelProto) -> bool:
    inner = (
        w for node in graphs.walk(model.graph.node) for body in graphs.bodies(node) for w in body.initializer
    )
    weights = map(numpy_helper.to_array, (*_constants(model), *inner))
    return any(weight.size > PARAMETER and pattern_of(weight) is None for weight in weights)


def _changed(cut: Cut, change: Callable[[Array], Array]) -> Cut:
    model = deepcopy(cut.model)
    for tensor in _constants(model):
        tensor.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(tensor)), tensor.name))
    feeds = {name: change(v) if isinstance(v, np.ndarray) else v for name, v in cut.feeds.items()}
    return Cut(model, feeds)


def with_plain_values(cut: Cut) -> Cut:
    """Data becomes a pattern. Parameters, NaN and infinity stay, since bugs depend on them."""

    def plain(value: Array) -> Array:
        if value.size <= PARAMETER or value.dtype.kind in "OUSb":
            return value
        if "float" not in value.dtype.name:
            return pattern(value.shape, value.dtype, *INDICES)
        finite = np.isfinite(value)
        made = pattern(value.shape, value.dtype, *(POSITIVE if (value[finite] >= 0).all() else SIGNED))
        return np.where(finite, made, value)

    return _changed(cut, plain)


def sizes(cut: Cut) -> list[int]:
    """The sizes of its dimensions that are worth shrinking, the largest first."""
    shapes = [
        *(tensor.dims for tensor in _constants(cut.model)),
        *(getattr(v, "shape", ()) for v in cut.feeds.values()),
    ]
    return sorted({size for shape in shapes for size in shape if size > SMALL_SIZE}, reverse=True)


def resized(cut: Cut, new: Mapping[int, int]) -> Cut:
    """Every dimension of one size gets another, in shapes that are given as values too."""

    def smaller(value: Array) -> Array:
        if _is_parameter(value) and value.dtype == np.int64:
            return np.array([new.get(v, v) for v in value.reshape(-1).tolist()], np.int64).reshape(
                value.shape
            )
        kept = np.array(value[tuple(slice(new.get(size)) for size in value.shape)])
        if value.dtype.kind == "f" and kept.size and np.isfinite(kept).all():
            special = np.unique(value[~np.isfinite(value)])[: kept.size]
            kept.reshape(-1)[: special.size] = special
        return kept

    changed = _changed(cut, smaller)
    graph = changed.model.graph
    for attribute in (a for node in graph.node for a in node.attribute if a.name in ("group", "hidden_size")):
        attribute.i = new.get(attribute.i, attribute.i)
    weights = {weight.name: tuple(weight.dims) for weight in graph.initializer}
    for each in graph.input:
        shape = weights.get(each.name) or getattr(changed.feeds.get(each.name), "shape", ())
        for dim, size in zip(each.type.tensor_type.shape.dim, shape, strict=False):
            if is_fixed(dim):
                dim.dim_value = size
    return changed


def empty(values: Values) -> set[str]:
    return {name for name, value in values.items() if not math.prod(getattr(value, "shape", ()))}


def retyped(cut: Cut, values: Values) -> Cut:
    """With outputs and inner tensors declared as the values are. Open dimensions stay open."""
    model = deepcopy(cut.model)
    untyped = [each for each in model.graph.input if not each.type.tensor_type.HasField("shape")]
    for each in (*model.graph.output, *model.graph.value_info, *untyped):
        value = values.get(each.name, cut.feeds.get(each.name))
        if isinstance(value, np.ndarray) and not each.type.HasField("optional_type"):
            dims, shape = each.type.tensor_type.shape.dim, list[Any](value.shape)
            if len(dims) == value.ndim:
                shape = [
                    size if is_fixed(dim) else dim.dim_param or None
                    for dim, size in zip(dims, shape, strict=True)
                ]
            each.type.CopyFrom(helper.make_tensor_type_proto(graphs.element_type(value), shape))
    return Cut(model, cut.feeds)


def with_declared_outputs(cut: Cut, whole: View) -> Cut:
    """Outputs that were inner tensors say no more about their shapes than the whole model did."""
    model, declared = deepcopy(cut.model), {each.name: each for each in whole.model.graph.value_info}
    for output in (each for each in model.graph.output if each.name not in whole.outputs):
        if output.name in declared:
            output.CopyFrom(declared[output.name])
        else:
            for dim in output.type.tensor_type.shape.dim:
                dim.Clear()
    return Cut(model, cut.feeds)


def bypasses(cut: Cut, name: str, values: Values) -> Iterator[Cut]:
    """Without the inner node that writes `name`: its readers take one of its inputs of the same shape."""
    view = View(cut.model)
    index, made = view.producer.get(name), values.get(name)
    if (
        index is None
        or view.writes[index] != [name]
        or name in view.outputs
        or not isinstance(made, np.ndarray)
    ):
        return
    if any(any(graphs.bodies(view.nodes[reader])) for reader in view.children(index)):
        return
    for source in view.reads[index]:
        value = values.get(source)
        inner = view.producer.get(source) in view.units
        if inner and isinstance(value, np.ndarray) and (value.shape, value.dtype) == (made.shape, made.dtype):
            model = deepcopy(cut.model)
            del model.graph.node[index]
            for node in model.graph.node:
                node.input[:] = [source if each == name else each for each in node.input]
            yield _without_dead_nodes(Cut(model, cut.feeds))


def _without_dead_nodes(cut: Cut) -> Cut:
    graph = cut.model.graph
    live = {output.name for output in graph.output}
    for index in reversed(range(len(graph.node))):
        if live.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            live.update(graphs.reads(graph.node[index]))
    for field in (graph.input, graph.initializer, graph.value_info):
        for index in reversed(range(len(field))):
            if field[index].name not in live:
                del field[index]
    return Cut(cut.model, {each.name: cut.feeds[each.name] for each in free_inputs(graph)})

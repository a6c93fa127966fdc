"""Nodes as a result shows them: with the types and shapes that they had in the failing run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper

from runners.formats import graphs
from workers.contracts.observation import Node, Tensor
from workers.onnx.graph.cut import Trace
from workers.onnx.graph.inputs import is_fixed

# So that the picture, and a node's line, fit a comment's width.
MOST_NEIGHBOURS = 6
MAX_ATTRIBUTE = 60


def _dtype(kind: int) -> str | None:
    if kind not in helper.get_all_tensor_dtypes():
        return None
    return "string" if kind == onnx.TensorProto.STRING else helper.tensor_dtype_to_np_dtype(kind).name


def _tensor(trace: Trace, name: str, role: str | None) -> Tensor:
    value, view = trace.values.get(name), trace.view
    shape: tuple[Any, ...] | None = None
    if isinstance(value, np.ndarray):
        dtype, shape = _dtype(graphs.element_type(value)), value.shape
    elif name in view.weights:
        dtype, shape = _dtype(view.weights[name].data_type), tuple(view.weights[name].dims)
    elif isinstance(value, list | dict):
        dtype = "sequence" if isinstance(value, list) else "map"
    else:
        kind = trace.types.get(name, onnx.TypeProto()).tensor_type
        dtype = _dtype(kind.elem_type)
        if kind.HasField("shape"):
            shape = tuple(dim.dim_value if is_fixed(dim) else None for dim in kind.shape.dim)
    constant = name in view.weights or view.producer.get(name) in view.literals
    return Tensor(name=name, dtype=dtype, shape=shape, role=role, constant=constant)


def _roles(node: onnx.NodeProto, model: onnx.ModelProto) -> list[str]:
    """The standard's names for the inputs, up to one that stands for any number of them."""
    try:
        formal = onnx.defs.get_schema(node.op_type, graphs.opset(model, node.domain), node.domain).inputs
    except (onnx.defs.SchemaError, TypeError):
        return []
    return [each.name for each in formal if each.option != onnx.defs.OpSchema.FormalParameterOption.Variadic]


def describe(trace: Trace, unit: int, inside: str | None = None) -> Node:
    node = trace.view.nodes[unit]
    roles = dict(enumerate(_roles(node, trace.view.model)))
    plain = {k: v for k, v in graphs.attributes(node).items() if isinstance(v, int | float | str | list)}
    return Node(
        name=node.name,
        op=node.op_type,
        inputs=tuple(_tensor(trace, name, roles.get(i)) for i, name in enumerate(node.input)),
        outputs=tuple(_tensor(trace, name, None) for name in node.output),
        attributes={
            k: f"{v:.6g}" if isinstance(v, float) else str(v)[:MAX_ATTRIBUTE] for k, v in plain.items()
        },
        inside=inside,
    )


def neighbours(trace: Trace, units: Sequence[int]) -> tuple[Node, ...]:
    view = trace.view
    sides = ([other for unit in units for other in side(unit)] for side in (view.parents, view.children))
    near = [list(dict.fromkeys(o for o in side if o not in units))[: MOST_NEIGHBOURS // 2] for side in sides]
    return tuple(describe(trace, unit) for unit in sorted({*near[0], *near[1]}))

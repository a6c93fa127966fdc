"""Small facts about ONNX protobufs that both sides of the sandbox need. No native ONNX code is called."""

from __future__ import annotations

from typing import Any, Iterable, Iterator

import numpy as np
import onnx
from onnx import helper

Array = np.ndarray[Any, Any]

RANDOM = frozenset(
    ["Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"]
)


def bodies(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        if attribute.type == onnx.AttributeProto.GRAPH:
            yield attribute.g
        elif attribute.type == onnx.AttributeProto.GRAPHS:
            yield from attribute.graphs


def walk(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, and those in their bodies at any depth."""
    for node in nodes:
        yield node
        for body in bodies(node):
            yield from walk(body.node)


def reads(node: onnx.NodeProto) -> list[str]:
    """The tensors that a node needs: its inputs, and the outer ones that its bodies use."""
    names = [name for name in node.input if name]
    for body in bodies(node):
        own = {each.name for each in body.input} | {each.name for each in body.initializer}
        own.update(name for inner in body.node for name in inner.output)
        used = [name for inner in body.node for name in reads(inner)] + [each.name for each in body.output]
        names += [name for name in used if name not in own]
    return list(dict.fromkeys(names))


def writes(node: onnx.NodeProto) -> list[str]:
    return [name for name in node.output if name]


def is_random(node: onnx.NodeProto) -> bool:
    # Dropout is random only when its third input, training_mode, is given.
    return any(n.op_type in RANDOM or (n.op_type == "Dropout" and any(n.input[2:])) for n in walk([node]))


def element_type(array: Any) -> int:
    return (
        onnx.TensorProto.STRING if array.dtype.kind in "OUS" else helper.np_dtype_to_tensor_dtype(array.dtype)
    )


def type_of(value: Any) -> onnx.TypeProto | None:
    """The exact type of a tensor, or of a sequence of them. None for what does not show its type."""
    if isinstance(value, np.ndarray):
        return helper.make_tensor_type_proto(element_type(value), value.shape)
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        return helper.make_sequence_type_proto(helper.make_tensor_type_proto(element_type(value[0]), None))
    return None


def like(model: onnx.ModelProto) -> onnx.ModelProto:
    """An empty model with the same opsets and functions."""
    return onnx.ModelProto(
        ir_version=model.ir_version,
        opset_import=model.opset_import,
        functions=model.functions,
        graph=onnx.GraphProto(name=model.graph.name or "graph"),
    )


def opset(model: onnx.ModelProto, domain: str = "") -> int:
    names = ("", "ai.onnx") if domain in ("", "ai.onnx") else (domain,)
    return max((entry.version for entry in model.opset_import if entry.domain in names), default=1)


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    values = {
        each.name: helper.get_attribute_value(each) for each in node.attribute if not each.ref_attr_name
    }
    return {k: v.decode(errors="replace") if isinstance(v, bytes) else v for k, v in values.items()}

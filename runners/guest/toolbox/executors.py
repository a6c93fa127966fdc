"""Run a whole graph on one executor, whatever shape inference makes of it."""

from __future__ import annotations

import onnx
from onnxruntime import InferenceSession

from runners.formats import graphs
from runners.guest.toolbox.witnesses import Pieces, on_onnxruntime, on_reference
from runners.spec import Values


def onnxruntime(model: str, feeds: Values) -> Values:
    """Every tensor. No shape is declared, so only the kernels can refuse one."""
    pieces = Pieces(model)
    nodes = pieces.model.graph.node
    piece = pieces.cut(nodes, feeds, [name for node in nodes for name in graphs.writes(node)])
    for port in piece.model.graph.input:
        if port.type.HasField("tensor_type"):
            port.type.tensor_type.ClearField("shape")
    return on_onnxruntime(piece)


def reference(model: str, feeds: Values) -> Values:
    """Every tensor, node by node, since that is how the reference's known mistakes are avoided."""
    pieces, values = Pieces(model), dict(feeds)
    for node in pieces.model.graph.node:
        values.update(on_reference(pieces.cut([node], values, graphs.writes(node))))
    return {name: value for name, value in values.items() if name not in feeds}


def has_op(op: str, opset: int) -> bool:
    try:
        return not onnx.defs.get_schema(op, opset).deprecated
    except onnx.defs.SchemaError:
        return False


def load(model: str) -> None:
    """Raises what a reporter's session would."""
    InferenceSession(model, providers=["CPUExecutionProvider"])

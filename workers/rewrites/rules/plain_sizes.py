"""For importers that follow dynamic sizes only through Shape, Gather, scalar arithmetic and Concat.

Exporters write much else, such as a Where that looks for -1 before each Expand. A size that an op computes
with, as with any other tensor, gets a Cast that makes it one. Not inside the bodies of If, Loop and Scan.
"""

from typing import Any

import onnx

from workers.rewrites.editing import Place, require, tidy
from workers.rewrites.sizes import Size, as_scalar, as_vector, known_sizes

FAMILY = "sizes"
ONLY = "dynamic"
# The inputs from this one on are sizes or positions.
SHAPED_BY = {"ConstantOfShape": 0, "Range": 0, "Expand": 1, "Reshape": 1, "Slice": 1, "Split": 1, "Tile": 1}


def is_plain(node: onnx.NodeProto, known: dict[str, Any], plain: set[str]) -> bool:
    if node.op_type in ("Shape", "Constant"):
        return True
    result, op = known[node.output[0]], node.op_type
    if not plain.issuperset(filter(None, node.input)) or result.ndim > 1:
        return False
    if op in ("Gather", "Add", "Sub", "Mul", "Div", "Cast"):
        return bool(result.ndim == 0)
    same_rank = known[node.input[0]].ndim == result.ndim
    return op in ("Concat", "Slice", "Squeeze", "Unsqueeze", "Identity") or (op == "Reshape" and same_rank)


def plain_sizes(model: onnx.ModelProto) -> None:
    """Simplify the arithmetic on shapes."""
    at, made, graph = Place(model), dict[object, str](), model.graph
    known, plain, nodes = known_sizes(at), {tensor.name for tensor in graph.initializer}, []
    tensors, changed = set[str](), False  # sizes that are ordinary tensors already
    for at.node in graph.node:
        node, at.added = at.node, []
        if node.output[0] in known:
            if is_plain(node, known, plain):
                plain.add(node.output[0])
            elif node.op_type in ("Cast", "Gather") and all(x in plain or x in tensors for x in node.input):
                tensors.add(node.output[0])
        for index, name in enumerate(() if node.output[0] in known else node.input):
            if name not in known or known[name].ndim > 1 or at.dtype(name) != "int64":
                continue
            elements, shaping = known[name], index >= SHAPED_BY.get(node.op_type, len(node.input))
            dynamic = any(isinstance(each, Size) for each in elements.flat)
            if not dynamic and name not in at.constants:
                node.input[index] = at.constant(elements, "int64")
            elif shaping and name not in plain:
                new = as_vector(at, elements, made) if elements.ndim else as_scalar(at, elements.item(), made)
                node.input[index] = new if isinstance(new, str) else at.constant(new, "int64")
            elif dynamic and not shaping and name not in tensors:
                new = at.Cast(as_vector(at, elements.ravel(), made), to=onnx.TensorProto.INT64)
                node.input[index] = new if elements.ndim else at.Gather(new, 0)
            changed |= node.input[index] != name
        nodes += [*at.added, node]
    require(changed)
    ordered = onnx.GraphProto(node=nodes).node
    del graph.node[:]
    graph.node.extend(ordered)
    tidy(model)

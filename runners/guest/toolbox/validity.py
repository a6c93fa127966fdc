"""What the standard asks of a model and of a node's actual inputs."""

from __future__ import annotations

import contextlib
import math
import re
from copy import deepcopy
from pathlib import Path
from typing import Any, Callable

import numpy as np
import onnx

from runners.formats import graphs
from runners.guest.toolbox.witnesses import Piece, inputs_of, typed


def _outside(indices: Any, size: int, axis: int) -> str | None:
    wrong = indices[(indices < -size) | (indices >= size)]
    if not wrong.size:
        return None
    return (
        f"index {wrong.flat[0]} is out of range: axis {axis} has size {size}, "
        f"so indices must be in [{-size}, {size - 1}]"
    )


def _along_axis(given: dict[str, Any], data: Any, indices: Any, *_: Any) -> str | None:
    return _outside(indices, data.shape[given.get("axis", 0)], given.get("axis", 0))


def _by_tuples(given: dict[str, Any], data: Any, indices: Any, *_: Any) -> str | None:
    first = given.get("batch_dims", 0)
    problems = (_outside(indices[..., i], data.shape[first + i], first + i) for i in range(indices.shape[-1]))
    return next(filter(None, problems), None)


def _reshape(given: dict[str, Any], data: Any, shape: Any) -> str | None:
    sizes = [
        data.shape[i] if s == 0 and not given.get("allowzero") else s for i, s in enumerate(shape.tolist())
    ]
    known = math.prod(size for size in sizes if size != -1)
    if (known and data.size % known == 0) if -1 in sizes else known == data.size:
        return None
    return f"the new shape {shape.tolist()} must hold exactly the {data.size} elements of {list(data.shape)}"


def _divide(_: dict[str, Any], dividend: Any, divisor: Any) -> str | None:
    zero = divisor.dtype.kind in "iu" and not np.all(divisor)
    return "an integer divisor must not be 0: the result is undefined" if zero else None


# What shape inference cannot see, because it depends on values.
RULES: dict[str, Callable[..., str | None]] = {
    "Gather": _along_axis,
    "GatherElements": _along_axis,
    "ScatterElements": _along_axis,
    "Scatter": _along_axis,
    "GatherND": _by_tuples,
    "ScatterND": _by_tuples,
    "Reshape": _reshape,
    "Div": _divide,
    "Mod": _divide,
}


def _tidy(error: Exception) -> str:
    text = re.sub(r"\[\w+Error\] |Inference error\(s\): ", "", str(error))
    return " ".join(text.split())[:600]


def violation(piece: Piece) -> str | None:
    """How one node breaks the standard on these inputs, or None if it is not known to."""
    node = piece.model.graph.node[0]
    if not onnx.defs.has(node.op_type, node.domain):
        return None
    try:
        values = inputs_of(piece)
        if node.op_type in RULES:
            problem = RULES[node.op_type](graphs.attributes(node), *(values[name] for name in node.input))
            if problem:
                return problem
    except (LookupError, TypeError, AttributeError):
        pass  # Its inputs are malformed in a way that the checks below describe better.
    context = onnx.checker.C.CheckerContext()
    context.ir_version = piece.model.ir_version
    context.opset_imports = {entry.domain: entry.version for entry in piece.model.opset_import}
    try:
        if not any(graphs.bodies(node)):
            onnx.checker.check_node(node, context)
            typed(piece, strict=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return re.sub(r"^\(op_type:.*?\): ", "", _tidy(error))
    return None


def _declared(model: onnx.ModelProto) -> onnx.ModelProto | None:
    """A copy with a type and a shape on the inputs and outputs that lack them. None if all have them.

    The checker demands both, but backends do without, so their absence explains no failure.
    """

    def lacking(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
        return [
            port
            for port in (*graph.input, *graph.output)
            if port.type.WhichOneof("value") in (None, "tensor_type")
            and not port.type.tensor_type.HasField("shape")
        ]

    if not lacking(model.graph):
        return None
    copy = deepcopy(model)
    for port in lacking(copy.graph):
        tensor = port.type.tensor_type
        tensor.elem_type = tensor.elem_type or onnx.TensorProto.FLOAT
        tensor.shape.SetInParent()
    return copy


def check(model: str) -> str | None:
    """The checker's complaint about a whole model, with strict shape inference."""
    inside = onnx.load(model, load_external_data=False)
    try:
        # The checker looks for a copy's external data in the working folder.
        with contextlib.chdir(Path(model).parent):
            onnx.checker.check_model(_declared(inside) or Path(model).name)
        onnx.shape_inference.infer_shapes(inside, check_type=True, strict_mode=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        # That inference cannot read external data says nothing about the model.
        return None if "external" in str(error) and "Cannot parse" in str(error) else _tidy(error)
    return None

"""Name the op that coremltools was working on, from the frames of its traceback."""

from __future__ import annotations

import contextlib
from types import FrameType
from typing import Any

from runners.guest.capture import torch_nodes
from runners.guest.capture.failures import innermost_first

_DTYPES = {"fp16": "float16", "fp32": "float32", "fp64": "float64"}


def failing_op(error: BaseException) -> dict[str, Any] | None:
    frames = innermost_first(error)
    for frame in frames:
        # An exported program's nodes are checked before any is converted.
        if frame.f_code.co_name == "from_exir_node" and "node" in frame.f_locals:
            return torch_nodes.describe(frame.f_locals["node"])
    unfinished = _short_of_an_output(frames)
    if unfinished:
        return unfinished
    # The torch op is the one that the reporter wrote, so it comes before the MIL op made from it.
    for frame in frames:
        # Before coremltools 7.2, the loop over the nodes converted each itself.
        if frame.f_code.co_name in ("convert_single_node", "convert_nodes") and "node" in frame.f_locals:
            return _torch_op(frame.f_locals["node"], frame.f_locals["context"])
    for frame in frames:
        values = frame.f_locals
        if frame.f_code.co_name == "_add_op" and "op_cls" in values:
            given = values["kwargs"]
            inputs = {role: given[role] for role in values["op_cls"].input_spec.input_types if role in given}
            return _mil_op(given.get("name", ""), values["op_cls"].__name__, inputs, ())
    for frame in frames[:2]:
        # Further out, a variable of this name may be left over from a loop that has ended.
        op = frame.f_locals.get("op")
        if hasattr(op, "op_type") and hasattr(op, "enclosing_block"):
            return _mil_op(op.name, op.op_type, op.inputs, op.outputs or ())  # type: ignore[union-attr]
    return None


def _short_of_an_output(frames: list[FrameType]) -> dict[str, Any] | None:
    """A value that is looked up in vain is the fault of the op that should have made it."""
    lookup = frames[0].f_locals if frames and frames[0].f_code.co_name == "__getitem__" else {}
    if "torch_name" not in lookup:
        return None
    for frame in frames:
        graph = frame.f_locals.get("graph") or getattr(frame.f_locals.get("self"), "graph", None)
        for node in getattr(graph, "nodes", ()):
            if lookup["torch_name"] in node.outputs:
                return _torch_op(node, lookup["self"])
    return None


def _torch_op(node: Any, context: Any) -> dict[str, Any]:
    inputs = []
    for name in node.inputs:
        with contextlib.suppress(ValueError, TypeError, KeyError):
            inputs += _tensors(context[name], None)
    # TorchScript numbers the values that have no name, and the reporter has never seen those numbers.
    name = str(node.kind if str(node.name).isdigit() else node.name)
    return {"name": name, "op": str(node.kind), "inputs": inputs}


def _mil_op(name: str, op: str, inputs: dict[str, Any], outputs: Any) -> dict[str, Any]:
    # The tensor that an op works on comes first, whatever order it was given in.
    roles = sorted(inputs, key=lambda role: role not in ("x", "values", "data"))
    return {
        "name": str(name),
        "op": str(op),
        "inputs": [tensor for role in roles for tensor in _tensors(inputs[role], role)],
        "outputs": _tensors(list(outputs), None),
    }


def _tensors(value: Any, role: str | None) -> list[dict[str, Any]]:
    from coremltools.converters.mil.mil import types

    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in _tensors(item, role)]
    if type(value).__name__ not in ("Var", "ComplexVar"):
        return []
    dtype = types.builtin_to_string(value.dtype)
    if dtype in ("str", "string"):
        return []
    shape = [int(size) if str(size).isdigit() else str(size) for size in value.shape]
    constant = value.op is not None and value.op.op_type == "const"
    return [
        {
            "name": value.name,
            "dtype": _DTYPES.get(dtype, dtype),
            "shape": shape,
            "role": role,
            "constant": constant,
        }
    ]

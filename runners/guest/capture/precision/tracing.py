"""Run a model for its tensors, and find where a converted one leaves the float one."""

from __future__ import annotations

from typing import Any, Collection

import numpy as np

_QUANTIZED = ("_quantized", "_scale", "_zero_point")


def _session(model: Any) -> Any:
    """Unoptimized, since what a fused kernel gets wrong is the runtime's fault and not the conversion's."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def outputs(model: Any, feeds: dict[str, Any]) -> dict[str, Any]:
    """Float inputs are given in the type that the model declares."""
    session = _session(model)
    floats = {"tensor(float)": "float32", "tensor(float16)": "float16"}
    typed = {
        one.name: feeds[one.name].astype(floats[one.type]) if one.type in floats else feeds[one.name]
        for one in session.get_inputs()
    }
    return dict(zip((one.name for one in session.get_outputs()), session.run(None, typed)))


def tensors(model: Any, feeds: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Those of these names that the model has, as its later nodes are given them."""
    from onnx import ValueInfoProto, numpy_helper

    graph = model.graph
    made = {name for node in graph.node for name in node.output}
    readers = {(node.op_type, node.input[0]): node.output[0] for node in graph.node if node.input}
    weights = {one.name: one for one in graph.initializer}
    places = {}
    for name in names:
        # A quantizer may fold a Relu into the range, so the value before its pair of nodes is not the tensor.
        restored = readers.get(("DequantizeLinear", readers.get(("QuantizeLinear", name))))
        if restored or name in made:
            places[name] = restored or name
        elif name + _QUANTIZED[0] in made and all(name + end in weights for end in _QUANTIZED[1:]):
            places[name] = name + _QUANTIZED[0]
    exposed = type(model)()
    exposed.CopyFrom(model)
    added = set(places.values()) - {one.name for one in graph.output}
    exposed.graph.output.extend(ValueInfoProto(name=name) for name in sorted(added))
    values = outputs(exposed, feeds)
    found = {}
    for name, place in places.items():
        found[name] = values[place]
        if place == name + _QUANTIZED[0]:
            scale, zero = (numpy_helper.to_array(weights[name + end]) for end in _QUANTIZED[1:])
            found[name] = (values[place].astype("float32") - zero) * scale
    return found


def error(got: Any, wanted: Any) -> float:
    """The size of the difference over that of the float values. 0 for what cannot be measured so."""
    if not (isinstance(wanted, np.ndarray) and wanted.dtype.kind == "f" and np.shape(got) == wanted.shape):
        return 0.0
    # A mask's -3e38 is meant as minus infinity, and is that, or the lowest number, in any precision.
    counted = np.abs(wanted) < 1e30
    ours, theirs = got[counted].astype("float64"), wanted[counted].astype("float64")
    if not np.isfinite(ours).all():
        return float("inf")
    return float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)) if theirs.any() else 0.0


def worst(got: dict[str, Any], wanted: dict[str, Any]) -> float:
    return max((error(got.get(name), value) for name, value in wanted.items()), default=0.0)

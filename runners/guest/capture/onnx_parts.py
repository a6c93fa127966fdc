"""Make a model of the graph, or of the nodes, that a script builds and leaves at that."""

from __future__ import annotations

from typing import Any

import numpy as np

from runners.guest.capture import journal
from runners.guest.capture.hooks import when_imported, wrap

# More nodes than this without a graph are not one model.
_MOST_NODES = 16
_made: dict[str, list[Any]] = {"make_graph": [], "make_node": []}


def assembled(variables: dict[str, Any]) -> Any:
    """None unless the script's variables say what each input is."""
    from onnx import helper

    graphs, nodes = _made["make_graph"], _made["make_node"]
    graph = graphs[-1] if graphs else _graph_of(nodes, variables) if 0 < len(nodes) <= _MOST_NODES else None
    if graph is None:
        return None
    model = helper.make_model(graph)
    for domain in sorted({node.domain for node in graph.node} - {""}):
        model.opset_import.add(domain=domain, version=1)
    part, opset = "graph" if graphs else "nodes", model.opset_import[0].version
    journal.deviate(
        "completed", f"The script makes no model of its {part}, so one was made at opset {opset}."
    )
    return model if graphs else _with_output_types(model)


def _graph_of(nodes: list[Any], variables: dict[str, Any]) -> Any:
    import onnx.numpy_helper

    listed = [item for value in variables.values() if type(value) is list for item in value[:_MOST_NODES]]
    parts = [*variables.values(), *listed]
    declared = {one.name: one for one in parts if isinstance(one, onnx.ValueInfoProto)}
    constants = {one.name: one for one in parts if isinstance(one, onnx.TensorProto)}
    made = [name for node in nodes for name in node.output if name]
    used = list(dict.fromkeys(name for node in nodes for name in node.input if name))
    inputs = []
    for name in used:
        if name in made or name in constants:
            continue
        if name not in declared and isinstance(variables.get(name), np.ndarray):
            tensor = onnx.numpy_helper.from_array(variables[name])
            declared[name] = onnx.helper.make_tensor_value_info(name, tensor.data_type, list(tensor.dims))
        if name not in declared:
            return None
        inputs.append(declared[name])
    outputs = [declared.get(name, onnx.ValueInfoProto(name=name)) for name in made if name not in used]
    weights = [constants[name] for name in used if name in constants]
    return onnx.helper.make_graph(nodes, "nodes", inputs, outputs, weights)


def _with_output_types(model: Any) -> Any:
    from onnx import shape_inference

    try:
        return shape_inference.infer_shapes(model)
    except Exception:  # The backend then says what is wrong with the nodes.
        return model


def _noting(name: str) -> Any:
    def make(original: Any, *args: Any, **kwargs: Any) -> Any:
        _made[name][:] = [*_made[name][-_MOST_NODES:], original(*args, **kwargs)]
        return _made[name][-1]

    return make


@when_imported("onnx.helper")
def _watch_helper(helper: Any) -> None:
    for name in _made:
        wrap(helper, name, _noting(name))

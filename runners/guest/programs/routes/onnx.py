"""`torch.onnx.export`, by either exporter. onnxruntime runs the graph, and so does the reference."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, replace
from typing import Any

from runners.guest.programs.routes.route import Capture, Dynamic, Route, Steps, dynamic_shapes

# The newest that the TorchScript exporter writes.
_LAST_TRACED_OPSET = 20
_RUNTIME = [
    "options = onnxruntime.SessionOptions()",
    "options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL",
    "session = onnxruntime.InferenceSession(file, options)",
    "used = [port.name for port in session.get_inputs()]",
]
_REFERENCE = [
    "import onnx.reference",
    "session = onnx.reference.ReferenceEvaluator(onnx.load(file))",
    "used = session.input_names",
]


def declared_axes(graph_inputs: Any, order: list[str]) -> Dynamic:
    """`order` names the graph's input for each tensor of the example, used or not."""
    shapes = {port.name: port.type.tensor_type.shape.dim for port in graph_inputs}
    return [[at for at, size in enumerate(shapes.get(name, ())) if size.dim_param] for name in order]


def _port_names(graph: Any, count: int, chosen: list[str]) -> list[str]:
    """An exporter drops the inputs that are not used, and then only the reporter's names tell which."""
    constants = {tensor.name for tensor in graph.initializer}
    names = [port.name for port in graph.input if port.name not in constants]
    return names if len(names) == count else chosen


@dataclass(frozen=True)
class Onnx(Route):
    by_reference: bool = False

    stages = ("export", "check")
    imports = "import onnx\n"
    values_from = "onnxruntime"

    def _arguments(self, dynamic: Dynamic) -> str:
        words = "input_names=names"
        if self.traced and any(dynamic):
            words += f", dynamic_axes=dict(zip(names, {dynamic}))"
        words += "" if self.traced else dynamic_shapes(dynamic)
        plain = {name: self.given[name] for name in ("opset_version", "dynamo") if name in self.given}
        return words + "".join(f", {name}={value!r}" for name, value in plain.items())

    def steps(self, dynamic: Dynamic | None, values: bool) -> Steps:
        if dynamic is None:
            export = [
                "torch.onnx.export(net, example, file, **({'kwargs': keywords} if keywords else {}), **given)"
            ]
            graph = "onnx.load(file, load_external_data=False).graph"
            export += [f"names = port_names({graph}, ports, given.get('input_names') or [])"]
        else:
            export = [f"names = {[f'x{at}' for at in range(len(dynamic))]}"]
            export += [f"torch.onnx.export(net, example, file, {self._arguments(dynamic)})"]
        steps = {
            "export": ["file = 'model.onnx'", *export],
            "check": ["onnx.checker.check_model(file, full_check=True)"],
        }
        if not values:
            return steps
        feeds = "{name: x.numpy() for name, x in zip(names, inputs) if name in used}"
        load = _REFERENCE if self.by_reference else ["import onnxruntime", *_RUNTIME]
        return {**steps, "load": load, "run": [f"outputs = session.run(None, {feeds})"]}

    def scope(self) -> dict[str, Any]:
        return {"given": self.given, "port_names": _port_names}

    def others(self) -> dict[str, Route]:
        import torch

        found: dict[str, Route] = {}
        opset = self.given.get("opset_version")
        if self.traced and (opset or 0) < _LAST_TRACED_OPSET:
            given = {**self.given, "opset_version": _LAST_TRACED_OPSET}
            found[f"export with `opset_version={_LAST_TRACED_OPSET}`"] = replace(self, given=given)
        has_both = "dynamo" in inspect.signature(torch.onnx.export).parameters
        if has_both and not self.given.get("dynamic_shapes"):
            given = {name: value for name, value in self.given.items() if name != "opset_version"}
            other = Capture("export" if self.traced else "trace")
            told = f"export with `dynamo={self.traced}`" + (" and its default opset" if opset else "")
            found[told] = replace(self, capture=other, given={**given, "dynamo": self.traced})
        return found

    def second_opinion(self) -> Route | None:
        return replace(self, by_reference=True)

    def runtime(self) -> str | None:
        import onnxruntime

        return f"onnxruntime@{onnxruntime.__version__}"

    def became(self, scope: dict[str, Any]) -> list[str]:
        nodes = scope["onnx"].load(scope["file"], load_external_data=False).graph.node
        return [node.op_type for node in nodes if node.op_type != "Constant"]

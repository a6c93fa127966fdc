"""Convert an estimator as the script did, and give a graph the table that the estimator is given."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Call:
    """The script's call of skl2onnx."""

    estimator: Any
    keywords: dict[str, Any]
    types: tuple[str, ...] = ("float32",)  # of its graph's inputs
    named: dict[int, dict[str, Any]] = field(default_factory=dict)  # options given by a step's name, by id

    @property
    def options(self) -> dict[Any, Any]:
        return dict(self.keywords.get("options") or {})

    def options_of(self, step: Any) -> dict[str, Any]:
        given = self.options
        return {**given.get(type(step), {}), **given.get(id(step), {}), **self.named.get(id(step), {})}

    def sets(self, option: str) -> bool:
        """For any step."""
        nested = [
            pair for value in self.options.values() if isinstance(value, dict) for pair in value.items()
        ]
        return any(str(name).endswith(option) and value for name, value in [*self.options.items(), *nested])


def is_frame(table: Any) -> bool:
    return hasattr(table, "iloc") and hasattr(table, "columns")


def dense(table: Any) -> Any:
    return table.toarray() if hasattr(table, "toarray") else np.asarray(table)


def _is_text(array: Any) -> bool:
    return array.dtype.kind in "OUS" and any(isinstance(item, str) for item in array.flat)


def element_type(port: Any) -> str:
    import onnx

    name = onnx.TensorProto.DataType.Name(port.type.tensor_type.elem_type).lower()
    return str({"float": "float32", "double": "float64", "string": "object"}.get(name, name))


def _dims(port: Any) -> list[int]:
    return [dim.dim_value for dim in port.type.tensor_type.shape.dim]


def feeds_for(proto: Any, table: Any) -> dict[str, Any]:
    """Raises ValueError if the graph could only be given other values than the table's, rounding apart."""
    ports = list(proto.graph.input)
    if len(ports) == 1 and not (is_frame(table) and ports[0].name in table.columns):
        columns = [dense(table)]
    elif is_frame(table):
        names = {re.sub(r"\W+", "_", str(name)): name for name in table.columns}
        columns = [dense(table[names[re.sub(r"\W+", "_", port.name)]]) for port in ports]
    else:
        columns = np.split(dense(table), np.cumsum([_dims(port)[1] for port in ports[:-1]]), axis=1)
    feeds = {}
    for port, column in zip(ports, columns):
        kind, dims = element_type(port), _dims(port)
        fed = column.astype(str).astype(object) if kind == "object" else column.astype(kind)
        if not kind.startswith("float") and not (fed == column).all():
            raise ValueError("the graph's input has another type")
        fed = fed.reshape(-1, 1) if (fed.ndim, len(dims)) == (1, 2) else fed
        if dims and (
            fed.ndim != len(dims) or any(dim not in (0, size) for dim, size in zip(dims, fed.shape))
        ):
            raise ValueError("the graph's input has another shape")
        feeds[port.name] = fed
    return feeds


def _declared(array: Any, types: tuple[str, ...]) -> Any:
    from skl2onnx.common import data_types

    shape = [None, *(array.shape[1:] or [1])]
    if _is_text(array):
        return data_types.StringTensorType(shape)
    if array.dtype.kind in "iu" and "int64" in types:
        return data_types.Int64TensorType(shape)
    return (data_types.DoubleTensorType if "float64" in types else data_types.FloatTensorType)(shape)


def by_columns(step: Any, table: Any) -> bool:
    """Whether the step may pick columns by their names, each of which is then an input."""
    holds_steps = hasattr(step, "steps") or hasattr(step, "transformers") or hasattr(step, "transformer_list")
    return is_frame(table) and (holds_steps or len({_is_text(dense(table[c])) for c in table.columns}) > 1)


def alone(call: Call, step: Any, table: Any) -> Any:
    """One step's graph, with the script's opset, options and converters."""
    from skl2onnx import convert_sklearn

    if by_columns(step, table):
        types = [(str(name), _declared(dense(table[name]), call.types)) for name in table.columns]
    else:
        types = [("X", _declared(dense(table), call.types))]
    kept = {
        k: v for k, v in call.keywords.items() if k.startswith(("custom_", "target_opset", "white", "black"))
    }
    options = {**{k: v for k, v in call.options.items() if not isinstance(k, str)}, **call.named}
    return convert_sklearn(step, initial_types=types, options=options or None, **kept)


def with_tensors(proto: Any) -> Any:
    """A copy whose probabilities are a tensor, as every executor can give them."""
    from onnx import TensorProto, helper

    copy = type(proto)()
    copy.CopyFrom(proto)
    for node in [node for node in copy.graph.node if node.op_type == "ZipMap"]:
        for port in [port for port in copy.graph.output if port.name == node.output[0]]:
            port.CopyFrom(helper.make_tensor_value_info(node.input[0], TensorProto.FLOAT, [None, None]))
            copy.graph.node.remove(node)
    return copy


class Refused(Exception):
    """onnxruntime does not run the graph."""


def run(proto: Any, feeds: dict[str, Any]) -> list[Any]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(proto.SerializeToString(), options, ["CPUExecutionProvider"])
        return list(session.run(None, feeds))
    except Exception as error:
        raise Refused(str(error)) from None

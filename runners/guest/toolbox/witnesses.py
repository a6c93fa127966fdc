"""Independent ways to compute a piece of a graph. Each raises where it has no opinion."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from runners.adapters import ort_values
from runners.formats import graphs
from runners.guest.toolbox import standard
from runners.spec import Values

# The newest that the toolbox's onnxruntime loads.
NEWEST_IR = 13
# Shapes, axes and scales are this small. Shape inference needs them as constants.
PARAMETER_SIZE = 64


@dataclass(frozen=True)
class Piece:
    """Some nodes as a model of their own, with the values that they read."""

    model: onnx.ModelProto
    feeds: Values
    folder: Path  # of its external data


class Pieces:
    """Cuts pieces from one model."""

    def __init__(self, path: str) -> None:
        self.model = onnx.load(path, load_external_data=False)
        self.folder = Path(path).parent
        graph = self.model.graph
        self.weights = {weight.name: weight for weight in graph.initializer}
        self.declared = {each.name: each.type for each in graph.input}

    def cut(self, nodes: Sequence[onnx.NodeProto], values: Values, outputs: Sequence[str]) -> Piece:
        """Raises KeyError if a value that they read is not known."""
        model, feeds = graphs.like(self.model), {}
        model.ir_version = min(max(model.ir_version, 4), NEWEST_IR)
        graph = model.graph
        graph.node.extend(nodes)
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        made = {name for node in nodes for name in node.output}
        needed = dict.fromkeys(name for node in nodes for name in graphs.reads(node) if name not in made)
        for name in needed:
            if name in self.weights and name not in values:
                graph.initializer.append(self.weights[name])
                continue
            feeds[name] = values[name]
            declared = self.declared.get(name)
            kind = declared if declared and not declared.HasField("tensor_type") else None
            kind = kind or graphs.type_of(feeds[name])
            kind = kind or helper.make_sequence_type_proto(helper.make_tensor_type_proto(1, None))
            graph.input.append(helper.make_value_info(name, kind))
        graph.sparse_initializer.extend(self.model.graph.sparse_initializer)
        return Piece(model, feeds, self.folder)


def whole(piece: Piece) -> onnx.ModelProto:
    """The piece's model with its external data inside."""
    model = deepcopy(piece.model)
    onnx.load_external_data_for_model(model, str(piece.folder))
    return model


def inputs_of(piece: Piece) -> Values:
    return {**{w.name: numpy_helper.to_array(w) for w in whole(piece).graph.initializer}, **piece.feeds}


def on_onnxruntime(piece: Piece) -> Values:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = False  # It would double the memory of a trace.
    options.intra_op_num_threads = 1 if len(piece.model.graph.node) < 16 else 0
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(piece.folder)
    )
    session = onnxruntime.InferenceSession(piece.model.SerializeToString(), options, ["CPUExecutionProvider"])
    return ort_values.run(session, piece.feeds)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, dict) else np.asarray(value)


def on_reference(piece: Piece) -> Values:
    """`onnx.reference`, or for one node that it is known to get wrong, the standard's text."""
    from onnx import version_converter
    from onnx.reference import ReferenceEvaluator

    model = whole(piece)
    node, names = model.graph.node[0], [output.name for output in model.graph.output]
    function, until = standard.OPS.get(node.op_type, (None, 0))
    with np.errstate(all="ignore"):
        if function and len(model.graph.node) == len(names) == 1 and graphs.opset(model) < until:
            x, *others = map(inputs_of(piece).__getitem__, filter(None, node.input))
            result = function(x, graphs.attributes(node), *others)
            if result is not None:
                return {names[0]: result.astype(x.dtype) if result.dtype == np.float64 else result}
        try:
            evaluator = ReferenceEvaluator(model)
        except (NotImplementedError, RuntimeError):  # It lacks the old versions of many ops.
            evaluator = ReferenceEvaluator(version_converter.convert_version(typed(piece), 21))
        return dict(zip(names, map(_plain, evaluator.run(None, piece.feeds))))


def typed(piece: Piece, strict: bool = False) -> onnx.ModelProto:
    """The piece with its outputs' types inferred from its actual inputs."""
    model = whole(piece)
    for name, value in piece.feeds.items():
        if isinstance(value, np.ndarray) and value.size <= PARAMETER_SIZE:
            model.graph.initializer.append(numpy_helper.from_array(value, name))
    inferred = onnx.shape_inference.infer_shapes(model, check_type=strict, strict_mode=strict)
    del inferred.graph.initializer[len(piece.model.graph.initializer) :]
    return inferred


def on_function_body(piece: Piece) -> Values:
    """The standard's own definition of an op in simpler ones, which have other kernels."""
    from onnx import inliner

    ops = [(node.domain, node.op_type) for node in piece.model.graph.node]
    model = inliner.inline_selected_functions(typed(piece), ops, inline_schema_functions=True)
    if any((node.domain, node.op_type) in ops for node in model.graph.node):
        raise NotImplementedError("it has no function body")
    return on_onnxruntime(Piece(model, piece.feeds, piece.folder))


def on_other_kernel(piece: Piece) -> Values:
    """onnxruntime's kernel for another element type."""
    values = inputs_of(piece)
    node = piece.model.graph.node[0]
    own = values[node.input[0]].dtype
    other = np.dtype(
        {"float32": "float64", "int64": "int32"}.get(own.name, "float32" if "float" in own.name else "int64")
    )
    if node.op_type.startswith(("Bit", "Cast", "Quantize", "Dequantize", "QLinear")) or own.kind in "bO":
        raise NotImplementedError("its result depends on the element type")
    feeds = {name: value.astype(other) if value.dtype == own else value for name, value in values.items()}
    model = graphs.like(piece.model)
    model.graph.node.append(node)
    model.graph.input.extend(
        helper.make_value_info(k, graphs.type_of(v) or onnx.TypeProto()) for k, v in feeds.items()
    )
    model.graph.output.extend(piece.model.graph.output)
    outputs = on_onnxruntime(Piece(model, feeds, piece.folder))
    kinds = {each.name: each.type.tensor_type.elem_type for each in typed(piece).graph.output}
    return {
        name: value.astype(helper.tensor_dtype_to_np_dtype(kinds[name])) for name, value in outputs.items()
    }


WITNESSES: dict[str, Callable[[Piece], Values]] = {
    "onnxruntime": on_onnxruntime,
    "reference": on_reference,
    "function body": on_function_body,
    "other kernel": on_other_kernel,
}

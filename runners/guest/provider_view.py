"""The graph as onnxruntime hands it to a provider: after the basic optimizations, with its own shapes."""

from __future__ import annotations

import tempfile
import uuid
from copy import deepcopy
from pathlib import Path
from typing import Any

from runners.backends import onnxruntime as cpu
from runners.spec import Options

# Pads, axes and scales stay in the graph. Larger weights go to a file that nobody reads.
INLINE_BYTES = 1024


def _saved(model: str, chosen: Options, scratch: str) -> Any:
    import onnx
    import onnxruntime

    options, name = cpu.session_options(chosen), uuid.uuid4().hex
    options.optimized_model_filepath = str(Path(scratch, f"{name}.onnx"))
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    for key, value in {
        "disable_prepacking": "1",
        "optimized_model_external_initializers_file_name": f"{name}.weights",
        "optimized_model_external_initializers_min_size_in_bytes": str(INLINE_BYTES),
    }.items():
        options.add_session_config_entry(f"session.{key}", value)
    onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], **cpu.session_keywords(chosen)
    )
    return onnx.load(options.optimized_model_filepath, load_external_data=False)


def optimized(model: str, options: Options) -> bytes:
    """A model without its large weights' data, and with a type for every value."""
    import onnx

    with tempfile.TemporaryDirectory() as scratch:
        level = "disable" if options.get("level") == "disable" else "basic"
        result = _saved(model, {**options, "level": level, "config": {}}, scratch)
        # onnxruntime saves the types only of values that the model lists, so list them all and load again.
        probe = deepcopy(result)
        graph = probe.graph
        listed = {value.name for value in (*graph.input, *graph.output, *graph.value_info)}
        for name in {name for node in graph.node for name in node.output if name} - listed:
            graph.value_info.add(name=name)
        inputs = {value.name for value in graph.input}
        for at, weight in reversed(list(enumerate(graph.initializer))):
            if weight.external_data:
                if weight.name not in inputs:
                    stand_in = onnx.helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
                    graph.input.append(stand_in)
                del graph.initializer[at]
        # Loaded from a file, because the bodies of If and Loop may hold external weights of their own.
        Path(scratch, "probe.onnx").write_bytes(probe.SerializeToString())
        typed = _saved(str(Path(scratch, "probe.onnx")), {"level": "disable"}, scratch)
    del result.graph.value_info[:]
    result.graph.value_info.extend(typed.graph.value_info)
    return bytes(result.SerializeToString())

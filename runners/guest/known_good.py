"""A model that every backend can run, and the check that this one does."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from runners.adapters import coreml
from runners.errors import NotRun
from runners.formats import events
from runners.guest import trial

CHANNELS, SIDE = 4, 8
SHAPE = (1, CHANNELS, SIDE, SIDE)
# The values are small multiples of 1/8, which even float16 adds exactly. This is only slack.
TOLERANCE = 1e-2


def _values() -> tuple[Any, Any, Any]:
    """The input, the weights of a 1x1 convolution, and what Relu then gives."""
    import numpy as np

    image = (np.arange(CHANNELS * SIDE * SIDE, dtype="float32") % 7 - 3).reshape(SHAPE)
    weights = (np.arange(CHANNELS**2, dtype="float32") % 5 - 2).reshape(CHANNELS, CHANNELS) / 8
    return image, weights[:, :, None, None], np.maximum(np.einsum("oc,nchw->nohw", weights, image), 0)


def _check(outputs: dict[str, Any], expected: Any) -> None:
    import numpy as np

    got = np.asarray(outputs["y"])
    if got.size != expected.size or not np.allclose(got.reshape(SHAPE), expected, atol=TOLERANCE):
        raise NotRun("it gives wrong values for a known-good model")


def onnx_model(module: str, name: str) -> None:
    from onnx import TensorProto, helper, numpy_helper

    image, weights, expected = _values()
    x, mixed, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, SHAPE) for n in ("x", "mixed", "y"))
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["mixed"], "conv", kernel_shape=[1, 1]),
        helper.make_node("Relu", ["mixed"], ["y"], "relu"),
    ]
    graph = helper.make_graph(nodes, "good", [x], [y], [numpy_helper.from_array(weights, "w")], "", [mixed])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    path = Path(tempfile.mkdtemp(), "good.onnx")
    path.write_bytes(model.SerializeToString())
    _check(trial.run(module, name, str(path), [{"x": image}], {}, None)[0], expected)


def torch_module() -> None:
    events.stage("import")
    import torch

    image, weights, expected = _values()
    events.stage("run")
    _check({"y": torch.conv2d(torch.from_numpy(image), torch.from_numpy(weights)).relu().numpy()}, expected)


def coreml_model(compile_too: bool) -> None:
    """Build it as a neural network and, from coremltools 5, as an ML Program."""
    import coremltools
    from coremltools.models import datatypes, neural_network, utils

    image, weights, expected = _values()
    folder = Path(tempfile.mkdtemp())
    events.stage("convert")
    features = [[(name, datatypes.Array(*SHAPE))] for name in "xy"]
    builder = neural_network.NeuralNetworkBuilder(*features, disable_rank5_shape_mapping=True)
    kernel = (weights.transpose(2, 3, 1, 0), None, False)
    builder.add_convolution("conv", CHANNELS, CHANNELS, 1, 1, 1, 1, "valid", 1, *kernel, input_name="x")
    builder.add_activation("relu", "RELU", "out", "y")
    utils.save_spec(builder.spec, str(folder / "good.mlmodel"))
    if hasattr(coremltools, "ComputeUnit"):
        from coremltools.converters.mil import Builder as mb

        def network(x: Any) -> Any:
            return mb.relu(x=mb.conv(x=x, weight=weights), name="y")

        program = mb.program(input_specs=[mb.TensorSpec(SHAPE)])(network)
        converted = coremltools.convert(program, convert_to="mlprogram", skip_model_load=True)
        converted.save(str(folder / "good.mlpackage"))
    for path in folder.iterdir() if compile_too else ():
        _check(coreml.predict(str(path), [{"x": image}])[0], expected)

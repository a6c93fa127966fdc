"""Small reports for the prepare step: files by name, and scripts as text."""

import io
import textwrap
import zipfile

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from runners.formats import wire
from runners.host import this_host
from workers.contracts.subject import Materials, Script
from workers.prepare.prepare import prepare


def model_bytes(op="Relu", **inputs):
    """One node on float inputs, given as name=shape."""
    inputs = inputs or {"x": [2, 3]}
    values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in inputs.items()]
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, next(iter(inputs.values())))
    graph = helper.make_graph([helper.make_node(op, list(inputs), ["y"])], "one", values, [output])
    return helper.make_model(
        graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]
    ).SerializeToString()


def with_weights_in(location, nested=False):
    model = onnx.load_model_from_string(model_bytes("Add", x=[2, 3], b=[3]))
    weights = numpy_helper.from_array(np.ones(3, np.float32), "b")
    onnx.external_data_helper.set_external_data(weights, location)
    weights.ClearField("raw_data")
    if nested:
        branch = onnx.helper.make_graph(
            [onnx.helper.make_node("Constant", [], ["c"], value=weights)], "", [], []
        )
        model.graph.node.append(onnx.helper.make_node("If", ["x"], ["z"], then_branch=branch))
    else:
        model.graph.initializer.append(weights)
    return model.SerializeToString()


def npz(*arrays, **named):
    stream = io.BytesIO()
    np.savez(stream, *arrays, **named)
    return stream.getvalue()


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def prepared(folder, files=None, script=None, host=None, **fields):
    (folder / "files").mkdir(exist_ok=True)
    for name, content in (files or {}).items():
        (folder / "files" / name).write_bytes(content)
    if script:
        fields["scripts"] = (Script(source=textwrap.dedent(script)),)
    materials = Materials(files=tuple(f"files/{name}" for name in files or {}), **fields)
    return prepare(materials, folder, host or this_host())


def values(folder, path):
    return {name: np.asarray(value).tolist() for name, value in wire.load(folder / path).items()}

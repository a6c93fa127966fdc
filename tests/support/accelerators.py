"""Small models for the accelerator backends and their limits, and a way to run one as a report would."""

import base64
import io
import os
import zipfile

import numpy as np
import onnx
import pytest

from runners import backends
from runners.calls.runner import Runner
from runners.errors import NotRun
from runners.host import this_host
from workers.contracts.subject import Assignment, Claim, Subject, Target
from workers.steps import child


def parsed(text, opset=17):
    header = f'<ir_version: 8, opset_import: ["" : {opset}, "ai.onnx.ml" : 1]>\n'
    model = onnx.parser.parse_model(header + text)
    for node in model.graph.node:
        node.name = f"{node.op_type}_{node.output[0]}"
    return onnx.shape_inference.infer_shapes(model)


def saved(folder, model, name="model.onnx"):
    onnx.save(model, folder / name)
    return folder / name


HEALTHY = """healthy (float[1,2,4,4] x) => (float[1,2,4,4] y) <float[2,2,1,1] w = {1, -2, 0.5, 3}> {
    mixed = Conv <kernel_shape = [1, 1]> (x, w)
    y = Relu(mixed)
}"""
IMAGE = np.linspace(-1, 1, 32, dtype="float32").reshape(1, 2, 4, 4)
HEALTHY_OUTPUT = np.maximum(np.einsum("oc,nchw->nohw", [[1, -2], [0.5, 3]], IMAGE), 0)

# The Squeeze goes to Core ML and the Softsign does not, so a value of unknown rank ends the partition.
UNKNOWN_RANK = """ranks (float[1,n] x) => (float[m] y) <int64[1] flat = {-1}> {
    gated = Sigmoid(x)
    squeezed = Squeeze(gated)
    soft = Softsign(squeezed)
    y = Reshape(soft, flat)
}"""

SHUFFLE = """shuffle (float[1,4,2,2] x) => (float[1,1,4,4] y)
<int64[6] six = {1,1,2,2,2,2}, int64[4] four = {1,1,4,4}> {
    a = Reshape(x, six)
    b = Transpose <perm = [0,1,4,2,5,3]> (a)
    y = Reshape(b, four)
}"""


def investigated(folder, model, backend, version=None, pool=None, options=None, rewrite=True, **claim):
    subject = model if isinstance(model, Subject) else None
    subject = subject or Subject(kind="onnx", path=saved(folder, model).name, name="model.onnx")
    assignment = Assignment(
        subject=subject,
        target=Target(backend=backend, version=version, options=options or {}),
        pool=pool or backends.find(backend).pools[0],
        claim=Claim(**claim),
        rewrite=rewrite,
    )
    return child.investigate(assignment, folder, this_host())


def require(access, pool):
    """Skip without the hardware, unless WHICHOP_TEST_POOLS says that this machine has it."""
    try:
        access()
    except NotRun as error:
        (pytest.fail if pool in os.environ.get("WHICHOP_TEST_POOLS", "").split(",") else pytest.skip)(
            str(error)
        )


PACKAGE_SCRIPT = """
import base64, pathlib, shutil
import coremltools as ct
from coremltools.converters.mil import Builder as mb

@mb.program(input_specs=[mb.TensorSpec((1, 2, 4, 4))])
def program(x):
    return mb.reduce_max(x=mb.reshape(x=x, shape=(2, 2, 2, 2, 2), name="folded"), axes=[4], name="y")

model = ct.convert(program, convert_to="mlprogram", skip_model_load=True,
                   compute_precision=ct.precision.FLOAT32)
if {too_high}:  # Today's coremltools refuses to write what older ones did.
    spec = model.get_spec()
    main = spec.mlProgram.functions["main"]
    reshape = next(op for op in main.block_specializations[main.opset].operations if op.type == "reshape")
    reshape.outputs[0].type.tensorType.dimensions.add().constant.size = 1
    reshape.outputs[0].type.tensorType.rank = 6
    model = ct.models.MLModel(spec, weights_dir=model.weights_dir, skip_model_load=True)
model.save("model.mlpackage")
archive = pathlib.Path(shutil.make_archive("package", "zip", "model.mlpackage"))
print(base64.b64encode(archive.read_bytes()).decode())
"""


def package(folder, too_high=False):
    """An ML Program made by the real coremltools."""
    with Runner(this_host(), backends.find("coremltools"), "9.0", folder) as runner:
        outcome = runner.script(PACKAGE_SCRIPT.format(too_high=too_high))
    assert outcome.status == "pass", outcome.log
    zipfile.ZipFile(io.BytesIO(base64.b64decode(outcome.log.split()[-1]))).extractall(
        folder / "model.mlpackage"
    )
    return Subject(kind="coreml", path="model.mlpackage", name="model.mlpackage")

"""What quantizing and float16 lose, and the nodes whose leaving out cures it."""

import pytest

from bot.intake import Report
from bot.judge import Attempt, judge
from bot.render import comment
from runners.host import this_host
from tests.support.materials import prepared
from tests.support.results import attempt
from workers.contracts.subject import Assignment, Claim, Target
from workers.scripts.investigation import investigate
from workers.scripts.kept import kept_for

CLAIM, TARGET = Claim(complaint="mismatch"), Target(backend="onnxruntime", version="1.32.0")
SCRIPT = """
import numpy as np, onnx, onnxruntime
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from onnxruntime.transformers.float16 import convert_float_to_float16

model = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["" : 17]>
g (float[8, 4] x) => (float[8, 4] y) <float[4] mask = {{0, 0, 0, {mask}}}, float up = {{{up}}}> {{
    [shift] a = Add(x, mask)  [weigh] b = Softmax(a)  [grow] c = Mul(b, up)  [root] y = Sqrt(c)
}}''')
feeds = {{"x": np.random.default_rng(0).normal(size=(8, 4)).astype("f") * 2}}
reader = type("Reader", (CalibrationDataReader,), {{"get_next": iter([feeds, None]).__next__}})()
onnx.save(model, "float.onnx")
types = dict.fromkeys(["activation_type", "weight_type"], QuantType.QUInt8)
quantize_static("float.onnx", "small.onnx", reader, **types)
for made in ("small.onnx", convert_float_to_float16(model, keep_io_types=True).SerializeToString()):
    onnxruntime.InferenceSession(made).run(None, feeds)
"""


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("losses")
    return folder, prepared(folder, script=SCRIPT.format(mask=-10000, up=1e7), claim=CLAIM)


def test_each_conversion_names_its_first_lost_tensor_and_a_cure(case):
    folder, found = case
    half, small = kept_for(folder / found.subjects[-1].path).record.losses
    assert (half.stage, half.node.name, half.cure) == (
        "float16",
        "grow",
        "pass `node_block_list=['grow', 'root']` and call "
        "`OnnxModel(model).remove_cascaded_cast_nodes()` on the result",
    )
    assert (small.stage, small.node.name) == ("quantize", "weigh") and "'shift'" in small.cure


def test_a_loss_is_posted_though_the_runtime_runs_both_models_rightly(case):
    folder, found = case
    assignment = Assignment(subject=found.subjects[-1], target=TARGET, pool="cpu", claim=CLAIM)
    script = Attempt(assignment, investigate(assignment, "1.32.0", folder, this_host()))
    model = attempt("onnxruntime", "passes")
    model = Attempt(Assignment(subject=found.subjects[0], target=TARGET, pool="cpu"), model.investigation)
    result = judge(Report(claim=CLAIM, targets=(TARGET,)), found, [model, script])
    assert not result.quiet
    assert "`Mul` (`grow`) loses far more than rounding in float16" in comment(result)


def test_the_usual_loss_is_no_finding(tmp_path):
    found = prepared(tmp_path, script=SCRIPT.format(mask=-1, up=2), claim=CLAIM)
    assert {one.kind for one in found.subjects} == {"onnx"}


def test_calibration_data_of_the_wrong_type_is_no_fault_of_the_quantizer(tmp_path):
    script = SCRIPT.format(mask=-1, up=2).replace('astype("f")', 'astype("d")')
    claim = Claim(error="Unexpected input data type. Actual: (tensor(double)) , expected: (tensor(float))")
    found = prepared(tmp_path, script=script, claim=claim)
    assert "Unexpected input data type" in found.script.errors[0]
    assert [one.kind for one in found.subjects] == ["onnx"]

"""A finding points into the backend's source, and comes with tests that fail until the bug is fixed."""

import re
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from runners import backends
from runners.environments.python import environment
from runners.host import this_host
from tests.support.engines import floats
from workers.onnx.graph import op_tester
from workers.search.comparison import Tolerance

PRELU = """
g (float[1,4,5,6] x) => (float[1,4,5,6] y) <float[4,1,1] slope = {0.1, 0.2, 0.3, 0.4}> {
    y = PRelu(x, slope)
}"""
MIXED_TYPES = "g (float[4] x, int64[4] n) => (float[4] y) { y = Pow(x, n) }"
COSINE = "g (double[4] x) => (double[4] y) { y = Cos(x) }"
PADDED_POOL = """
g (float[1,1,4,4] x) => (float[1,1,4,4] y) <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}> {
    padded = Pad(x, pads)
    y = MaxPool<kernel_shape = [3, 3]>(padded)
}"""


def files(warm, finding):
    return {test.form: warm.folder / test.file for test in finding.minimal.tests}


def test_a_refusal_by_tvms_frontend_names_its_line_and_gets_tests_that_pass_once_it_is_fixed(warm):
    finding = warm.finding("tvm@0.26.0", PRELU, {"x": floats(1, 4, 5, 6)})
    [place] = finding.source
    assert place.file == "python/tvm/relax/frontend/onnx/onnx_frontend.py"
    with environment(this_host(), backends.find("tvm").requirements("0.26.0")) as installed:
        [frontend] = installed.path.glob(f"lib/*/site-packages/{place.file.removeprefix('python/')}")
        raising = frontend.read_text().splitlines()[place.line - 1 :][:2]
    assert raising[0].strip().startswith("raise ")
    assert "Unsupported PRelu slope" in "".join(raising)

    made = files(warm, finding)
    assert list(made) == ["pytest", "onnx"]
    text = made["pytest"].read_text()
    assert "def test_prelu_regression():" in text
    assert "Unsupported PRelu slope" in warm.engine("tvm@0.26.0").runner.script(text).message
    fixed = warm.engine("tvm@0.27.0.post1").runner
    assert fixed.script(text).status == "pass"
    # A fix that runs, and computes something else.
    assert fixed.script(text.replace("'PRelu'", "'Mul'")).exception == "AssertionError"

    with zipfile.ZipFile(made["onnx"]) as archive:
        read = {
            name.removeprefix("test_prelu_regression/"): archive.read(name) for name in archive.namelist()
        }
    assert read.pop("model.onnx") == (warm.folder / finding.minimal.model).read_bytes()
    assert list(read) == ["test_data_set_0/input_0.pb", "test_data_set_0/output_0.pb"]
    x, y = (numpy_helper.to_array(onnx.TensorProto.FromString(data)) for data in read.values())
    slope = numpy_helper.to_array(onnx.load(warm.folder / finding.minimal.model).graph.initializer[0])
    np.testing.assert_allclose(y, np.where(x < 0, x * slope, x))


def test_an_error_in_tvms_native_code_names_the_frontends_line_too(warm):
    raised, caller = warm.finding("tvm@0.26.0", MIXED_TYPES).source
    assert (raised.file, raised.caller) == ("src/relax/op/op_common.h", False)
    assert (caller.file, caller.caller) == ("python/tvm/relax/frontend/onnx/onnx_frontend.py", True)


def test_one_node_on_onnxruntime_gets_an_op_tester_case_with_the_references_values(warm):
    x = np.array([0, 0.5, -1, 2])
    made = files(warm, warm.finding("onnxruntime@1.20.1", COSINE, {"x": x}))
    assert list(made) == ["op-tester", "pytest", "onnx"]
    text = " ".join(made["op-tester"].read_text().split())
    assert text.startswith("// Not compiled")
    assert 'OpTester test("Cos", 17);' in text
    given, wanted = (np.array(one.split(", "), float) for one in re.findall(r"\{4\}, \{(.*?)\}", text))
    np.testing.assert_allclose(wanted, np.cos(given))


def test_a_guilty_optimizer_gets_its_file_and_no_op_tester_case(warm):
    finding = warm.finding("onnxruntime@1.20.1", PADDED_POOL, {"x": -np.abs(floats(1, 1, 4, 4)) - 1})
    assert [(one.optimizer, one.file) for one in finding.source] == [
        ("Pad_Fusion", "onnxruntime/core/optimizer/pad_fusion.cc")
    ]
    made = files(warm, finding)
    assert list(made) == ["pytest", "onnx"]
    text, runner = made["pytest"].read_text(), warm.engine("onnxruntime@1.20.1").runner
    assert runner.script(text).exception == "AssertionError"
    assert (
        runner.script(text.replace("Provider'])", "Provider'], disabled_optimizers=['Pad_Fusion'])")).status
        == "pass"
    )


def test_op_tester_spells_every_value_as_cpp_does():
    node = helper.make_node(
        "Op", ["a", "", "b"], ["y"], domain="com.microsoft", mode="edge", axes=[-1], alpha=1e-5
    )
    values = {
        "a": np.array([np.nan, -np.inf, 1], "float16"),
        "b": np.array(-(2**63)),
        "y": np.array([[True, False]]),
    }
    text = " ".join(op_tester.case(node, 1, values, {"a"}, Tolerance()).split())
    assert text.partition("Regression) { ")[2].split("; ")[:-1] == [
        'OpTester test("Op", 1, "com.microsoft")',
        'test.AddAttribute("alpha", float{1e-05f})',
        'test.AddAttribute("axes", std::vector<int64_t>{-1})',
        'test.AddAttribute("mode", std::string{"edge"})',
        'test.AddInput<MLFloat16>("input_0", {3}, {MLFloat16(std::numeric_limits<float>::quiet_NaN()), '
        "MLFloat16(-std::numeric_limits<float>::infinity()), MLFloat16(1.0f)})",
        "test.AddOptionalInputEdge<float>()",
        'test.AddInput<int64_t>("input_2", {}, {std::numeric_limits<int64_t>::min()}, '
        "/*is_initializer=*/true)",
        'test.AddOutput<bool>("output_0", {1, 2}, {true, false})',
        "test.Run()",
    ]


@pytest.mark.parametrize(
    ("op", "attributes", "x"),
    [
        ("Op) {", {}, np.zeros(1)),
        ("Op", {"mode": '"); abort(); ("'}, np.zeros(1)),
        ("Op", {"body": onnx.GraphProto()}, np.zeros(1)),
        ("Op", {}, np.array(["text"], object)),
        ("Op", {}, np.zeros(op_tester.MOST_VALUES)),
    ],
)
def test_what_has_no_plain_form_in_cpp_gets_no_case(op, attributes, x):
    node = helper.make_node(op, ["x"], ["y"], **attributes)
    assert op_tester.case(node, 17, {"x": x, "y": x}, {"x"}, Tolerance()) is None

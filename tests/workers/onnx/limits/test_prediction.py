"""Whole investigations on the `cpu` pool, for platforms that it cannot run."""

import onnx
import pytest

from runners.backends.coreml import OLD_PYTHON
from runners.devices import apple
from runners.environments.uv import find_python
from runners.host import this_host
from tests.support.accelerators import HEALTHY, SHUFFLE, UNKNOWN_RANK, investigated, parsed

needs_old_python = pytest.mark.skipif(
    apple.is_mac() or not find_python(this_host(), OLD_PYTHON), reason="needs Python 3.7 on Linux"
)


def rewritten(folder, found):
    assert found.rewrite.verified_on == "reference"
    assert found.texts[found.rewrite.script] == (folder / found.rewrite.script).read_text()
    return onnx.load(folder / found.rewrite.model)


def test_an_unknown_rank_is_predicted_and_cured(tmp_path):
    error = "Fail: Unable to get shape for output: squeezed"
    found = investigated(tmp_path, parsed(UNKNOWN_RANK), "onnxruntime-coreml", error=error)
    (finding,) = found.findings
    assert (found.runs[0].outcome, finding.evidence, bool(finding.says)) == ("not-run", "static", True)
    assert [(node.name, node.inputs[0].shape) for node in finding.culprit] == [
        ("Squeeze_squeezed", (1, None))
    ]
    (squeeze,) = (node for node in rewritten(tmp_path, found).graph.node if node.op_type == "Squeeze")
    assert len(squeeze.input) == 2


def test_a_model_within_the_limits_is_no_pass(tmp_path):
    found = investigated(tmp_path, parsed(HEALTHY), "onnxruntime-coreml")
    assert (found.runs[0].outcome, found.findings) == ("not-run", ())
    assert "As NeuralNetwork, Core ML would take 2 of 2 nodes, in 1 partition." in found.runs[0].notes


def test_slowness_names_the_reporters_own_node(tmp_path):
    text = "g (float[4] x) => (float[4] y) { a = Relu(x)\n i = Identity(a)\n b = Softsign(i)\n y = Tanh(b) }"
    found = investigated(tmp_path, parsed(text), "onnxruntime-coreml", complaint="speed")
    (finding,) = found.findings
    assert ([node.name for node in finding.culprit], finding.fatal) == (["Softsign_b"], False)
    assert "2 of 3 nodes, in 2 partitions" in finding.message
    assert found.rewrite is None


def test_a_map_becomes_a_tensor_for_objective_c(tmp_path):
    text = """g (float[n,2] x) => (seq(map(int64, float)) y) {
        p = Softmax(x)
        y = ai.onnx.ml.ZipMap <classlabels_int64s = [0, 1]> (p)
    }"""
    found = investigated(tmp_path, parsed(text), "onnxruntime-objc")
    assert [node.op for node in found.findings[0].culprit] == ["ZipMap"]
    (output,) = rewritten(tmp_path, found).graph.output
    assert (output.name, output.type.WhichOneof("value")) == ("y", "tensor_type")


@needs_old_python
def test_a_pixel_shuffle_becomes_depth_to_space(tmp_path):
    found = investigated(tmp_path, parsed(SHUFFLE, 9), "onnx-coreml", error="Error compiling model")
    (finding,) = found.findings
    assert [node.op for node in finding.culprit] == ["Reshape", "Transpose"]
    assert (finding.same_as_reported, "unconfirmed" in finding.message) == (None, True)
    assert found.runs[0].reason.startswith("it converts, and compiling it needs a Mac")
    assert [node.op_type for node in rewritten(tmp_path, found).graph.node] == ["DepthToSpace"]


@needs_old_python
def test_a_failed_conversion_is_executed(tmp_path):
    text = "g (float[1,2,4,4] x) => (float[1,2,4,4] y) { a = Relu(x)\n b = Sum(a, x)\n y = HardSwish(b) }"
    found = investigated(tmp_path, parsed(text, 14), "onnx-coreml", rewrite=False)
    (finding,) = found.findings
    assert (finding.evidence, finding.stage, finding.minimal.nodes) == ("executed", "convert", 1)
    assert [node.op for node in finding.culprit] == ["HardSwish"]

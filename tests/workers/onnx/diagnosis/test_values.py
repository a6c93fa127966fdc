"""Wrong values: who is blamed, and what is no bug."""

import numpy as np
import onnx
import pytest

from tests.support.engines import floats, ops, parse
from workers.onnx.diagnosis.noise import is_rounding
from workers.onnx.diagnosis.optimizers import cures
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.diagnosis.witnesses import BODY, ORT, REFERENCE, _vote, rule

OLD, NEW, TVM = "onnxruntime@1.21.1", "onnxruntime@1.32.0", "tvm@0.26.0"


def test_the_first_wrong_node_is_blamed_and_its_repro_prints_both_values(warm):
    text = """g (float[1,2,7,7] x) => (float[1,2,10,10] y) <float[4] scales = {1, 1, 1.5, 1.5}> {
      a = Tanh(x) [up] b = Resize(a, "", scales) <mode = "linear"> c = Sigmoid(b) y = Neg(c) }"""
    found = warm.investigate(TVM, text, {"x": floats(1, 2, 7, 7)})
    (finding,) = found.findings
    assert (finding.kind, ops(finding), finding.culprit[0].inputs[0].shape) == (
        "mismatch",
        ["Resize"],
        (1, 2, 7, 7),
    )
    outcome = warm.engine(TVM).runner.script(found.texts[finding.minimal.script])
    assert outcome.exception == "AssertionError"
    assert "expected" in outcome.log
    assert "actual" in outcome.log


def test_a_wrong_shape_is_blamed_though_onnx_reference_shares_it(warm):
    text = """g (float[1,1,5,5] x) => (float[1,1,3,3] y) {
      p = MaxPool(x) <kernel_shape = [2,2], strides = [2,2], auto_pad = "SAME_LOWER"> y = Neg(p) }"""
    finding = warm.finding(TVM, text)
    assert (ops(finding), "has shape" in finding.message) == (["MaxPool"], True)


def test_a_bad_fusion_is_found_though_exposing_its_tensors_undoes_it(warm):
    text = """g (float[4,4] x, float[4,4] w, float[4] b) => (float[4,4] y) {
      a = Tanh(x) t = Transpose(a) <perm = [0, 1]> m = Gemm(t, w, b) s = Sigmoid(m) y = Neg(s) }"""
    finding = warm.finding(OLD, text)
    assert (ops(finding), finding.optimizers[0]) == (["Transpose", "Gemm"], "GemmTransposeFusion")
    feeds = {"x": floats(4, 4), "w": floats(4, 4, seed=1), "b": floats(4)}
    setting = next(cures(Sample(warm.engine(OLD), parse(text), feeds), finding.optimizers))
    assert setting.options == {"disabled_optimizers": ["GemmTransposeFusion"]}


def test_a_bug_before_a_random_op_is_still_found(warm):
    text = "g (float[7,7] x) => (float[7,7] y) { a = Tanh(x) r = RandomUniformLike(a) y = Add(a, r) }"
    (run,) = warm.investigate(NEW, text).runs
    assert (run.outcome, run.values_checked, "before the first random op" in run.notes[0]) == (
        "passes",
        False,
        True,
    )


@pytest.mark.parametrize(
    ("release", "text", "opset", "feeds"),
    [
        (NEW, "g (float[2,3,4] x) => (float[2,3,4] y) { y = Softmax(x) <axis = 1> }", 11, {}),
        (
            TVM,
            "g (float16[8,256] x, float16[256,8] w) => (float16[8,8] y) { m = MatMul(x, w) y = Tanh(m) }",
            17,
            {"x": floats(8, 256, dtype="float16"), "w": floats(256, 8, seed=1, dtype="float16")},
        ),
        (
            TVM,
            "g (float[64] x) => (float[64] y) <float k = {1e7}> { t = Tanh(x) big = Mul(t, k) y = Sin(big) }",
            17,
            {},
        ),
        (
            NEW,
            """g (float[4,64] x, float[64,64] w) => (float[4,64] y)
              <float s = {0.02}, float o = {0.1}, int8 z = {0}> {
              xq = QuantizeLinear(x, s, z) xd = DequantizeLinear(xq, s, z) wq = QuantizeLinear(w, s, z)
              wd = DequantizeLinear(wq, s, z) m = MatMul(xd, wd) q = QuantizeLinear(m, o, z)
              y = DequantizeLinear(q, o, z) }""",
            17,
            {},
        ),
        (
            NEW,
            """g (float[2,4,5,3] x, float[4,3,3,2] w, float[6] b) => (float[2,6,10,4] y) {
              y = ConvTranspose(x, w, b)
                <group = 2, strides = [2,1], dilations = [1,2],
                 pads = [1,0,1,1], output_padding = [1,0]> }""",
            17,
            {},
        ),
    ],
    ids=["old Softmax", "float16 sums", "amplified rounding", "quantized", "grouped ConvTranspose"],
)
def test_healthy_models_have_no_finding(warm, release, text, opset, feeds):
    found = warm.investigate(release, parse(text, opset), feeds)
    assert (found.findings, found.runs[0].outcome, found.runs[0].values_checked) == ((), "passes", True)


TOP = "g (float[4] x) => (float[2] v, int64[2] i) <int64[1] k = {2}> { v, i = TopK(x, k) }"
TIED = np.array([5, 1, 5, 5], "float32")


@pytest.mark.parametrize(
    ("text", "x", "actual", "verdict"),
    [
        (TOP, TIED, {"v": np.float32([5, 5]), "i": np.array([3, 0])}, "allowed"),
        (TOP, TIED, {"v": np.float32([5, 5]), "i": np.array([3, 3])}, "wrong"),
        (TOP, TIED, {"v": np.float32([5, 5]), "i": np.array([0, 1])}, "wrong"),
        ("g (float[4] x) => (int64[1] y) { y = ArgMax(x) }", TIED, {"y": np.array([2])}, "allowed"),
        ("g (float[4] x) => (int64[1] y) { y = ArgMax(x) }", TIED, {"y": np.array([1])}, "wrong"),
        (
            "g (float[2] x) => (int8[2] y) { y = Cast(x) <to = 3> }",
            np.float32([3, 1e9]),
            {"y": np.int8([3, 77])},
            "allowed",
        ),
        (
            "g (float[2] x) => (int8[2] y) { y = Cast(x) <to = 3> }",
            np.float32([3, 1e9]),
            {"y": np.int8([4, 77])},
            "wrong",
        ),
        (
            "g (float[2] x) => (float[2] y) { y = Round(x) }",
            np.float32([0.5, 2.5]),
            {"y": np.float32([1, 3])},
            "wrong",
        ),
    ],
)
def test_ties_and_undefined_results_are_allowed_and_nothing_else(warm, text, x, actual, verdict):
    assert rule(Sample(warm.engine(NEW), parse(text), {"x": x}, traced=True), actual).verdict == verdict


def test_one_witness_alone_blames_nobody(warm):
    # Only onnxruntime runs this op, and it is not one of its own.
    model = parse("g (float[1,4] x) => (float[1,4] y) { y = ParametricSoftplus<alpha=2.0, beta=1.0>(x) }", 9)
    sample = Sample(warm.engine(NEW), model, {"x": floats(1, 4)}, traced=True)
    ruling = rule(sample, {"y": floats(1, 4, seed=5)})
    assert (ruling.verdict, "no other witness" in ruling.note) == ("open", True)
    assert rule(sample, {"y": floats(1, 4, seed=5)}, exporter_agrees=True).verdict == "wrong"


def test_rounding_excuses_cancellation_but_not_a_real_error(warm):
    text = "g (float[64] x) => (float[64] y) <float big = {30000.3}> { up = Add(x, big) y = Sub(up, big) }"
    sample = Sample(warm.engine(NEW), parse(text), {"x": floats(64)}, traced=True)
    assert sample.wrong({"y": sample.feeds["x"]})
    assert is_rounding(sample, {"y": sample.feeds["x"]})
    assert not is_rounding(sample, {"y": sample.feeds["x"] + 1})


def test_the_minimal_model_of_a_mismatch_is_valid_and_has_none_of_the_reporters_weights(warm):
    model = parse(
        "g (float[24,24] x) => (float[24,24] y) { t = Transpose(x) <perm = [0, 1]> y = Gemm(t, w) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(24, 24), "w"))
    finding = warm.finding(OLD, model)
    onnx.checker.check_model(warm.folder / finding.minimal.model, full_check=True)
    assert (finding.minimal.reporters_weights, np.load(warm.folder / finding.minimal.inputs)["x"].shape) == (
        False,
        (4, 4),
    )


def test_a_quantization_that_an_optimizer_drops_is_not_rounding(warm):
    text = """g (float[3] x) => (float[3] y) <float coarse = {1}, float fine = {0.01}, int8 z = {0}> {
      a = QuantizeLinear(x, coarse, z) b = DequantizeLinear(a, coarse, z)
      c = QuantizeLinear(b, fine, z) y = DequantizeLinear(c, fine, z) }"""
    finding = warm.finding(OLD, text, {"x": np.float32([0.501, -0.3, 0.8])})
    assert (finding.kind, finding.optimizers[0]) == ("mismatch", "DoubleQDQPairsRemover")


@pytest.mark.parametrize(
    ("scale", "attributes"),
    [
        ("float s = {2}, int8 z = {1}", ""),
        ("float[1,2] s = {2,2}, int8[1,2] z = {1,1}", "<axis=0, block_size=2>"),
    ],
)
def test_quantizing_saturates_what_no_int32_holds(warm, scale, attributes):
    text = f"g (float[2,2] x) => (int8[2,2] y) <{scale}> {{ y = QuantizeLinear(x, s, z) {attributes} }}"
    sample = Sample(
        warm.engine(NEW),
        parse(text, opset=21, ir=10),
        {"x": np.float32([[1e12, 5], [7, -1e12]])},
        traced=True,
    )
    assert rule(sample, {"y": np.int8([[-128, 3], [5, -128]])}).verdict == "wrong"
    assert rule(sample, {"y": np.int8([[127, 3], [5, -128]])}).verdict == "allowed"


def test_a_kernel_bug_that_the_toolbox_shares_is_blamed_once_it_is_distrusted(warm):
    engine, x = warm.engine(NEW), floats(4)
    engine.distrusted.add("Softsign")
    sample = Sample(engine, parse("g (float[4] x) => (float[4] y) { y = Softsign(x) }"), {"x": x})
    right, wrong = {"y": x / (1 + abs(x))}, {"y": np.tanh(x)}
    assert _vote(sample, wrong, {ORT: wrong, REFERENCE: right, BODY: right}, {}, False).verdict == "wrong"
    assert (
        "agrees with ONNX's reference" in _vote(sample, right, {ORT: wrong, REFERENCE: right}, {}, False).note
    )
    assert _vote(sample, wrong, {}, {}, False).verdict == "open"

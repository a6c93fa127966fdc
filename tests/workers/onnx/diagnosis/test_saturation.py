"""A quantized model has one verdict, with VNNI or without. Only a processor without it saturates."""

import numpy as np
import pytest
from onnx import numpy_helper

from tests.support.engines import parse
from workers.contracts.subject import Claim
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.diagnosis.saturation import is_saturation

RELEASE = "onnxruntime@1.32.0"
X = {"x": np.random.default_rng(0).uniform(1, 2, (4, 64)).astype("float32")}
DYNAMIC = """g (float[4,64] x) => (float[4,8] y) <float t = {0.01}> {
  q, s, z = DynamicQuantizeLinear(x) m = MatMulInteger(q, w, z) c = Cast<to = 1>(m) u = Mul(s, t)
  y = Mul(c, u) }"""
STATIC = """g (float[4,64] x) => (float[4,8] y)
  <float s = {0.008}, float t = {0.01}, float o = {0.6}, uint8 z = {0}, int8 n = {0}> {
  q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) e = DequantizeLinear(w, t, n) m = MatMul(d, e)
  r = QuantizeLinear(m, o, z) y = DequantizeLinear(r, o, z) }"""


def with_weights(text):
    model, weights = parse(text), np.random.default_rng(1).integers(90, 128, (64, 8), dtype="int8")
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    return model


@pytest.mark.parametrize("text", [DYNAMIC, STATIC], ids=["dynamic", "static"])
def test_signed_weights_of_all_8_bits_are_no_bug(warm, text):
    found = warm.investigate(RELEASE, with_weights(text), X, claim=Claim(complaint="mismatch"))
    assert (found.findings, found.runs[0].outcome, found.runs[0].values_checked) == ((), "passes", True)


def test_a_difference_that_narrower_weights_keep_is_not_excused(warm):
    engine = warm.engine(RELEASE)
    real = engine.trial

    def off_by_half(*arguments):
        outcome = real(*arguments)
        outcome.outputs[0]["y"] = outcome.outputs[0]["y"] * 1.5
        return outcome

    engine.trial = off_by_half
    assert not is_saturation(Sample(engine, with_weights(DYNAMIC), X, traced=True))

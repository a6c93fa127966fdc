"""Which trials are run again, and which of them count as the same failure."""

from runners.calls.outcome import Outcome
from tests.support.engines import floats, parse
from workers.onnx.diagnosis.failure import failure_of
from workers.onnx.graph.view import View

MODEL = parse("g (float[n] x) => (float[n] y) { a = Relu(x)  y = Neg(a) }")


def test_a_large_trace_does_not_push_a_trial_out_of_memory(warm, monkeypatch):
    monkeypatch.setattr("workers.onnx.engine.REMEMBERED_BYTES", 100)
    engine = warm.engine("onnxruntime@1.32.0")
    for size in (1000, 2000):
        engine.trial(MODEL, {"x": floats(2)})
        engine.evaluate(MODEL, {"x": floats(size)}, everything=True)
    engine.trial(MODEL, {"x": floats(2)})
    assert engine.trials == 1


def test_neither_a_pass_nor_a_fault_of_ours_is_a_hang():
    hang, view = failure_of(Outcome("hang"), View(MODEL)), View(MODEL)
    assert [hang.is_like(Outcome(status), view) for status in ("hang", "pass", "fault")] == [
        True,
        False,
        False,
    ]

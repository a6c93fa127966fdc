"""The answer for a model that came with no report."""

from msgspec.structs import replace

from bot.render import comment
from tests.support.results import attempt, finding, judged


def answered(*attempts):
    return comment(replace(judged(*attempts, named=False), question=True))


def test_a_pass_tells_of_sizes_and_of_the_cpu_and_asks_for_nothing():
    ran = {"shapes": {"x": (1, 8)}, "dynamic": True, "made_up_inputs": True, "ops_on_cpu": {"Erf": 2}}
    text = answered(attempt("onnxruntime-web", "passes", **ran))
    assert text.startswith("**It works on onnxruntime-web")
    assert "It was run with `x: [1,8]`. Other sizes were not run" in text
    assert "fell back to the CPU: 2 × `Erf`" in text
    assert "please" not in text


def test_a_failure_or_no_run_speaks_of_no_report():
    assert answered(attempt("tvm", "fails", finding())).startswith("**It fails on TVM 0.26.0:** `PRelu`")
    assert "bug" not in answered(attempt("tvm", "not-run", reason="it has no package"))

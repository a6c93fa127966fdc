"""What a trial that passes can still show: unwritten memory, a warning, and values that are a little off."""

import numpy as np
import pytest

from tests.support.engines import floats, ops, parse
from workers.contracts.subject import Claim
from workers.onnx.diagnosis.diagnose import examine

NEW = "onnxruntime@1.32.0"
WRONG_VALUES = Claim(complaint="mismatch")
SIGMOID = "g (float[3] x) => (float[3] y) { y = Sigmoid(x) }"
NEG = "g (float[3] x) => (float[3] y) { y = Neg(x) }"
X = {"x": np.float32([1, 2, 3])}
SHAPE_WARNING = (
    "[W:onnxruntime:, execution_frame.cc:828 VerifyOutputSizes] Expected shape from model of {1,4} "
    "does not match actual shape of {1,5} for output scores"
)


def test_an_output_that_is_never_written_is_found_and_its_repro_dirties_memory(warm):
    release = "onnxruntime@1.15.0"
    text = """g (float[3,4] x) => (float[3,4] y) <int64[4] p = {-3, 0, 3, 0}> {
      a = Neg(x) b = Pad(a, p) y = Abs(b) }"""
    engine = warm.engine(release)
    found = warm.investigate(release, text, engine=engine)
    (finding,) = found.findings
    assert (finding.kind, ops(finding), found.runs[0].outcome) == ("mismatch", ["Pad"], "fails")
    script = found.texts[finding.minimal.script]
    assert "3.39" in warm.engine(release).runner.script(script).log
    assert warm.engine(NEW).runner.script(script).status == "pass"
    assert examine(engine.on(engine.runner), parse(text), {"x": floats(3, 4)}).failure.kind == "mismatch"


def test_a_healthy_model_costs_one_more_trial(warm):
    engine = warm.engine(NEW)
    (run,) = warm.investigate(NEW, NEG, X, engine=engine, claim=WRONG_VALUES).runs
    assert (run.values_checked, run.gaps, run.notes, engine.trials, engine.dirty_runs) == (True, (), (), 2, 0)


def test_a_pasted_warning_is_reduced_to_its_node_and_a_fixed_release_passes_the_repro(warm):
    text = """g (float[1,36,1] x) => (float[?,?,?,?] y) <int64 hop = {4}, int64 size = {16}> {
      a = Neg(x) b = STFT(a, hop, "", size) <onesided = 1> y = Abs(b) }"""
    release = "onnxruntime@1.13.1"
    engine = warm.engine(release)
    found = warm.investigate(release, text, error=SHAPE_WARNING, engine=engine)
    (finding,) = found.findings
    assert (finding.kind, ops(finding)[0], found.runs[0].outcome) == ("warning", "STFT", "fails")
    assert finding.message.startswith("[W:onnxruntime:")
    script = found.texts[finding.minimal.script]
    assert warm.engine(release).runner.script(script).exception == "AssertionError"
    assert warm.engine(NEW).runner.script(script).status == "pass"
    feeds = {"x": floats(1, 36, 1)}
    assert examine(engine.on(engine.runner), parse(text), feeds).failure.kind == "warning"
    assert examine(engine.on(warm.engine(NEW).runner), parse(text), feeds).failure is None


def test_only_the_pasted_warning_counts_and_one_about_no_node_blames_none(warm):
    text = "g (float[3] x) => (float[3] y) <float spare = {1}> { a = Abs(x) y = Neg(a) }"
    assert warm.investigate(NEW, text, error=SHAPE_WARNING).findings == ()
    unused = (
        "[W:onnxruntime:, graph.cc:3 CleanUnusedInitializersAndNodeArgs] Removing initializer 'w'. "
        "It is not used by any node and should be removed from the model."
    )
    finding = warm.finding(NEW, text, error=unused)
    assert (finding.kind, finding.culprit, bool(finding.whole_graph)) == ("warning", (), True)


def test_a_value_that_is_flushed_to_zero_is_the_gap_though_others_differ_by_more(warm):
    (run,) = warm.investigate(NEW, SIGMOID, {"x": np.float32([-7, -19, -25])}, claim=WRONG_VALUES).runs
    (gap,) = run.gaps
    assert (run.outcome, gap.got, gap.wanted, gap.rounding) == ("passes", "0", "5.6e-09", True)


@pytest.mark.parametrize(("last", "wanted", "rounding"), [(-3.0001, "-3.0001", True), (-4, "-4", False)])
def test_the_exporting_framework_gets_a_gap(warm, last, wanted, rounding):
    exported = {"y": np.float32([-1, -2, last])}
    (gap,) = warm.investigate(NEW, NEG, X, claim=WRONG_VALUES, exported=exported).runs[0].gaps
    assert (gap.witness, gap.got, gap.wanted, gap.rounding) == (
        "the exporting framework",
        "-3",
        wanted,
        rounding,
    )


def test_wrong_values_that_only_the_script_saw_leave_the_run_unchecked(warm):
    (run,) = warm.investigate(NEW, NEG, X, seen={"y": np.float32([-1, 7, -3])}).runs
    (gap,) = run.gaps
    assert (run.outcome, run.values_checked) == ("passes", False)
    assert (gap.got, gap.wanted, gap.rounding, "did not repeat" in run.notes[0]) == ("7", "-2", False, True)
    (run,) = warm.investigate(NEW, NEG, X, seen={"y": np.float32([-1, -2.00001, -3])}).runs
    assert (run.values_checked, run.gaps) == (True, ())


def test_outputs_that_hold_nan_are_named(warm):
    text = "g (float[3] x) => (float[3] a, float[3] y) { a = Neg(x) y = Sqrt(a) }"
    assert warm.investigate(NEW, text, X).runs[0].not_finite == ("y",)

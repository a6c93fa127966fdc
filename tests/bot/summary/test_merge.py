"""The verdict, and whether it is worth a comment."""

import json
from types import SimpleNamespace

import msgspec
import pytest
from msgspec.structs import replace

from bot.intake import Link, Report
from bot.summary import Result, comment, merge, result_json, worth_posting
from tests.support.results import MINIMAL, MODEL, REWRITE, attempt, finding, merged
from workers.contracts.subject import Claim, Prepared, Subject, Target

COREML = "onnxruntime-coreml"


def prediction():
    static = finding(COREML, evidence="static")
    return attempt(COREML, "not-run", static, pool="cpu", reason="only its limits were checked")


def test_the_first_verdict_that_applies_wins_and_its_finding_comes_first():
    ladder = {
        "invalid-model": attempt("onnxruntime", "fails", finding("onnxruntime", kind="invalid-model")),
        "reproduced": attempt("tvm", "fails", finding()),
        "predicted": prediction(),
        "not-reproduced": attempt("wonnx", "passes"),
        "not-run": attempt("onnxruntime-web", None, reason="no browser worker"),
    }
    for verdict in list(ladder):
        result = merged(*reversed(ladder.values()))
        deciding = ladder.pop(verdict).assignment.target.backend
        assert (result.verdict, result.runs[0].backend) == (verdict, deciding)
        assert [one.backend for one in result.findings[:1]] in ([deciding], [])


def test_a_backend_of_the_table_adds_a_run_and_nothing_else():
    result = merged(attempt("onnxruntime", "passes"), attempt("tvm", "fails", finding(), asked=False))
    assert (result.verdict, result.findings) == ("not-reproduced", ())
    assert [run.outcome for run in result.runs] == ["passes", "fails"]


def test_a_pass_in_the_table_does_not_answer_for_a_backend_that_did_not_run():
    result = merged(
        attempt("tvm-metal", None, reason="no macOS worker"), attempt("tvm", "passes", asked=False)
    )
    assert (result.verdict, result.reason, worth_posting(result)) == ("not-run", "no macOS worker", False)


def test_what_the_limits_showed_is_said_though_nothing_ran():
    checked = attempt(COREML, "not-run", pool="cpu", reason="only checked", notes=("It takes 3 of 9 nodes.",))
    result = merged(checked, attempt(COREML, None, reason="no macOS worker"))
    assert (result.verdict, result.reason) == ("not-run", "no macOS worker")
    assert "- It takes 3 of 9 nodes." in comment(result)


def test_a_prediction_stands_until_a_real_run_replaces_it():
    waiting = merged(prediction(), attempt(COREML, None))
    assert (waiting.verdict, waiting.pending, len(waiting.runs)) == ("predicted", True, 1)
    passed = merged(prediction(), attempt(COREML, "passes"))
    assert (passed.verdict, passed.findings) == ("not-reproduced", ())
    failed = merged(prediction(), attempt(COREML, "fails", finding(COREML)))
    assert [one.evidence for one in failed.findings] == ["executed"]


@pytest.mark.parametrize(
    ("backend", "claim", "run", "word"),
    [
        ("tvm", Claim(complaint="speed"), {}, "speed"),
        ("onnxruntime", Claim(platform="android"), {}, "Android"),
        ("onnxruntime", Claim(processor="arm64"), {"processor": "x86_64"}, "arm64"),
        ("onnxruntime-web", Claim(device="Adreno 740"), {"device": "SwiftShader"}, "Adreno"),
        ("onnxruntime-cuda", Claim(device="RTX 5090"), {"device": "NVIDIA GeForce RTX 4090"}, "5090"),
        ("tvm", Claim(complaint="mismatch"), {"values_checked": False}, "which values"),
        ("tvm", Claim(complaint="mismatch", compared_with="PyTorch"), {}, "PyTorch"),
        ("onnxruntime", Claim(complaint="mismatch"), {"subject": replace(MODEL, quantized=True)}, "quantiz"),
        ("coremltools", Claim(error="Error compiling model"), {"pool": "cpu"}, "Mac"),
        ("coremltools", Claim(complaint="mismatch"), {"pool": "cpu"}, "Mac"),
    ],
)
def test_a_pass_that_does_not_answer_the_report(backend, claim, run, word):
    result = merged(attempt(backend, "passes", claim=claim, **run))
    assert (result.verdict, worth_posting(result)) == ("not-run", False)
    assert word in result.reason


@pytest.mark.parametrize(
    ("backend", "claim", "run"),
    [
        (
            "onnxruntime",
            Claim(processor="x86_64", platform="windows", device="RTX 4090"),
            {"processor": "x86_64"},
        ),
        ("onnxruntime-cuda", Claim(device="Nvidia RTX4090"), {"device": "NVIDIA GeForce RTX 4090"}),
        ("coremltools", Claim(error="NotImplementedError: op foo", complaint="error"), {"pool": "cpu"}),
        (
            "tvm",
            Claim(complaint="mismatch", compared_with="PyTorch"),
            {"subject": replace(MODEL, expected="e")},
        ),
    ],
)
def test_a_pass_that_does(backend, claim, run):
    result = merged(attempt(backend, "passes", claim=claim, **run))
    assert (result.verdict, worth_posting(result)) == ("not-reproduced", True)


def test_a_pass_is_kept_quiet_on_our_own_inputs_or_while_it_may_be_overturned():
    assert not worth_posting(
        merged(attempt("tvm", "passes", claim=Claim(complaint="mismatch"), made_up_inputs=True))
    )
    assert not worth_posting(merged(attempt("tvm", "passes"), attempt("wonnx", None)))
    assert worth_posting(merged(attempt("tvm", "passes"), attempt("wonnx", None, asked=False)))


def test_a_control_model_that_passes_does_not_hide_the_one_that_fails():
    other = replace(MODEL, name="broken.onnx")
    result = merged(attempt("tvm", "passes"), attempt("tvm", "fails", finding(), subject=other))
    assert (result.verdict, result.subject, len(result.runs)) == ("reproduced", "broken.onnx", 1)
    assert "`net.onnx` passes" in result.notes[0]


def test_files_get_public_names_and_the_job_paths_stay_out_of_the_json():
    findings = (finding(minimal=MINIMAL, first_bad=None), finding(minimal=MINIMAL))
    result = merged(attempt("tvm", "fails", *findings, rewrite=REWRITE))
    written = json.loads(result_json(result))
    assert [one["minimal"]["script"] for one in written["findings"]] == ["repro.py", "repro-2.py"]
    assert (written["schema"], written["rewrite"]["model"]) == (1, "rewritten.onnx")
    assert ["first_bad" in one for one in written["findings"]] == [True, False]
    assert result.files["rewrite.py"] == "out/a/w.py"
    assert b"out/a" not in result_json(result)
    assert msgspec.json.decode(msgspec.json.encode(result), type=Result) == result


ASKING = Report(targets=(Target(backend="tvm"),), claim=Claim(error="boom"), links=(Link(url="u"),))


@pytest.mark.parametrize(
    ("report", "options", "verdict", "posted"),
    [
        (ASKING, {}, "needs-info", True),
        (ASKING, {"available": ["onnxruntime"]}, "needs-info", False),
        (replace(ASKING, private=True), {}, "needs-info", False),
        (replace(ASKING, targets=()), {}, "needs-info", False),
        (replace(ASKING, claim=Claim(complaint="speed")), {}, "needs-info", False),
        (replace(ASKING, topic="feature"), {}, "not-run", False),
        (ASKING, {"failures": [SimpleNamespace(url="u", reason="a 404", ours=False)]}, "needs-info", True),
        (ASKING, {"failures": [SimpleNamespace(url="u", reason="timed out", ours=True)]}, "not-run", False),
    ],
)
def test_a_file_is_asked_for_only_when_it_would_be_run(report, options, verdict, posted):
    result = merge(report, Prepared(missing="please attach `net.onnx`"), [], **options)
    assert (result.verdict, worth_posting(result)) == (verdict, posted)


def test_a_pass_on_the_cpu_does_not_answer_for_a_provider_that_we_lack():
    result = merged(attempt("onnxruntime", "passes", claim=Claim(device="DirectML")), named=False)
    assert (result.verdict, worth_posting(result)) == ("not-run", False)
    assert "DirectML" in result.reason


@pytest.mark.parametrize(("checked", "verdict"), [(True, "not-reproduced"), (False, "reproduced")])
def test_a_scripts_own_check_counts_only_where_the_references_could_not_judge(checked, verdict):
    claim, script = Claim(complaint="mismatch"), Subject(kind="script", path="r.py", name="r.py")
    result = merged(
        attempt("tvm", "passes", claim=claim, values_checked=checked),
        attempt("tvm", "fails", finding(kind="mismatch"), claim=claim, subject=script),
    )
    assert result.verdict == verdict
    assert result.own_check_fails == checked
    assert ("own check fails here too" in comment(result).partition("\n")[0]) == checked


@pytest.mark.parametrize(
    ("stage", "made_up", "same"), [("import", True, False), ("run", False, False), ("run", True, None)]
)
def test_an_error_is_not_the_reported_wrong_values(stage, made_up, same):
    claim = Claim(complaint="mismatch")
    result = merged(attempt("tvm", "fails", finding(stage=stage), claim=claim, made_up_inputs=made_up))
    assert result.findings[0].same_as_reported is same


def test_models_of_one_name_are_told_apart():
    other = attempt("tvm", "passes", subject=replace(MODEL, path="prepared/2/net.onnx"))
    (note,) = merged(attempt("tvm", "fails", finding()), other).notes
    assert note == "This is about `net.onnx`. Another model or set of inputs passes."

"""The verdict that several pools, backends and subjects add up to."""

import json

import msgspec
import pytest
from msgspec.structs import replace

from bot.judge import Result, result_json
from bot.render import comment
from tests.support.results import MINIMAL, MODEL, REWRITE, attempt, finding, judged
from workers.contracts.subject import Claim, Subject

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
        result = judged(*reversed(ladder.values()))
        deciding = ladder.pop(verdict).assignment.target.backend
        assert (result.verdict, result.runs[0].backend) == (verdict, deciding)
        assert [one.backend for one in result.findings[:1]] in ([deciding], [])


def test_a_backend_of_the_table_adds_a_run_and_nothing_else():
    result = judged(attempt("onnxruntime", "passes"), attempt("tvm", "fails", finding(), asked=False))
    assert (result.verdict, result.findings) == ("not-reproduced", ())
    assert [run.outcome for run in result.runs] == ["passes", "fails"]


def test_a_pass_in_the_table_does_not_answer_for_a_backend_that_did_not_run():
    result = judged(
        attempt("tvm-metal", None, reason="no macOS worker"), attempt("tvm", "passes", asked=False)
    )
    assert (result.verdict, result.reason, not result.quiet) == ("not-run", "no macOS worker", False)


def test_what_the_limits_showed_is_said_though_nothing_ran():
    checked = attempt(COREML, "not-run", pool="cpu", reason="only checked", notes=("It takes 3 of 9 nodes.",))
    result = judged(checked, attempt(COREML, None, reason="no macOS worker"))
    assert (result.verdict, result.reason) == ("not-run", "no macOS worker")
    assert "- It takes 3 of 9 nodes." in comment(result)


def test_a_prediction_stands_until_a_real_run_replaces_it():
    waiting = judged(prediction(), attempt(COREML, None))
    assert (waiting.verdict, waiting.pending, len(waiting.runs)) == ("predicted", True, 1)
    passed = judged(prediction(), attempt(COREML, "passes"))
    assert (passed.verdict, passed.findings) == ("not-reproduced", ())
    failed = judged(prediction(), attempt(COREML, "fails", finding(COREML)))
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
    result = judged(attempt(backend, "passes", claim=claim, **run))
    assert (result.verdict, not result.quiet) == ("not-run", False)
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
    result = judged(attempt(backend, "passes", claim=claim, **run))
    assert result.verdict == "not-reproduced"


def test_a_pass_is_kept_quiet_while_it_may_be_overturned():
    passed = attempt("tvm", "passes", claim=Claim(complaint="crash"))
    assert judged(passed, attempt("wonnx", None)).quiet
    assert judged(passed, attempt("tvm", None, subject=replace(MODEL, name="b.onnx"), reason="no time")).quiet
    assert not judged(passed, attempt("wonnx", None, asked=False)).quiet


def test_a_control_model_that_passes_does_not_hide_the_one_that_fails():
    other = replace(MODEL, name="broken.onnx")
    result = judged(attempt("tvm", "passes"), attempt("tvm", "fails", finding(), subject=other))
    assert (result.verdict, result.subject, len(result.runs)) == ("reproduced", "broken.onnx", 1)
    assert "`net.onnx` passes" in result.notes[0]


def test_files_get_public_names_and_the_job_paths_stay_out_of_the_json():
    findings = (finding(minimal=MINIMAL, first_bad=None), finding(minimal=MINIMAL))
    result = judged(attempt("tvm", "fails", *findings, rewrite=REWRITE))
    written = json.loads(result_json(result))
    assert [one["minimal"]["script"] for one in written["findings"]] == ["repro.py", "repro-2.py"]
    assert (written["schema"], written["rewrite"]["model"]) == (1, "rewritten.onnx")
    assert ["first_bad" in one for one in written["findings"]] == [True, False]
    assert result.files["rewrite.py"] == "out/a/w.py"
    assert b"out/a" not in result_json(result)
    assert msgspec.json.decode(msgspec.json.encode(result), type=Result) == result


def test_a_pass_on_the_cpu_does_not_answer_for_a_provider_that_we_lack():
    result = judged(attempt("onnxruntime", "passes", claim=Claim(device="DirectML")), named=False)
    assert (result.verdict, not result.quiet) == ("not-run", False)
    assert "DirectML" in result.reason


@pytest.mark.parametrize(("checked", "verdict"), [(True, "not-run"), (False, "reproduced")])
def test_a_scripts_own_check_counts_only_where_the_references_could_not_judge(checked, verdict):
    claim, script = Claim(complaint="mismatch"), Subject(kind="script", path="r.py", name="r.py")
    result = judged(
        attempt("tvm", "passes", claim=claim, values_checked=checked),
        attempt("tvm", "fails", finding(kind="mismatch"), claim=claim, subject=script),
    )
    assert result.verdict == verdict
    assert result.own_check_fails == checked
    assert ("own check fails here too" in comment(result).partition("\n")[0]) == checked


def test_the_reported_failure_comes_before_another_subjects():
    claim, other = Claim(complaint="mismatch"), replace(MODEL, name="other.onnx")
    result = judged(
        attempt("tvm", "fails", finding(), claim=claim),
        attempt("tvm", "fails", finding(kind="mismatch"), claim=claim, subject=other),
    )
    assert (result.subject, result.quiet) == ("other.onnx", False)


def test_models_of_one_name_are_told_apart():
    other = attempt("tvm", "passes", subject=replace(MODEL, path="prepared/2/net.onnx"))
    (note,) = judged(attempt("tvm", "fails", finding()), other).notes
    assert note == "This is about `net.onnx`. Another model or set of inputs passes."

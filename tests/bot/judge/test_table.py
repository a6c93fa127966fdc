"""Each row of the table: what is posted unasked, and the nearest cases that are not."""

from types import SimpleNamespace
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from bot.intake import Link, Report, read
from bot.judge import judge, would_start
from bot.judge.deviations import HIDES
from bot.render import comment
from runners.symptom import observed
from tests.support.results import MODEL, REWRITE, SCRIPT, attempt, finding, judged
from workers.contracts.deviation import Deviation, DeviationKind
from workers.contracts.observation import Gap, Node, Run, ScriptRun
from workers.contracts.subject import Claim, Prepared, Target
from workers.contracts.symptom import shown, state

ORT = "onnxruntime"
LACKS = "[ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation for {}(14) node"
RUNNING = (
    "Non-zero status code returned while running Gather node. Name:'g' Status Message: index out of bounds"
)
COS = finding(ORT, message=LACKS.format("Cos"), stage="load", culprit=(Node(name="c", op="Cos"),))
WRONG = finding(ORT, kind="mismatch", message="The output `y` differs", stage="run")
CRASH = finding(ORT, kind="crash", message="the process was killed by SIGFPE", stage="run")
PASTED = Claim(error=LACKS.format("Cos"), complaint="error")
OTHER = Claim(error=LACKS.format("Trilu"), complaint="error")
VALUES = Claim(complaint="mismatch")


def changed(*kinds, subject=MODEL):
    return replace(subject, deviations=tuple(Deviation(kind, "Something was changed.") for kind in kinds))


def posted(found, claim, subject=MODEL, verdict="reproduced", **more):
    result = judged(attempt(found.backend, "fails", found, claim=claim, subject=subject, **more))
    assert (result.verdict, result.quiet) == (verdict, result.silence is not None)
    return not result.quiet


@pytest.mark.parametrize(
    ("found", "claim", "speaks"),
    [
        (COS, PASTED, True),
        (COS, OTHER, False),
        (COS, Claim(), True),
        (COS, VALUES, False),
        (COS, Claim(complaint="speed"), False),
        (COS, Claim(platform="android"), False),
        (COS, replace(PASTED, platform="android"), True),
        (WRONG, VALUES, True),
        (WRONG, PASTED, False),
        (replace(WRONG, own_check=True), VALUES, False),
        (replace(WRONG, own_check=True), Claim(error="Not equal to tolerance", complaint="mismatch"), True),
        (CRASH, Claim(complaint="crash"), True),
        (CRASH, Claim(error="raise ChildDied()", complaint="error", told="crash"), True),
        (CRASH, PASTED, False),
    ],
)
def test_reproduced(found, claim, speaks):
    assert posted(found, claim) is speaks


def test_another_failure_stays_in_the_findings():
    result = judged(attempt(ORT, "fails", COS, claim=OTHER))
    assert [one.same_as_reported for one in result.findings] == [False]
    assert comment(result).startswith("**Fails on onnxruntime 0.26.0, but not as reported:**")


def test_a_pasted_warning_is_a_symptom():
    line = (
        "[W:onnxruntime:, frame.cc:8 Verify] Expected shape from model of {1,7} does not match actual shape"
    )
    warned = finding(ORT, kind="warning", message=line.replace("7", "3"))
    assert posted(warned, Claim(error=line, complaint="error"))
    assert not posted(warned, Claim(error=line, complaint="error", told="speed"))


def test_the_scripts_own_pasted_assertion_is_a_complaint_of_wrong_values():
    claim = Claim(error="AssertionError: a probability is below zero", complaint="error")
    script = ScriptRun(own_check="fails", check_error=claim.error, finished=False)
    assert not judged(attempt(ORT, "fails", WRONG, claim=claim), script=script).quiet
    assert judged(attempt(ORT, "fails", WRONG, claim=claim)).quiet


@pytest.mark.parametrize("subject", [changed("completed"), changed("repaired", subject=SCRIPT)])
def test_reproduced_on_a_completed_case(subject):
    assert posted(COS, PASTED, subject)
    assert posted(WRONG, VALUES, subject)
    assert not posted(COS, Claim(), subject)
    assert not posted(replace(WRONG, own_check=True), VALUES, subject)


def test_a_rebuilt_model_must_bring_the_error_back_and_add_to_it():
    rebuilt = changed("rebuilt")
    assert not posted(COS, PASTED, rebuilt)
    assert posted(COS, PASTED, rebuilt, rewrite=REWRITE)
    assert posted(replace(COS, fixed_in="1.2"), PASTED, rebuilt)
    assert posted(replace(COS, trigger="float64"), PASTED, rebuilt)
    assert not posted(COS, OTHER, rebuilt, rewrite=REWRITE)
    assert not posted(WRONG, VALUES, rebuilt, rewrite=REWRITE)


def test_invalid_model():
    invalid = finding(ORT, kind="invalid-model", message="index 9 is out of range", error=RUNNING, culprit=())
    assert posted(invalid, Claim(error=RUNNING, complaint="error"), verdict="invalid-model")
    assert not posted(invalid, PASTED, verdict="invalid-model")
    assert not posted(replace(invalid, error=None), Claim(), verdict="invalid-model")
    assert "index out of bounds" in comment(judged(attempt(ORT, "fails", invalid))).split("\n\n")[0]


@pytest.mark.parametrize(
    ("limit", "claim", "speaks"),
    [
        ({"says": ("has zero elements",)}, Claim(error="Input (x) has zero elements"), True),
        ({"says": ("has zero elements",)}, Claim(error=RUNNING), False),
        ({"stage": "compile"}, Claim(error="Error compiling model: too long"), True),
        ({"stage": "load"}, Claim(error="Error compiling model: too long"), False),
        ({}, Claim(), True),
        ({}, VALUES, False),
        ({"fatal": False}, Claim(complaint="speed"), False),
    ],
)
def test_predicted(limit, claim, speaks):
    static = finding("onnxruntime-coreml", evidence="static", **limit)
    result = judged(attempt("onnxruntime-coreml", "not-run", static, pool="cpu", claim=claim))
    assert (result.verdict, not result.quiet) == ("predicted", speaks)


SIGMOID = Gap(output="p", witness="ONNX's reference", got="0", wanted="5.6e-09")
AT_RUN_TIME = Claim(error=RUNNING, complaint="error")


@pytest.mark.parametrize(
    ("claim", "run", "script", "verdict", "speaks"),
    [
        (AT_RUN_TIME, {}, None, "not-reproduced", True),
        (Claim(), {}, None, "not-reproduced", False),
        (AT_RUN_TIME, {"made_up_inputs": True}, None, "not-reproduced", False),
        (PASTED, {"made_up_inputs": True}, None, "not-reproduced", True),
        (AT_RUN_TIME, {"stated_version": "0.1"}, None, "not-reproduced", False),
        (AT_RUN_TIME, {"stated_version": "0.1", "every_release": True}, None, "not-reproduced", True),
        (replace(AT_RUN_TIME, language="C#"), {}, None, "not-reproduced", False),
        (Claim(complaint="crash", platform="windows"), {}, None, "not-reproduced", False),
        (AT_RUN_TIME, {}, ScriptRun(finished=False), "not-run", False),
        (AT_RUN_TIME, {}, ScriptRun(errors=(RUNNING,)), "not-run", False),
        (Claim(complaint="crash"), {}, ScriptRun(died=True), "not-run", False),
        (VALUES, {}, ScriptRun(own_check="passes"), "not-reproduced", True),
        (VALUES, {}, ScriptRun(), "not-reproduced", False),
        (VALUES, {"not_finite": ("y",)}, ScriptRun(own_check="passes"), "not-run", False),
        (VALUES, {"gaps": (replace(SIGMOID, rounding=False),)}, None, "not-run", False),
    ],
)
def test_could_not_reproduce(claim, run, script, verdict, speaks):
    result = judged(attempt(ORT, "passes", claim=claim, **run), script=script)
    assert (result.verdict, not result.quiet) == (verdict, speaks)


def test_a_pass_of_the_model_is_not_posted_beside_a_script_that_could_not_be_read():
    passed = attempt(ORT, "passes", claim=AT_RUN_TIME)
    report = Report(claim=AT_RUN_TIME, targets=(passed.assignment.target,), unusable="it is not valid Python")
    result = judge(report, Prepared(subjects=(MODEL,)), [passed])
    assert (result.verdict, result.quiet) == ("not-reproduced", True)
    assert "not valid Python" in comment(result)


def test_an_observation_that_repeats_within_rounding_is_told_with_its_numbers():
    script = ScriptRun(own_check="fails", finished=False)
    result = judged(attempt(ORT, "passes", claim=VALUES, gaps=(SIGMOID,)), script=script)
    assert (result.verdict, result.quiet, result.own_check_fails) == ("not-run", True, True)
    assert "within rounding" in result.reason
    assert "`p` has 0 where ONNX's reference has 5.6e-09" in result.reason


CLAIMS = [
    PASTED,
    AT_RUN_TIME,
    VALUES,
    Claim(complaint="crash"),
    Claim(complaint="hang"),
    Claim(error="[W:onnxruntime:, a.cc:1 Check] a shape was not as declared", complaint="error"),
]
# Written out here, so that the test does not take the judge's word for what is harmless.
HARMLESS = {("paths", at) for at in range(len(CLAIMS))} | {
    ("system", 0),
    ("system", 1),
    ("language", 0),
    ("inputs", 0),
}


@given(
    claim=st.integers(0, len(CLAIMS) - 1),
    kinds=st.lists(st.sampled_from(get_args(DeviationKind)), max_size=3),
    on_the_run=st.booleans(),
    subject=st.sampled_from([MODEL, SCRIPT]),
    backend=st.sampled_from([ORT, "tvm", "onnxruntime-web"]),
)
def test_no_pass_is_posted_with_a_deviation_that_could_hide_the_symptom(
    claim, kinds, on_the_run, subject, backend
):
    deviations = changed(*kinds).deviations
    where = {"deviations": deviations} if on_the_run else {}
    subject = subject if on_the_run else replace(subject, deviations=deviations)
    passed = attempt(backend, "passes", claim=CLAIMS[claim], subject=subject, **where)
    result = judged(passed, script=ScriptRun(own_check="passes"))
    assert result.quiet == any((kind, claim) not in HARMLESS for kind in kinds)
    assert set(deviations) <= set(result.deviations)
    assert not kinds or "Something was changed" in comment(result)


def test_every_kind_of_deviation_has_its_effect_stated():
    assert set(HIDES) == set(get_args(DeviationKind))


def test_fixed_in_needs_the_symptom_gone_and_the_values_checked():
    passes = Run(backend=ORT, version="2", pool="cpu", outcome="passes")
    fails, unchecked = replace(passes, outcome="fails"), replace(passes, values_checked=False)
    assert state(shown(WRONG), passes, None) == state(shown(COS), unchecked, None) == "good"
    assert state(shown(WRONG), unchecked, None) == "unknown"
    assert state(shown(COS), fails, shown(replace(COS, version="2"))) == "bad"
    assert state(shown(COS), fails, observed(shown(COS).kind, LACKS.format("Sin"), release="2")) == "unknown"
    newest = replace(unchecked, newest=True)
    assert "Upgrade" not in comment(judged(attempt(ORT, "fails", WRONG, claim=VALUES, more=[newest])))


ASKING = Report(targets=(Target(backend=ORT),), claim=AT_RUN_TIME)
DEAD_LINK = SimpleNamespace(url="u", reason="a 404", ours=False)


def complaining(error=None, **fields):
    return replace(ASKING, claim=Claim(error=error, **{"complaint": "error", **fields}))


@pytest.mark.parametrize(
    ("report", "options", "verdict", "speaks"),
    [
        (ASKING, {}, "needs-info", True),
        (ASKING, {"available": ["tvm"]}, "needs-info", False),
        (replace(ASKING, private=True), {}, "needs-info", False),
        (replace(ASKING, targets=()), {}, "needs-info", False),
        (replace(ASKING, topic="question"), {}, "not-run", False),
        (replace(ASKING, needs_no_file=True), {}, "needs-info", False),
        (replace(ASKING, links=(Link(url="u"),)), {"failures": [DEAD_LINK]}, "needs-info", False),
        (complaining("BadImageFormatException: an incorrect format"), {}, "needs-info", False),
        (complaining("Load model from a.onnx failed:system error number 13"), {}, "needs-info", False),
        (complaining("Exception during initialization: a key was not found"), {}, "needs-info", True),
        (complaining(LACKS.format("Cos")), {}, "needs-info", False),
        (complaining(complaint="mismatch"), {}, "needs-info", False),
        (complaining(complaint="mismatch", compares=True), {}, "needs-info", True),
        (complaining(complaint="speed"), {}, "needs-info", False),
    ],
)
def test_a_request_for_a_file(report, options, verdict, speaks):
    result = judge(report, Prepared(), [], **options)
    assert (result.verdict, not result.quiet) == (verdict, speaks)
    if not report.links:
        assert would_start(report, options.get("available")) is speaks


def test_a_script_that_opens_a_missing_model_has_reached_one():
    report, lacking = complaining(complaint="crash"), Prepared(missing="the script loads `a.onnx`")
    assert judge(report, lacking, []).quiet
    assert not judge(report, replace(lacking, script=ScriptRun(missing_model=True)), []).quiet
    assert judge(ASKING, replace(lacking, script=ScriptRun(missing_module=True)), []).quiet


@pytest.mark.parametrize(
    ("title", "words", "asks"),
    [
        ("Gather fails", "It stops with", True),
        ("Gather fails", "The model is at https://models.example/detector and it stops with", False),
        ("Gather fails", "The check at https://example.org/x/blob/main/gather.cc#L9 is off:", False),
        ("Gather fails", "I cannot distribute the model. It stops with", False),
        ("Gather fails on the NovelExecutionProvider", "It stops with", False),
        ("Gather fails", "\n\n### Execution Provider\n\nOther / Unknown\n\n### Error", False),
        ("Gather fails", "\n\n### Execution Provider\n\nDefault CPU\n\n### Error", True),
        ("Gather fails", "It works with onnxruntime 1.21.0. It stops with", False),
        ("Gather fails", "It worked with onnxruntime 1.19.0. It stops with", True),
        ("Gather fails", "\n\n```cpp\nout = session->Run(options, names.data());\n```", False),
        ("How to run my custom op", "It stops with", False),
        ("The detection sample is broken", "It stops with", False),
    ],
)
def test_prose_can_veto_a_request(title, words, asks):
    text = f"onnxruntime 1.20.1. {words}\n\n```\n[ONNXRuntimeError] : 1 : FAIL : {RUNNING}\n```"
    report = read(text, title=title)
    assert (not report.has_material and not judge(report, Prepared(), []).quiet) is asks


@pytest.mark.parametrize(
    "title", ["Load model from a.onnx failed:an input has no type", "CPU and GPU results are not the same"]
)
def test_a_title_can_show_that_a_model_was_reached(title):
    assert would_start(read("I use onnxruntime 1.20.1, and need help.", title=title))


def test_a_complaint_of_speed_alone_starts_no_run():
    report = replace(ASKING, links=(Link(url="u"),))
    assert would_start(report)
    assert not would_start(replace(report, claim=Claim(complaint="speed")))


@pytest.mark.parametrize(
    ("found", "claim", "verdict", "speaks"),
    [
        (WRONG, VALUES, "reproduced", True),
        (WRONG, replace(VALUES, compares=True), "reproduced", False),
        (replace(WRONG, own_check=True), VALUES, "reproduced", False),
        (COS, PASTED, "reproduced", True),
        (COS, OTHER, "not-run", False),
        (COS, Claim(), "not-run", False),
        (None, PASTED, "not-run", False),
    ],
)
def test_the_cpu_speaks_for_a_gpu_only_with_the_reported_failure(found, claim, verdict, speaks):
    cpu = attempt(ORT, "fails", found, claim=claim) if found else attempt(ORT, "passes", claim=claim)
    cpu = replace(cpu, assignment=replace(cpu.assignment, beside_device=True))
    result = judged(attempt("onnxruntime-cuda", None, claim=claim, reason="no worker"), cpu)
    assert (result.verdict, not result.quiet) == (verdict, speaks)


@pytest.mark.parametrize(("claim", "speaks"), [(Claim(), False), (PASTED, True)])
def test_a_model_that_a_script_only_builds_is_called_invalid_only_for_the_pasted_error(claim, speaks):
    invalid = replace(COS, kind="invalid-model", error=COS.message)
    result = judged(attempt(ORT, "fails", invalid, claim=claim), script=ScriptRun())
    assert (result.verdict, not result.quiet) == ("invalid-model", speaks)


@pytest.mark.parametrize("finished", [True, False])
def test_a_refusal_that_the_script_expects_is_not_answered_with_invalid_model(finished):
    invalid = replace(COS, kind="invalid-model", error=COS.message)
    script = ScriptRun(finished=finished, errors=(COS.message,))
    result = judged(attempt(ORT, "fails", invalid, claim=PASTED), script=script)
    assert (result.verdict, result.quiet) == ("invalid-model", finished)


@pytest.mark.parametrize(
    ("words", "found", "speaks"),
    [
        ("The second row looks odd to me.", COS, False),
        ("The second row looks odd to me.", WRONG, True),
        ("The session doesn't load it.", COS, True),
    ],
)
def test_a_refusal_with_other_libraries_needs_words_of_failure(words, found, speaks):
    ran = attempt(ORT, "fails", found, subject=changed("packages"))
    report = read(f"# About onnxruntime\n\n{words}")
    assert judge(report, Prepared(subjects=(MODEL,)), [ran]).quiet is not speaks


MISFED = [
    "Got invalid dimensions for input: pixels for the following indices",
    "Unexpected input data type. Actual: (tensor(double)) , expected: (tensor(float))",
]


@pytest.mark.parametrize("error", MISFED)
def test_inputs_that_do_not_fit_need_no_model(error):
    error = f"[ONNXRuntimeError] : 2 : INVALID_ARGUMENT : {error}"
    assert judge(complaining(error=error), Prepared(), []).quiet


@pytest.mark.parametrize(("release", "speaks"), [("onnxruntime", False), ("onnxruntime 0.26.0", True)])
def test_a_refusal_that_nobody_tells_of_is_posted_only_from_the_reporters_release(release, speaks):
    report = read(f"# Cos ignores the sign\n\nWith {release}, every angle is taken to be positive.")
    assert judge(report, Prepared(subjects=(MODEL,)), [attempt(ORT, "fails", COS)]).quiet is not speaks

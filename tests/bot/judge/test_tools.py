"""A tool takes the blame, explains a difference, or stays out of a runtime's answer."""

from msgspec.structs import replace

from bot.intake import Report
from bot.judge import Attempt, judge
from bot.pipeline import Choices, Known, plan
from bot.render import comment
from tests.support.results import MODEL, SCRIPT, attempt, finding
from workers.contracts.observation import Node, ScriptRun, Setting
from workers.contracts.subject import Claim, Materials, Prepared, Target

CONVERSION = replace(SCRIPT, tool="skl2onnx@0.26.0")
WRONG = Claim(complaint="mismatch", compares=True, compared_with="scikit-learn")
RUNTIME = Target(backend="onnxruntime", version="0.26.0")
STEP = finding(
    "skl2onnx",
    kind="mismatch",
    stage="convert",
    culprit=(Node(name="", op="Normalizer"),),
    origin="step `norm` of the pipeline",
    became=(Node(name="n", op="ReduceMax"), Node(name="d", op="Div")),
)


def tool(outcome, *findings, **run):
    one = attempt("skl2onnx", outcome, *findings, subject=CONVERSION, **run)
    return replace(one, assignment=replace(one.assignment, beside_runtime=True))


def judged(*attempts, claim=WRONG, about=RUNTIME):
    prepared = Prepared(subjects=(MODEL, CONVERSION), script=ScriptRun(own_check="passes"))
    return judge(Report(claim=claim, targets=(about,)), prepared, attempts)


def test_the_headline_names_the_tool_its_tracker_and_what_works():
    settings = (Setting(description="pass `target_opset=15`"), Setting(description="convert in float64"))
    found = replace(STEP, cleared="onnxruntime@1.20.0", settings=settings)
    result = judged(attempt("onnxruntime", "passes"), tool("fails", found))
    assert (result.verdict, result.quiet) == ("reproduced", False)
    assert comment(result).splitlines()[:3] == [
        "**Reproduced, in skl2onnx 0.26.0:** `Normalizer` is converted wrongly. "
        "It is step `norm` of the pipeline, and became `ReduceMax` and `Div`.",
        "onnxruntime 1.20.0 is not at fault: it runs the graph as a reference does.",
        "To work around it, pass `target_opset=15`: the whole model then passes. It also passes if you "
        "convert in float64. Such bugs are filed at "
        "[onnx/sklearn-onnx](https://github.com/onnx/sklearn-onnx/issues).",
    ]


def test_a_runtime_is_not_cleared_without_evidence():
    assert "at fault" not in comment(judged(attempt("onnxruntime", "passes"), tool("fails", STEP)))


def test_a_runtimes_own_bug_comes_first_but_not_the_scripts_check():
    own = attempt("onnxruntime", "fails", finding("onnxruntime", kind="mismatch"))
    assert judged(tool("fails", STEP), own).findings[0].backend == "onnxruntime"
    check = finding("onnxruntime", kind="mismatch", own_check=True)
    result = judged(attempt("onnxruntime", "fails", check, subject=SCRIPT), tool("fails", STEP))
    assert [one.backend for one in result.findings] == ["skl2onnx"]


def test_an_invalid_graph_is_the_bug_of_the_tool_that_wrote_it():
    said = {"kind": "invalid-model", "error": "Type Error: bound to different types"}
    refused = attempt("onnxruntime", "fails", finding("onnxruntime", **said))
    result = judged(refused, tool("fails", replace(STEP, **said)), claim=Claim(error=said["error"]))
    assert (result.verdict, result.findings[0].backend, result.quiet) == ("reproduced", "skl2onnx", False)


def test_a_tools_pass_answers_nothing_about_a_runtime():
    result = judged(attempt("onnxruntime", "not-run", reason="no worker"), tool("passes"))
    assert (result.verdict, result.runs[1].asked) == ("not-run", False)


def test_an_explanation_is_no_bug_and_no_failure_to_reproduce():
    result = judged(attempt("onnxruntime", "passes"), tool("passes", explanation="float32 moves a threshold"))
    assert (result.verdict, result.reason, result.quiet) == ("not-run", "float32 moves a threshold", True)


def test_a_tool_is_not_why_a_gpu_differs_from_the_cpu():
    gpu, claim = Target(backend="onnxruntime-cuda"), Claim(complaint="mismatch", compares=True)
    assert judged(tool("fails", STEP), claim=claim, about=gpu).quiet
    assert not judged(tool("fails", STEP), about=gpu).quiet


def test_a_tool_gets_only_its_own_subject_and_is_waited_for():
    materials, prepared = Materials(targets=(RUNTIME,)), Prepared(subjects=(CONVERSION, MODEL))
    first, second = plan.assignments(materials, prepared, Choices())
    assert (first.target, first.subject) == (Target(backend="skl2onnx", version="0.26.0"), CONVERSION)
    assert (first.beside_runtime, second.subject) == (True, MODEL)
    assert len(plan.assignments(materials, prepared, Choices(backends=(RUNTIME,)))) == 1
    attempts = (Attempt(first), attempt("onnxruntime", "fails", finding("onnxruntime")))
    assert Known(report=Report(), materials=materials, prepared=prepared, attempts=attempts).result() is None

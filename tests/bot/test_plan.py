"""What is run where."""

import pytest

from bot.intake import Report
from bot.intake.targets import parse_target
from bot.pipeline import plan
from tests.support.results import MODEL
from workers.contracts.observation import ScriptRun
from workers.contracts.subject import Claim, Prepared, Subject, Target

SCRIPT = Subject(kind="script", path="prepared/repro.py", name="repro.py")
PACKAGE = Subject(kind="coreml", path="prepared/m.mlpackage", name="m.mlpackage")
REPORT = Report(targets=(Target(backend="tvm", version="0.26.0", options={"fused": True}),))


def planned(report=REPORT, subjects=(MODEL,), scripted=(), **choices):
    prepared = Prepared(subjects=subjects, backends=scripted)
    return plan.assignments(plan.materials(report, []), prepared, plan.Choices(**choices))


def test_the_reported_backend_is_investigated_and_the_others_run_once():
    asked, table = planned(table=("tvm", "onnxruntime", "onnxruntime-objc"))
    assert (asked.target, asked.asked, asked.newest) == (REPORT.targets[0], True, True)
    assert (table.target, table.asked, table.rewrite) == (Target(backend="onnxruntime"), False, False)


def test_a_chosen_backend_runs_alone_with_the_reporters_version_and_options():
    [one] = planned(backends=(parse_target("tvm"),), table=("onnxruntime",), exact=True)
    assert (one.target, one.exact) == (REPORT.targets[0], False)
    [one] = planned(backends=(parse_target("TVM@v0.27.0"),) * 2, exact=True)
    assert (one.target.version, one.target.options, one.exact) == ("0.27.0", {"fused": True}, True)


def test_with_no_backend_named_the_script_decides_then_the_defaults():
    report = Report(versions={"apache-tvm": "0.25.0"})
    assert planned(report, scripted=("tvm",), defaults=("wonnx",))[0].target.version == "0.25.0"
    assert planned(report, defaults=("wonnx@0.5.0",))[0].target == Target(backend="wonnx", version="0.5.0")
    assert planned(report)[0].target.backend == "onnxruntime"


def test_a_script_goes_only_to_its_own_backend_and_its_package_to_the_mac():
    chosen = (Target(backend="coremltools"), Target(backend="tvm"))
    found = planned(subjects=(SCRIPT, PACKAGE), scripted=("coremltools",), backends=chosen)
    assert [(one.pool, one.subject) for one in found] == [("cpu", SCRIPT), ("macos-arm", PACKAGE)]


@pytest.mark.parametrize("text", ["tensorflow", "tvm@", "tvm@--index-url", "tvm@1.0 six", "tvm@../x"])
def test_a_bad_target_is_refused(text):
    with pytest.raises(ValueError, match=r"unknown backend|not a version"):
        parse_target(text)


def test_a_script_after_its_models_runs_only_on_the_backend_that_it_called():
    chosen = (Target(backend="onnxruntime"), Target(backend="onnxruntime-cuda"))
    prepared = Prepared(subjects=(MODEL, SCRIPT), backends=("onnxruntime",))
    assert plan.subjects(chosen[0], "cpu", prepared) == [MODEL, SCRIPT]
    assert plan.subjects(chosen[1], "linux-gpu", prepared) == [MODEL]


def test_a_script_for_a_gpu_is_run_on_the_cpu_too_at_the_release_of_its_day():
    report = Report(targets=(Target(backend="tvm-cuda"),))
    prepared = Prepared(subjects=(SCRIPT,), script=ScriptRun(), releases={"tvm-cuda": "0.25.0"})
    gpu, cpu = plan.assignments(plan.materials(report, []), prepared, plan.Choices())
    assert (gpu.target.version, gpu.beside_device) == ("0.25.0", False)
    assert (cpu.target, cpu.pool, cpu.beside_device) == (Target(backend="tvm", version="0.25.0"), "cpu", True)


@pytest.mark.parametrize(("error", "count"), [("It has no kernel", 2), (None, 1)])
def test_a_model_that_fails_on_a_gpu_is_tried_on_the_cpu_if_there_is_an_error_to_match(error, count):
    found = planned(Report(targets=(Target(backend="onnxruntime-cuda"),), claim=Claim(error=error)))
    assert [one.beside_device for one in found] == [False, True][:count]


def test_a_question_gets_core_mls_forecast_without_a_mac():
    _, forecast = planned(forecast=True)
    assert (forecast.target.backend, forecast.pool, forecast.asked) == ("onnxruntime-coreml", "cpu", False)

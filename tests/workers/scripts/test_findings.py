"""A script's record is a finding only when the backend is at fault."""

import pytest

from runners import backends
from workers.contracts.subject import Claim
from workers.scripts.ending import early_stop, script_run
from workers.scripts.findings import likeliest
from workers.scripts.record import BuildTarget, Check, Comparison, Progress, Raised, Record, Stage

TVM = backends.find("tvm")
PASTED = Claim(error="InternalError: the shape of the slot has not been computed", complaint="error")
WRONG = Claim(complaint="mismatch")
RAN = tuple(Stage(backend="tvm", name=name, busy=False) for name in ("compile", "run"))
STUCK = (Stage(backend="tvm", name="compile", busy=True),)
VULKAN = {"targets": (BuildTarget(kind="vulkan"),)}


def failing(message="something else went badly", caught=False, stages=RAN, record=None, **fields):
    failure = Raised(key="1", message=message, caught=caught, **{"exception": "InternalError", **fields})
    progress = (Progress(failure="1", code=int(not caught)),)
    return Record(failures=(failure,), stages=stages, progress=progress, **record or {})


def ending(code, **fields):
    return Record(stages=RAN, progress=(Progress(code=code),), **fields)


@pytest.mark.parametrize(
    ("record", "claim", "kind"),
    [
        (failing("the shape of the slot has not been computed", True, backend="tvm"), PASTED, "error"),
        (failing(backend="tvm", stage="compile"), PASTED, "error"),
        (failing(backend="tvm"), PASTED, None),
        (failing(backend="tvm"), Claim(), "error"),
        (failing(backend="tvm", exception="DiagnosticError"), Claim(), None),
        (failing(backend="tvm", stage="compile", record={"renamed": True}), PASTED, None),
        (failing(backend="tvm", stage="run", record=VULKAN), PASTED, None),
        (failing("the shape of the slot has not been computed", backend="tvm", cause="api"), PASTED, None),
        (failing(library="torch"), WRONG, None),
        (failing(caught=True, exception="NameError"), PASTED, None),
        (failing(cause="comparison"), WRONG, "mismatch"),
        (failing(cause="rounding"), WRONG, None),
        (failing(cause="comparison", stages=()), WRONG, None),
        (failing(cause="comparison", record={"comparisons": (Comparison(wrong=False),)}), WRONG, None),
        (failing(caught=True, backend="tvm", stage="compile", cause="expected"), Claim(), None),
        (ending(0), PASTED, None),
        (ending(0, checks=(Check(agree=False),)), WRONG, "mismatch"),
        (ending(1), WRONG, "mismatch"),
        (ending(1), PASTED, None),
        (ending(0, status="crash", message="killed by SIGSEGV"), Claim(), None),
        (Record(stages=STUCK, status="crash", message="killed by SIGSEGV"), Claim(), "crash"),
        (Record(stages=RAN, status="crash", message="killed by SIGSEGV"), Claim(), None),
        (Record(stages=RAN, status="crash", message="killed by SIGSEGV"), Claim(complaint="crash"), "crash"),
        (Record(stages=STUCK, status="hang"), Claim(complaint="hang"), None),
        (Record(stages=STUCK, status="fault", message="out of memory"), PASTED, None),
    ],
)
def test_findings(record, claim, kind):
    seen = likeliest(record, TVM, claim)
    assert (seen and seen.kind) == kind


@pytest.mark.parametrize(
    "record",
    [
        failing(library="torch"),
        failing(caught=True, exception="NameError"),
        ending(3),
        Record(stages=STUCK, status="hang"),
        Record(stages=RAN, status="crash", message="killed by SIGSEGV"),
        Record(stages=RAN, status="fault", message="out of memory"),
    ],
)
def test_a_script_that_stopped_for_any_reason_has_not_finished(record):
    assert early_stop(record).reason
    assert not script_run(record).finished


def test_its_own_check_passes_only_if_it_made_one_and_got_to_its_end():
    checks = (Check(agree=True),)
    assert script_run(ending(0, checks=checks)).own_check == "passes"
    assert script_run(ending(0)).own_check is script_run(ending(1, checks=checks)).own_check is None


def test_a_script_for_relay_is_told_that_it_is_gone():
    record = failing("No module named 'tvm.relay'", stages=(), exception="ModuleNotFoundError", cause="api")
    assert "uses Relay, which TVM removed" in early_stop(record).reason


def test_a_file_that_an_earlier_script_never_got_to_write_is_not_asked_for():
    first = Raised(key="1", exception="UnpicklingError", message="weights only", caught=False)
    second = Raised(key="2", exception="OSError", message="", caught=False, cause="file", thing="net.onnx")
    record = Record(failures=(first, second), progress=(Progress(failure="2", code=1),))
    assert "UnpicklingError" in early_stop(record).reason
    assert not script_run(record).missing_model

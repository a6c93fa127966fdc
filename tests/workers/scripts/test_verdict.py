"""A script's record is a bug only when the backend is at fault."""

import pytest

from workers.contracts.subject import Claim
from workers.scripts.record import BuildTarget, Comparison, Failure, Progress, Record, Stage
from workers.scripts.verdict import Fails, Passes, Unsettled, judge

PASTED = Claim(error="InternalError: the shape of the slot has not been computed", complaint="error")
WRONG = Claim(complaint="mismatch")
RAN = tuple(Stage(backend="tvm", name=name, busy=False) for name in ("compile", "run"))
STUCK = (Stage(backend="tvm", name="compile", busy=True),)


def failing(message="something else went badly", caught=False, stages=RAN, record=None, **fields):
    failure = Failure(key="1", message=message, caught=caught, **{"exception": "InternalError", **fields})
    progress = (Progress(failure="1", code=int(not caught)),)
    return Record(failures=(failure,), stages=stages, progress=progress, **record or {})


def ending(code, **fields):
    return Record(stages=RAN, progress=(Progress(code=code),), **fields)


@pytest.mark.parametrize(
    ("record", "claim", "verdict"),
    [
        (failing("the shape of the slot has not been computed", True, backend="tvm"), PASTED, Fails),
        (failing(backend="tvm", stage="compile"), PASTED, Fails),
        (failing(backend="tvm"), PASTED, Unsettled),
        (failing(backend="tvm", exception="DiagnosticError"), Claim(), Unsettled),
        (failing(backend="tvm", stage="compile", record={"renamed": True}), PASTED, Unsettled),
        (
            failing(backend="tvm", stage="run", record={"targets": (BuildTarget(kind="vulkan"),)}),
            PASTED,
            Unsettled,
        ),
        (failing(library="torch"), WRONG, Unsettled),
        (failing(caught=True, exception="NameError"), PASTED, Unsettled),
        (failing(cause="comparison"), WRONG, Fails),
        (failing(cause="comparison", stages=()), WRONG, Unsettled),
        (failing(cause="comparison", record={"comparisons": (Comparison(wrong=False),)}), WRONG, Passes),
        (failing(caught=True, backend="tvm", stage="compile", cause="expected"), Claim(), Passes),
        (ending(0), PASTED, Passes),
        (ending(1), WRONG, Fails),
        (ending(1), PASTED, Unsettled),
        (ending(0, status="crash", message="killed by SIGSEGV"), Claim(), Passes),
        (Record(stages=STUCK, status="crash", message="killed by SIGSEGV"), Claim(), Fails),
        (Record(stages=RAN, status="crash", message="killed by SIGSEGV"), Claim(), Unsettled),
        (Record(stages=STUCK, status="hang"), Claim(complaint="hang"), Fails),
        (Record(stages=STUCK, status="hang"), Claim(), Unsettled),
        (Record(stages=STUCK, status="fault", message="out of memory"), PASTED, Unsettled),
    ],
)
def test_verdicts(record, claim, verdict):
    assert type(judge(record, claim, "", "tvm", "tvm")) is verdict


def test_values_that_are_only_printed_were_not_checked():
    assert not judge(ending(0), WRONG, "print(result)", "tvm", "tvm").values_checked
    assert judge(ending(0), WRONG, "assert result == 1", "tvm", "tvm").values_checked


def test_a_script_for_relay_is_told_that_it_is_gone():
    record = failing("No module named 'tvm.relay'", stages=(), exception="ModuleNotFoundError", cause="api")
    assert "uses Relay, which TVM removed" in judge(record, WRONG, "", "tvm", "tvm").reason

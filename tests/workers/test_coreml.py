import warnings

import numpy as np
import pytest

from runners import backends
from runners.adapters.coreml import COMPILE_WARNING, compiling
from runners.calls.runner import Runner
from runners.errors import NotRun
from runners.host import this_host
from tests.support.accelerators import investigated, package
from workers.contracts.observation import Tensor
from workers.contracts.subject import Assignment, Subject, Target
from workers.coreml.packages import Description, _on_a_mac, made_up, wrong_values


def test_a_package_with_too_high_a_rank_is_predicted_to_fail(tmp_path):
    found = investigated(tmp_path, package(tmp_path, too_high=True), "coremltools")
    (finding,) = found.findings
    (node,) = finding.culprit
    assert (finding.evidence, node.op, node.inputs[0].shape) == ("static", "reshape", (1, 2, 4, 4))
    assert found.runs[0].outcome == "not-run"


def test_a_file_that_is_no_core_ml_model_is_named(tmp_path):
    (tmp_path / "broken.mlmodel").write_bytes(b"\xff" * 40)
    subject = Subject(kind="coreml", path="broken.mlmodel", name="broken.mlmodel")
    (run,) = investigated(tmp_path, subject, "coremltools").runs
    assert run.outcome == "not-run"
    assert "cannot read `broken.mlmodel`" in run.reason


def test_a_short_budget_is_no_hang(tmp_path):
    backend, subject = (
        backends.find("coremltools"),
        Subject(kind="coreml", path="a.mlmodel", name="a.mlmodel"),
    )
    assignment = Assignment(
        subject=subject, target=Target(backend=backend.name), pool="macos-arm", seconds=0.01
    )
    runner = Runner(this_host(), backend, backends.default_version(backend), tmp_path)
    with runner, pytest.raises(NotRun, match="time ran out"):
        _on_a_mac(assignment, runner, Description((), ()), None, None)


def test_the_compile_warning_is_raised_and_others_are_not():
    with compiling():
        warnings.warn("deprecated", stacklevel=1)
    with pytest.raises(RuntimeError, match=r"^compiler error$"), compiling():
        text = f"{COMPILE_WARNING} Underlying exception message was: compiler error"
        warnings.warn(text, RuntimeWarning, stacklevel=1)


RIGHT = {"y": np.linspace(0, 9, 12, dtype="float32").reshape(3, 4)}
ROUNDED = {"y": RIGHT["y"].astype("float16")[None]}
WRONG = {"y": RIGHT["y"][::-1]}


@pytest.mark.parametrize(
    ("actual", "on_cpu", "expected", "blamed", "settled"),
    [
        (ROUNDED, None, RIGHT, False, True),
        (WRONG, ROUNDED, RIGHT, True, True),
        (WRONG, WRONG, RIGHT, False, False),
        (WRONG, None, RIGHT, False, False),
        (WRONG, None, {}, False, False),
    ],
)
def test_wrong_values_need_two_witnesses(actual, on_cpu, expected, blamed, settled):
    wrong, checked = wrong_values(actual, on_cpu, expected)
    assert (bool(wrong), checked) == (blamed, settled)


def test_missing_inputs_are_made_up():
    inputs = (Tensor(name="image", dtype="uint8", shape=(2, 2, 3)), Tensor(name="scale", dtype="float32"))
    feeds = made_up(inputs, {"scale": 3.0})
    assert (feeds["image"].shape, feeds["image"].dtype, feeds["scale"]) == ((2, 2, 3), "uint8", 3.0)
    with pytest.raises(NotRun, match="`words`"):
        made_up((Tensor(name="words"),), {})

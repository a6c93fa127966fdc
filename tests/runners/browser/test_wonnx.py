"""wonnx in a real Chromium, and the ways in which a page can die."""

import dataclasses

import numpy as np
import pytest

from runners import backends
from runners.adapters.browser import chromium
from runners.calls.runner import Runner
from runners.host import this_host
from tests.support.browser import CHECK, Bench, bench, model

X = np.array([[-1, 0, 2, 5]], np.float32)
RELU = model("g (float[1,4] x) => (float[1,4] y) { y = Relu(x) }")


@pytest.fixture(scope="module")
def wonnx(tmp_path_factory):
    with bench("wonnx", "0.5.1", tmp_path_factory) as warm:
        yield warm


def assert_healthy(warm):
    outcome = warm.trial(RELU, {"x": X})
    assert outcome.status == "pass", outcome.message
    np.testing.assert_array_equal(outcome.outputs[0]["y"], X.clip(0), strict=True)
    return outcome


def test_flat_outputs_get_their_declared_shape_and_type(wonnx):
    cast = model("g (float[1,4] x) => (int32[1,4] y) { y = Cast <to=6> (x) }")
    np.testing.assert_array_equal(
        wonnx.trial(cast, {"x": X}).outputs[0]["y"], X.astype(np.int32), strict=True
    )


def test_a_session_error_keeps_its_text(wonnx):
    shapeless = model("g (float[1,4] x) => (float[1,4] y) { r = Relu(x)\n y = Neg(r) }")
    outcome = wonnx.trial(shapeless, {"x": X})
    assert (outcome.status, outcome.stage, outcome.exception) == ("error", "load", "SessionError")
    assert "output node for output r not found" in outcome.message


def test_a_panic_is_an_error_with_its_text_and_not_a_hang(wonnx):
    outcome = wonnx.trial(
        model("g (float[1,4] x) => (float[1,4] y) { y = Transpose <perm=[7,0]> (x) }"), {"x": X}
    )
    assert (outcome.status, outcome.exception) == ("error", "Panic")
    assert "out of range for slice" in outcome.message
    assert_healthy(wonnx)


def test_an_input_that_the_api_cannot_take_is_not_run(wonnx):
    cast = model("g (int32[1,4] x) => (float[1,4] y) { y = Cast <to=1> (x) }")
    outcome = wonnx.trial(cast, {"x": X.astype(np.int32)})
    assert outcome.status == "fault"
    assert "no int32 input" in outcome.message


def test_a_page_compares_values(wonnx):
    assert wonnx.open(wonnx.page(RELU, {"x": X}, {"y": X.clip(0) + 1e-6})).status == "pass"
    shown = wonnx.open(wonnx.page(RELU, {"x": X}, {"y": X}))
    assert (shown.exception, shown.message) == ("Mismatch", "y[0] is 0, not -1")
    assert wonnx.open(wonnx.page(RELU, {"x": X}, {"y": X * np.nan})).exception == "Mismatch"


def test_a_name_in_a_page_stays_text(wonnx):
    name = '</script><!--"\u2028<b>'
    odd = model("g (float[1,4] x) => (float[1,4] y) { y = Relu(x) }")
    odd.graph.output[0].name = odd.graph.node[0].output[0] = name
    assert wonnx.open(wonnx.page(odd, {"x": X}, {name: X})).message == f"{name}[0] is 0, not -1"


def during_a_trial(sabotage):
    """A script for the guest that runs a trial, and harms the browser once the model has loaded."""
    return f"""
import contextlib, pathlib, numpy
from runners.backends import spec, wonnx
from runners.adapters.browser.browser import browser

def stage(name):
    if name == "run":
        tab = browser().tab()
        with contextlib.suppress(Exception):
            {sabotage}

pathlib.Path("m.onnx").write_bytes({RELU.SerializeToString()!r})
feeds = [{{"x": numpy.ones((1, 4), "float32")}}]
wonnx.run(spec.Trial(pathlib.Path("m.onnx"), feeds, {{}}, stage, lambda **_: None))
"""


@pytest.mark.parametrize(
    ("sabotage", "words"),
    [
        ("tab.goto('chrome://crash')", "tab crashed"),
        ("tab.evaluate('devices.forEach((d) => GPUDevice.prototype.destroy.call(d))')", "device was lost"),
    ],
)
def test_a_dead_tab_or_device_is_a_crash_and_is_replaced(wonnx, sabotage, words):
    outcome = wonnx.runner.script(during_a_trial(sabotage))
    assert outcome.status == "crash", outcome.message
    assert words in outcome.message
    assert_healthy(wonnx)


WAIT_FOR_BROWSERS_TO_END = """
import pathlib, time

def browsers():
    try:
        return any(b"--type=" in path.read_bytes() for path in pathlib.Path("/proc").glob("[0-9]*/cmdline"))
    except OSError:  # One has just ended.
        return True

while browsers():
    time.sleep(0.1)
"""


def test_a_page_that_hangs_leaves_nothing_spinning(wonnx):
    assert_healthy(wonnx)
    stuck = wonnx.runner.guest.call(CHECK, seconds=5, html="<script>while (true);</script>")
    assert stuck.status == "hang"
    assert wonnx.runner.script(WAIT_FOR_BROWSERS_TO_END, seconds=60).status == "pass"


def with_a_gpu(tmp_path):
    """A trial in a guest that has been told to look for a hardware adapter."""
    lent = chromium.access()
    told = dataclasses.replace(lent, variables={**lent.variables, chromium.HAS_GPU: "1"})
    backend = dataclasses.replace(backends.find("wonnx"), access=lambda: told)
    with Runner(this_host(), backend, "0.5.1", tmp_path) as runner:
        return assert_healthy(Bench(runner, tmp_path))


def test_a_gpu_that_does_not_answer_leaves_swiftshader(tmp_path, monkeypatch):
    monkeypatch.setenv("WHICHOP_GPU", "software")
    assert "software adapter (google swiftshader)" in with_a_gpu(tmp_path).told.device


@pytest.mark.hardware
def test_a_gpu_is_used(tmp_path):
    if not chromium.access().devices:
        pytest.skip("needs a GPU with a Vulkan driver")
    assert "hardware adapter" in with_a_gpu(tmp_path).told.device

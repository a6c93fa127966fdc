"""The `macos-arm` pool, on a Mac."""

import os
import socket
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from runners import backends
from runners.backends import coreml, coreml_options
from runners.calls.runner import Runner
from runners.devices import apple
from runners.environments.uv import find_python
from runners.formats import wire
from runners.host import this_host
from runners.sandbox.seatbelt import USER_FOLDERS
from tests.support.accelerators import (
    HEALTHY,
    HEALTHY_OUTPUT,
    IMAGE,
    UNKNOWN_RANK,
    investigated,
    package,
    parsed,
    require,
    saved,
)
from workers.releases.proof import examine

pytestmark = pytest.mark.hardware


@pytest.fixture(scope="module", autouse=True)
def mac():
    require(apple.access, "macos-arm")


def provider(folder, version="1.32.0"):
    return Runner(this_host(), backends.find("onnxruntime-coreml"), version, folder)


@pytest.mark.parametrize("name", ["onnxruntime-coreml", "coremltools", "onnx-coreml", "tvm-metal"])
def test_a_known_good_model_passes(name):
    if name == "onnx-coreml" and not find_python(this_host(), coreml.OLD_PYTHON):
        pytest.skip("onnx-coreml needs an x86-64 Python 3.7, under Rosetta")
    proof = examine(this_host(), backends.find(name))
    assert proof.reason is None
    assert "macOS" in proof.device


@pytest.mark.parametrize("version", ["1.20.1", "1.32.0"])
@pytest.mark.parametrize("model_format", ["NeuralNetwork", "MLProgram"])
def test_both_formats_run_on_old_and_new_releases(tmp_path, version, model_format):
    options = coreml_options.changed({}, ModelFormat=model_format, MLComputeUnits="CPUOnly")
    with provider(tmp_path, version) as runner:
        outcome = runner.trial(saved(tmp_path, parsed(HEALTHY)), {"x": IMAGE}, options=options)
    assert outcome.status == "pass", outcome.message
    np.testing.assert_allclose(outcome.outputs[0]["y"], HEALTHY_OUTPUT, atol=1e-2)
    assert "Core ML ran 2 of 2 nodes, in 1 partition." in outcome.told.notes


def test_what_is_predicted_happens(tmp_path):
    found = investigated(tmp_path, parsed(UNKNOWN_RANK), "onnxruntime-coreml", "1.21.1", "macos-arm")
    finding = found.findings[0]
    assert finding.evidence == "executed"
    assert "Unable to get shape for output" in finding.message
    assert "Squeeze" in [node.op for node in finding.culprit]


def test_a_package_predicts(tmp_path):
    wire.save(tmp_path / "inputs", {"x": IMAGE})
    wire.save(tmp_path / "expected", {"y": IMAGE.reshape(2, 2, 2, 2, 2).max(axis=4)})
    subject = replace(package(tmp_path), inputs="inputs", expected="expected")
    run = investigated(tmp_path, subject, "coremltools", pool="macos-arm").runs[0]
    assert (run.outcome, run.values_checked) == ("passes", True), run.reason


def test_a_compile_warning_is_a_failure(tmp_path):
    found = investigated(tmp_path, package(tmp_path, too_high=True), "coremltools", pool="macos-arm")
    assert [(finding.evidence, finding.stage) for finding in found.findings] == [("executed", "compile")]


def test_the_sandbox_holds(tmp_path, monkeypatch):
    secret, folder = tmp_path / "secret", tmp_path / "job"
    secret.write_text("planted")
    folder.mkdir()
    monkeypatch.setenv("PLANTED", "planted")
    with socket.create_server(("127.0.0.1", 0)) as listener, provider(folder) as runner:
        attempts = {
            f"open({str(secret)!r})": "PermissionError",
            f"open({str(folder / 'new')!r}, 'w')": "PermissionError",
            f"import socket; socket.create_connection({listener.getsockname()!r}, 5)": "PermissionError",
            f"import os; os.kill({os.getpid()}, 0)": "PermissionError",
            "import os; os.environ['PLANTED']": "KeyError",
            "open('scratch', 'w')": None,
        }
        assert {source: runner.script(source).exception for source in attempts} == attempts


def test_core_mls_caches_go_with_the_job(tmp_path):
    roots = [*(Path(os.confstr(name)) for name in USER_FOLDERS), Path.home() / "Library/Caches"]

    def kept():
        return {
            path
            for root in roots
            for name in ("whichop-*", "onnxruntime*", "*.mlmodelc")
            for path in root.glob(name)
        }

    before = kept()
    with provider(tmp_path) as runner:
        assert runner.trial(saved(tmp_path, parsed(HEALTHY)), {"x": IMAGE}).status == "pass"
    assert kept() <= before

"""A backend that is written as the first manual showed keeps working."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import onnx

import runners
from tests.support.engines import parse

MODULE = '''\
"""ONNX's reference evaluator."""

from __future__ import annotations

from runners.backends.spec import Backend, Requirements, Trial, Values


def run(trial: Trial) -> list[Values]:
    from onnx.reference import ReferenceEvaluator

    trial.stage("load")
    session = ReferenceEvaluator(str(trial.model))
    trial.stage("run")
    return [dict(zip(session.output_names, session.run(None, feeds))) for feeds in trial.feeds]


REPRO = """from onnx.reference import ReferenceEvaluator


def run(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)
"""

BACKENDS = (
    Backend(
        name="onnx-reference",
        title="ONNX reference",
        family="onnx-reference",
        pools=("cpu",),
        package="onnx",
        default_version="1.24.0",
        requirements=lambda version: Requirements((f"onnx=={version}",)),
        run=run,
        repro=lambda options: REPRO,
    ),
)
'''


def test_a_backend_with_only_the_first_fields(tmp_path):
    package = shutil.copytree(Path(runners.__file__).parent, tmp_path / "runners")
    (package / "backends" / "reference.py").write_text(MODULE)
    onnx.save(parse("g (float[2] x) => (float[2] y) { y = Relu(x) }"), tmp_path / "net.onnx")

    def whichop(*words):
        command = [sys.executable, "-m", "bot", *words, "--backend", "onnx-reference"]
        variables = {**os.environ, "PYTHONPATH": str(tmp_path)}
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True).stdout

    assert "ok  onnx-reference 1.24.0" in whichop("doctor")
    assert "ONNX reference 1.24.0" in whichop("run", "net.onnx", "--offline", "--out", "out")
    assert '"outcome": "passes"' in (tmp_path / "out" / "result.json").read_text()

"""The real workflow from an event to a comment, under `act`, with no network but loopback."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from runners.host import this_host
from tests.support import dilation, tools

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a network namespace")
def test_an_opened_issue_gets_its_comment(tmp_path):
    source, python, wheels = tmp_path / "source", tmp_path / "python", tmp_path / "wheels"
    for part in ("bot", "workers", "runners", "infra/action"):
        shutil.copytree(ROOT / part, source / part, ignore=shutil.ignore_patterns("__pycache__"))
    for part in ("pyproject.toml", "constraints.txt", "README.md"):
        shutil.copy(ROOT / part, source)
    python.mkdir()
    (python / "python3").symlink_to(Path(sys.executable).resolve())
    # The workflow sets a small limit on its cache, which would evict the other tests' environments.
    caches = this_host().cache / "test-tools" / "action"
    variables = os.environ | {
        "PATH": f"{python}:{os.defpath}",
        "UV_CACHE_DIR": str(caches / "uv"),
        "WHICHOP_CACHE_DIR": str(caches / "whichop"),
        "SOURCE": str(source),
        "PYTHON_FOLDER": str(python),
        "ARTIFACTS": str(tmp_path / "artifacts"),
    }

    filling = variables | {"RUNNER_TEMP": str(tmp_path), "GITHUB_PATH": os.devnull}
    run(source / "infra/action/install", env=filling)
    pip = tmp_path / "whichop-venv/bin/pip"
    run(pip, "download", "--quiet", "--constraint", ROOT / "constraints.txt", "--dest", wheels, "uv")
    run(
        sys.executable,
        "-m",
        "bot",
        "run",
        "-",
        "--backend",
        "onnxruntime",
        input=dilation.report(3),
        env=variables,
    )

    offline = {"UV_OFFLINE": "1", "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)}
    offline |= {
        "ACT_DISABLE_VERSION_CHECK": "1",
        "XDG_CONFIG_HOME": str(tmp_path),
        "XDG_CACHE_HOME": str(tmp_path),
    }
    namespace = ["bwrap", "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/"]
    act = [sys.executable, "-m", "tests.support.act", tmp_path, tools.conda("act=0.2.87") / "act"]
    log = run(*namespace, *act, cwd=ROOT, env=variables | offline)

    (comment,) = json.loads((tmp_path / "comments.json").read_text())
    assert dilation.answers(comment.partition("\n")[2], 3), log
    assert (tmp_path / "artifacts/whichop-files/minimal.onnx").is_file()

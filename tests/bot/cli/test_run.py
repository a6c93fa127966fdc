"""`whichop run`, as people call it."""

import contextlib
import functools
import json
import logging
import os
import pty
import shlex
import signal
import subprocess
import sys
import uuid
from functools import partial
from pathlib import Path

import numpy as np
import onnx.parser
import pytest

from bot.cli import main
from bot.cli.local.sources import gather_sources
from bot.cli.progress import Progress
from runners.host import this_host
from tests.support import dilation, github_objects
from tests.support.engines import floats, parse
from tests.support.github import FakeGitHub
from tests.support.service import whichop
from tests.support.waiting import wait_for
from workers.contracts.subject import Prepared
from workers.steps import child

EXAMPLES = Path(__file__).parents[3] / "examples"
HEALTHY = '<ir_version: 8, opset_import: ["" : 17]> g (float[2] x) => (float[2] y) { y = Relu(x) }'


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.parser.parse_model(HEALTHY), "net.onnx")
    files = {
        "empty.onnx": b"",
        "blank.md": b" \n",
        "words.onnx": b"not a model",
        "page.onnx": b"<!doctype html><p>Sign in",
        "noise.bin": bytes(range(256)),
        "report.md": b"TVM 0.26.0 fails on my model with `RuntimeError: no`.",
        "notes.txt": "It fails:\r\n```python\r\nimport onnxruntime\r\n```".encode("utf-16"),
        "export.txt": b"import onnx\nprint(1)\n",
    }
    for name, content in files.items():
        Path(name).write_bytes(content)
    return tmp_path


def run(*words, **options):
    return subprocess.run(whichop("run", *words), capture_output=True, text=True, **options)


def imported(done):
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("gone.onnx", "gone.onnx: no such file"),
        ("empty.onnx", "empty.onnx is empty"),
        ("blank.md", "blank.md"),
        ("words.onnx", "is not an ONNX model"),
        ("page.onnx", "it is a web page"),
        ("noise.bin", "nothing to run"),
        ("''", "an empty string"),
        ("report.md blank.md", "one report at a time"),
        ("net.onnx --backend ort", "unknown backend 'ort'; the backends are onnxruntime"),
        ("net.onnx --backend tvm@0.1.0", "tvm has no release 0.1.0"),
        ("net.onnx --date 2024-02-30", "'2024-02-30' is not a day"),
        ("net.onnx --budget 0", "--budget '0' is not a number of seconds"),
        ("net.onnx --shape x=2x7", "write it like input_ids=2,7"),
        ("net.onnx --backend onnxruntime --shape x=3", "`x` is declared as `[2]`, not [3]"),
        ("net.onnx --out report.md", "is a file"),
        ("https://github.com/o/r/issues/1", "--offline"),
    ],
)
def test_bad_input_gets_one_message(folder, capsys, words, said):
    assert main(["run", "--offline", "--quiet", *shlex.split(words)]) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert said in printed.err


@pytest.mark.parametrize("setting", ["WHICHOP_CACHE_GIB", "WHICHOP_FETCH_SECONDS"])
def test_a_bad_setting_is_named(folder, capsys, monkeypatch, setting):
    monkeypatch.setenv(setting, "lots")
    assert main(["run", "--offline", "--quiet", "net.onnx"]) == 2
    assert capsys.readouterr().err == f"whichop: {setting} must be a positive number, not 'lots'\n"


def test_a_bare_model_is_run_without_loading_the_parsers_of_reports(folder):
    done = run("net.onnx", "--backend", "onnxruntime", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.stdout.startswith("**It works on onnxruntime"), done.stderr
    assert ("`x: [2]`" in done.stdout, "please" in done.stdout) == (True, False)
    assert not {"markdown_it", "httpx", "github"} & imported(done)


def test_a_terminal_gets_the_answer_at_the_asked_shapes_and_strict_tells_of_a_backend_not_run(folder):
    text = """g (float[n, t] x, float[n, t] m) => (float[n, t] y) {
        a = Relu(x)  b = Atan(a)  c = Add(b, m)  y = Relu(c)
    }"""
    onnx.save(parse(text), "net.onnx")
    np.savez("inputs.npz", x=floats(2, 7), m=floats(2, 7))
    ours, theirs = pty.openpty()
    words = [
        "net.onnx",
        "inputs.npz",
        "--shape",
        "x=3,5",
        "--strict",
        "--backend",
        "onnxruntime,onnxruntime-coreml",
    ]
    variables = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(whichop("run", *words), stdout=theirs, stderr=theirs, env=variables) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while more := terminal.read(4096):
                shown += more
    progress, _, answer = shown.decode().rpartition("\x1b[K")
    assert ("Running net.onnx on onnxruntime" in progress, " left)" in progress, "\n" in progress) == (
        True,
        True,
        False,
    )
    assert "It was run with `x: [3,5]` and `m: [3,5]`." in answer
    assert "These nodes split the graph" in answer
    assert "1 × `Atan`" in answer
    assert ("<details>" in answer, "**" in answer) == (False, False)
    assert process.returncode == (0 if sys.platform == "darwin" else 3)


def test_ctrl_c_keeps_the_cure_that_was_found(folder):
    """The rules for the second fault are tried for long enough to be interrupted."""
    text = """g (float[1, 1, 6, 6] x, float[1, 1, 2, 2] w, int16[3] i) => (float[1, 1, 6, 6] y, int16[3] z) {
        y = Conv<auto_pad = "SAME_UPPER", dilations = [2, 2]>(x, w)
        z = Max(i, i)
    }"""
    onnx.save(parse(text), "net.onnx")
    command = whichop("run", "net.onnx", "--backend", "onnxruntime@1.32.0", "--out", "out")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A suite that is started in the background ignores SIGINT, and so would its child.
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, start_new_session=True, preexec_fn=heed, **pipes) as process:
        assert any("Fault 2" in line for line in process.stderr)
        os.killpg(process.pid, signal.SIGINT)
        comment, _ = process.communicate()
    result = json.loads(Path("out/result.json").read_text())
    assert (process.returncode, result["rewrite"], result["stopped"]) == (130, None, "it was interrupted")
    assert (result["verdict"], len(result["findings"])) == ("reproduced", 2)
    assert "A partial rewrite gets further" in comment
    assert "because it was interrupted" in comment
    partial = result["partial_rewrite"]
    assert Path("out", partial["script"]).read_text() in comment
    assert onnx.load(Path("out", partial["model"])) != onnx.load("net.onnx")


def test_a_long_step_is_told_of_again_with_the_time_left(capsys):
    progress = Progress()
    progress.emit(logging.makeLogRecord({"msg": "Compiling", "levelno": logging.INFO, "budget": 100}))
    for seconds in (10, 26, 30):
        progress.tick(progress.started + seconds)
    assert capsys.readouterr().err.splitlines()[1:] == ["[ 26.0s] Still at it: Compiling (1:14 left)"]


def test_the_day_of_the_report_reaches_the_step_that_chooses_its_packages(folder, monkeypatch):
    given = []
    monkeypatch.setattr(child, "prepare", lambda materials, *_: given.append(materials.date) or Prepared())
    assert main(["run", "export.txt", "--date", "2021-06-30", "--backend", "onnxruntime"]) == 0
    assert given == ["2021-06-30"]


def test_a_text_file_is_told_by_its_content(folder):
    sources = gather_sources(["notes.txt", "export.txt", "net.onnx"], offline=True)
    assert sources.report.scripts[0].name == "export.txt"
    assert [path.name for path in sources.files] == ["export.txt", "net.onnx"]
    assert Path("notes.txt") in gather_sources(["report.md", "notes.txt"], offline=True).files


def test_a_report_with_nothing_to_run_is_answered_without_loading_the_heavy_libraries(folder):
    done = run(
        "-",
        "--offline",
        input=Path("report.md").read_text(),
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
    )
    assert done.returncode == 0 and done.stdout.startswith("**More is needed to reproduce this on TVM:**")
    assert "bot.pipeline" in imported(done)
    assert not imported(done) & {"numpy", "onnx", "celery", "sqlalchemy", "httpx", "github"}


def test_an_issue_is_read_with_its_comments_and_a_local_file_stands_in(folder):
    with FakeGitHub(folder) as github:
        issue = github.repository("o/r").add("onnxruntime 1.32.0 fails to load `net.onnx`.")
        issue.comment("It says `RuntimeError: no`.")
        github.tokens["mine"] = github_objects.INSTALLATION
        variables = os.environ | github.environment | {"GH_TOKEN": "mine"}
        address = f"https://github.com/o/r/issues/{issue.number}"
        done = run(
            f"{address}#issuecomment-1", "--backend", "onnxruntime", "net.onnx", "--check", env=variables
        )
        missing = run(f"{address}99", env=variables)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("**Could not reproduce on onnxruntime 1.32.0:** `net.onnx` runs")
    assert (missing.returncode, "no such issue" in missing.stderr) == (2, True)


def test_the_demo(tmp_path):
    done = run(EXAMPLES / "tvm-prelu.md", "--backend", "tvm", "--offline", "--check", "--out", tmp_path)
    assert done.returncode == 1, done.stderr
    assert "Running" in done.stderr
    assert done.stdout == (tmp_path / "comment.md").read_text()
    first, second, third = done.stdout.split("\n\n")[0].splitlines()
    assert first.startswith("**Reproduced on TVM 0.26.0:** `PRelu` (`stem/PRelu`) fails at import")
    assert "float32[1,6,8,8]" in first
    assert "passes on the newest release" in second
    assert "the rewritten model runs there" in third

    result = json.loads((tmp_path / "result.json").read_text())
    minimal, rewrite = result["findings"][0]["minimal"], result["rewrite"]
    named = {minimal["model"], minimal["inputs"], minimal["script"], rewrite["model"], rewrite["script"]}
    named |= {"test_regression.py", "test_data.zip"}
    [place] = result["findings"][0]["source"]
    assert place["url"].startswith("https://github.com/apache/tvm/blob/v0.26.0/python/tvm/relax/frontend/")
    assert f"]({place['url']})" in done.stdout
    assert {path.name for path in tmp_path.iterdir()} == {"comment.md", "result.json", "whichop-case", *named}
    assert "fixed_in" not in result["findings"][0]


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is Linux's sandbox")
def test_without_a_sandbox_it_refuses_unless_told(folder):
    variables = os.environ | {"PATH": str(folder)}
    words = ("net.onnx", "--backend", "onnxruntime")
    refused, told = run(*words, env=variables), run(*words, "--no-sandbox", env=variables)
    assert (refused.returncode, refused.stdout, "bubblewrap" in refused.stderr) == (2, "", True)
    assert told.stdout.startswith("**It works"), told.stderr


def test_a_hang_up_leaves_no_folder_behind(folder):
    Path("endless.py").write_text(dilation.ENDLESS_SCRIPT)
    mark = Path("net.onnx").rename(f"{uuid.uuid4().hex}.onnx")  # tells this run's folder from others
    heeded = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # The tests may be run under nohup.
    with subprocess.Popen(whichop("run", "endless.py", mark), preexec_fn=heeded) as process:
        try:
            (copy,) = wait_for(lambda: list(this_host().cache.glob(f"runs/*/files/{mark}")), "its folder")
        finally:
            process.send_signal(signal.SIGHUP)
    assert (process.returncode, copy.parents[1].exists()) == (128 + signal.SIGHUP, False)

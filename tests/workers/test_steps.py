"""A step's child process."""

import subprocess
import sys

import msgspec

from runners.host import Limits, this_host
from workers.contracts.subject import Materials
from workers.steps import child


def test_a_child_whose_worker_is_gone_leaves_without_a_traceback(tmp_path):
    request = child._Request(str(tmp_path), str(tmp_path), True, Limits(), materials=Materials())
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "workers.steps.child"], **pipes) as process:
        process.stdout.close()
        process.stdin.write(msgspec.json.encode(request) + b"\n")
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


def test_a_step_that_breaks_is_marked_as_our_own_fault(tmp_path, monkeypatch):
    broken = "import workers.prepare.prepare as p, workers.steps.child as c; p.prepare = None; c._child()"
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    monkeypatch.setattr(child, "_start", lambda: subprocess.Popen([sys.executable, "-c", broken], **pipes))
    prepared = child.prepare(Materials(), tmp_path, this_host())
    assert prepared.own_fault and "TypeError" in prepared.not_run

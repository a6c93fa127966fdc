"""A step's child process."""

import subprocess
import sys

import msgspec

from runners.host import Limits
from workers.contracts.subject import Materials
from workers.steps import child as steps


def test_a_child_whose_worker_is_gone_leaves_without_a_traceback(tmp_path):
    request = steps._Request(str(tmp_path), str(tmp_path), True, Limits(), materials=Materials())
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "workers.steps.child"], **pipes) as child:
        child.stdout.close()
        child.stdin.write(msgspec.json.encode(request) + b"\n")
        child.stdin.close()
        assert (child.stderr.read(), child.wait()) == (b"", 1)

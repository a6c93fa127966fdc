"""A step's child process."""

import subprocess
import sys

import msgspec

from runners.host import Limits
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

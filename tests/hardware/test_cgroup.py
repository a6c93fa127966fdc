"""Run with `systemd-run --user --pty --same-dir -p Delegate=memory -p DelegateSubgroup=main pytest ...`."""

import dataclasses
import sys

import pytest

from runners import backends
from runners.calls.runner import Runner
from runners.host import Limits, this_host
from runners.sandbox import cgroup

UNMAPPED = """
import os
for _ in range(64):
    os.write(os.memfd_create("held"), bytes(16 << 20))
"""


@pytest.mark.skipif(sys.platform != "linux" or not cgroup.offered(), reason="no memory cgroup is delegated")
def test_memory_that_no_process_maps_is_limited_too(tmp_path):
    host = dataclasses.replace(this_host(), limits=Limits(memory=512 << 20, disk=32 << 20))
    with Runner(host, backends.find("onnxruntime"), "1.32.0", tmp_path) as runner:
        outcome = runner.script(UNMAPPED)
        assert (outcome.status, "GiB of memory" in outcome.message) == ("fault", True)
        assert runner.script("print(1)").status == "pass"

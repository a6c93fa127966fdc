"""The parts of the GPU's and the Mac's paths that can run on any Linux machine."""

import dataclasses
import os
import sys

import pytest

from runners import backends
from runners.calls import guest
from runners.calls.runner import Runner
from runners.calls.toolbox import REQUIREMENTS
from runners.host import this_host
from runners.settings import GIB
from runners.spec import Access
from workers.releases import proof
from workers.scripts.packages import torch_alone

KERNEL = """
from tvm.support import nvcc

code = '#include <cuda_fp16.h>\\nextern "C" __global__ void twice(half* x) { x[0] = x[0] + x[0]; }'
assert bytes(nvcc.compile_cuda(code, "cubin", "sm_75"))[:4] == b"\\x7fELF"
"""


@pytest.mark.skipif(sys.platform != "linux", reason="CUDA's wheels are for Linux")
def test_a_script_on_tvm_cuda_compiles_a_kernel(tmp_path):
    lent = Access(set_up="runners.devices.nvidia:set_up")
    backend = dataclasses.replace(backends.find("tvm-cuda"), access=lambda: lent)
    with Runner(this_host(), backend, backends.default_version(backend), tmp_path) as runner:
        outcome = runner.script(KERNEL)
    assert outcome.status == "pass", outcome.log


def test_spawned_trials_share_nothing_with_the_server_and_report_as_forks_do(tmp_path, monkeypatch):
    monkeypatch.setattr(guest, "SPAWNS", True)
    backend = backends.find("onnxruntime")
    assert proof.prove(this_host(), backend) is None
    with Runner(this_host(), backend, backends.default_version(backend), tmp_path) as runner:
        # A fork would have the same secret for its hashes.
        first, second = (runner.script("print(hash('text'))").log for _ in range(2))
        assert first != second
        assert runner.script("import os; os.abort()").signal == "SIGABRT"
        assert runner.script("1 / 0").exception == "ZeroDivisionError"


def test_a_spawned_call_finds_what_the_preload_left(tmp_path, monkeypatch):
    monkeypatch.setattr(guest, "SPAWNS", True)
    script, source = "runners.guest.trial:script", "import sys; sys.held = 7"
    with guest.Guest(this_host(), REQUIREMENTS, tmp_path, preload=script, source=source) as started:
        assert started.call(script, source="import sys; print(sys.held)").log == "7\n"


def test_the_proof_of_torch(monkeypatch):
    monkeypatch.setattr(proof, "TORCH", torch_alone(this_host()))  # The index's Linux build brings CUDA.
    outcome = proof._torch(this_host(), Access())
    assert (outcome.status, outcome.stage) == ("pass", "run")


@pytest.mark.parametrize(("machine", "setting", "limit"), [(8, "", 6), (64, "", 12), (8, "7", 7)])
def test_a_macs_memory_limit_fits_the_machine(monkeypatch, machine, setting, limit):
    monkeypatch.setenv("WHICHOP_SANDBOX_MEMORY_GIB", setting)
    with monkeypatch.context() as mac:
        mac.setattr(sys, "platform", "darwin")
        mac.setattr(os, "sysconf", {"SC_PHYS_PAGES": machine, "SC_PAGE_SIZE": GIB}.get)
        host = this_host()
    assert host.limits.memory == limit * GIB

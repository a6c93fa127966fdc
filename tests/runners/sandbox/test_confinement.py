"""A reporter's script, in the real sandbox, against a listener, a file and a variable of the test's own."""

import dataclasses
import errno
import platform
import socket
import sys
import uuid

import psutil
import pytest

from runners import backends, sandbox
from runners.calls.runner import Runner
from runners.errors import SandboxUnavailable
from runners.host import Limits, this_host
from runners.sandbox import bubblewrap, cgroup, seccomp
from tests.support.waiting import wait_for

MIB = 1 << 20
SMALL = Limits(memory=1024 * MIB, disk=32 * MIB, processes=24, output=MIB)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it is about bubblewrap")


def started(folder):
    return Runner(
        dataclasses.replace(this_host(), limits=SMALL), backends.find("onnxruntime"), "1.32.0", folder
    )


@pytest.fixture
def runner(tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTED_BY_THE_TEST", "secret")
    (tmp_path / "job").mkdir()
    with started(tmp_path / "job") as runner:
        yield runner


def test_it_cannot_reach_a_listener(runner):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        outcome = runner.script(f"import socket; socket.create_connection({listener.getsockname()}, 5)")
        assert outcome.exception in ("ConnectionRefusedError", "PermissionError")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_it_cannot_read_a_file_or_a_variable_of_the_host(runner, tmp_path):
    (tmp_path / "planted").write_text("secret")
    (tmp_path / "job" / "own").write_text("its own")
    assert runner.script(f"open({str(tmp_path / 'planted')!r})").exception in (
        "FileNotFoundError",
        "PermissionError",
    )
    assert runner.script(f"print(open({str(tmp_path / 'job' / 'own')!r}).read())").log == "its own\n"
    outcome = runner.script("import os; print(os.environ)")
    assert (outcome.status, "secret" in outcome.log) == ("pass", False)


def test_it_cannot_change_its_environment_or_the_jobs_folder(runner, tmp_path):
    for place in (runner.guest.environment.path, tmp_path / "job"):
        assert runner.script(f"open({str(place / 'new')!r}, 'w')").exception in ("OSError", "PermissionError")
        assert not (place / "new").exists()


def test_a_segfault_is_a_result_and_the_next_trial_runs(runner):
    outcome = runner.script("import ctypes; ctypes.string_at(0)")
    assert (outcome.status, outcome.signal) == ("crash", "SIGSEGV")
    assert runner.script("print(1)").status == "pass"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("held = [bytearray(b'x') * (64 << 20) for _ in range(24)]; import time; time.sleep(30)", "memory"),
        (
            "import time\nfor n in range(64):\n    try: open(f'f{n}', 'wb').write(bytes(1 << 20))\n"
            "    except OSError: pass\ntime.sleep(30)",
            "disk",
        ),
        ("import os, time\nfor _ in range(40):\n    if not os.fork(): break\ntime.sleep(30)", "processes"),
        ("while True: print('x' * 1000)", "printed more"),
    ],
    ids=["memory", "disk", "processes", "output"],
)
def test_it_cannot_outgrow_its_limits_and_that_is_not_the_backends_fault(runner, source, words):
    outcome = runner.script(source)
    assert (outcome.status, words in outcome.message) == ("fault", True)
    assert runner.script("print(1)").status == "pass"


@linux_only
def test_system_calls_that_no_backend_needs_are_refused(runner):
    column = seccomp.MACHINES[platform.machine()][0]
    # With these arguments each does nothing, and without the filter none would fail with EPERM.
    calls = [(seccomp.REFUSED[name][column], 0) for name in ("unshare", "io_uring_setup", "add_key", "bpf")]
    calls += [(seccomp.SOCKET[column], 999), (seccomp.CLONE[column], seccomp.CLONE_NEWUSER | 0x200)]
    script = f"""
import ctypes, socket, subprocess, threading
libc = ctypes.CDLL(None, use_errno=True)
for number, first in {calls}:
    print(libc.syscall(number, first, 0, 0, 0, 0) and ctypes.get_errno())
threading.Thread(target=subprocess.run, args=["true"]).start()
socket.create_server(("127.0.0.1", 0))
"""
    outcome = runner.script(script)
    assert (outcome.status, outcome.log.split()) == ("pass", [str(errno.EPERM)] * len(calls))


@linux_only
@pytest.mark.parametrize("error", [PermissionError, ValueError])
def test_a_sandbox_that_cannot_be_watched_is_ended(runner, monkeypatch, error):
    def blind(*_):
        raise error

    assert runner.script("print(1)").status == "pass"
    monkeypatch.setattr(sandbox, "MOST_FAILED_LOOKS", 2)
    monkeypatch.setattr(bubblewrap, "_usage", blind)
    outcome = runner.script("import time; time.sleep(30)")
    assert (outcome.status, "could not watch" in outcome.message) == ("fault", True)


@linux_only
def test_a_delegated_cgroup_is_joined_and_what_it_tells_is_believed(tmp_path, monkeypatch):
    """A folder plays the kernel's files. `tests/hardware/test_cgroup.py` has the kernel's own part."""
    unit = tmp_path / "unit"
    unit.mkdir()
    (unit / "cgroup.controllers").write_text("cpu memory pids\n")
    (tmp_path / "own").write_text("1:name=systemd:/\n0::/unit/main\n")
    monkeypatch.setattr(cgroup, "HIERARCHY", tmp_path)
    monkeypatch.setattr(cgroup, "OWN", tmp_path / "own")
    assert cgroup.offered() is None
    monkeypatch.setattr(cgroup.os, "getxattr", lambda path, _: b"1" if path == unit else b"")
    with started(tmp_path) as runner:
        group = max(unit.glob("sandbox-*"), key=lambda folder: folder.stat().st_mtime_ns)
        (group / "memory.events").write_text("oom 0\noom_kill 0\n")
        assert runner.script("print(1)").status == "pass"
        assert int((group / "memory.max").read_text()) == SMALL.memory + SMALL.disk
        assert psutil.Process(int((group / "cgroup.procs").read_text())).name() == "bwrap"
        (group / "memory.events").write_text("oom 1\noom_kill 1\n")
        outcome = runner.script("import time; time.sleep(30)")
    assert (outcome.status, "GiB of memory" in outcome.message) == ("fault", True)


def test_it_cannot_outlast_its_time(runner):
    assert runner.script("while True: pass", seconds=0.5).status == "hang"


@linux_only
def test_what_it_leaves_running_ends_with_the_job(tmp_path):
    mark = uuid.uuid4().hex

    def running():
        return [each for each in psutil.process_iter(["cmdline"]) if mark in (each.info["cmdline"] or ())]

    with started(tmp_path) as runner:
        command = ["sh", "-c", "sleep 600; true", mark]
        runner.script(f"import subprocess; subprocess.Popen({command}, start_new_session=True)")
        wait_for(running, "its child to start")
    assert not running()


@linux_only
@pytest.mark.parametrize(
    ("program", "mend"), [(None, "apt-get install"), ("echo no >&2; exit 1", "user namespaces")]
)
def test_without_a_sandbox_nothing_runs_and_the_mend_is_named(tmp_path, monkeypatch, program, mend):
    with started(tmp_path):
        pass  # So that its environment exists.
    if program:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{program}\n")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(bubblewrap, "_program", bubblewrap._program.__wrapped__)
    with pytest.raises(SandboxUnavailable, match=mend), started(tmp_path) as runner:
        runner.script("print(1)")

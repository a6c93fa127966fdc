"""What can be checked without a Mac. tests/hardware/test_macos.py tries the walls themselves."""

import contextlib
import os
import re
from pathlib import Path

import psutil
import pytest

from runners.errors import SandboxUnavailable
from runners.host import Limits
from runners.sandbox import seatbelt
from runners.sandbox.enclosure import Enclosure
from tests.support.waiting import alive, wait_for


def enclosure(*read, devices=(), command=("true",)):
    return Enclosure(command, tuple(map(str, read)), devices, {}, Limits())


def profile_of(words):
    return words[2], dict(word.split("=", 1) for word in words[4::2])


def allowed(words, operation):
    profile, parameters = profile_of(words)
    line = next(line for line in profile.splitlines() if line.startswith(f"(allow {operation} (subpath"))
    return {parameters[name] for name in re.findall(r'param "(\w+)"', line)}


@pytest.mark.parametrize("devices", [(), ("accelerators",)])
def test_the_profile_denies_by_default_and_is_well_formed(tmp_path, devices):
    profile, parameters = profile_of(seatbelt.command(enclosure(tmp_path, devices=devices), [tmp_path / "w"]))
    assert profile.startswith("(version 1)\n(deny default)\n")
    assert profile.count("(") == profile.count(")")
    assert set(re.findall(r'param "(\w+)"', profile)) == set(parameters)
    assert "network" not in profile
    assert '(allow ipc-posix-shm*\n  (ipc-posix-name-prefix "/__KMP_REGISTERED_LIB_")' in profile
    assert ("iokit-open" in profile) == bool(devices)


def test_only_scratch_is_writable_and_names_stay_text(tmp_path):
    odd = tmp_path.resolve() / 'a "b") {c}'
    words = seatbelt.command(enclosure(odd), [Path("/scratch")])
    assert odd.name not in profile_of(words)[0]
    assert allowed(words, "file-write*") == {"/scratch"}
    assert str(odd) in allowed(words, "file-read* file-map-executable")
    assert str(odd.parent) not in allowed(words, "file-read* file-map-executable")


def test_it_refuses_to_start_without_its_program(monkeypatch, tmp_path):
    monkeypatch.setattr(seatbelt, "PROGRAM", str(tmp_path / "missing"))
    with pytest.raises(SandboxUnavailable), contextlib.ExitStack() as cleanup:
        seatbelt.start(enclosure(), cleanup)


def test_orphans_and_caches_go_with_the_job(monkeypatch, tmp_path):
    # Stands in for sandbox-exec: it skips the profile and its parameters, and runs the command.
    program = tmp_path / "sandbox-exec"
    program.write_text('#!/bin/sh\nwhile [ "$1" = -p ] || [ "$1" = -D ]; do shift 2; done\nexec "$@"\n')
    program.chmod(0o755)
    monkeypatch.setattr(seatbelt, "PROGRAM", str(program))
    monkeypatch.setattr(os, "confstr", lambda name: str(tmp_path))
    script = "(/bin/sleep 600 & echo $! $DIRHELPER_USER_DIR_SUFFIX); read _"
    with contextlib.ExitStack() as cleanup:
        started = seatbelt.start(enclosure(command=("/bin/sh", "-c", script)), cleanup)
        with started.process:
            pid, suffix = started.process.stdout.readline().decode().split()
            orphan = psutil.Process(int(pid))
            (tmp_path / suffix / "model.mlmodelc").write_bytes(bytes(5000))
            assert started.usage().disk >= 5000
            started.kill()

    wait_for(lambda: not alive(orphan), "the orphan to end")
    assert not (tmp_path / suffix).exists()

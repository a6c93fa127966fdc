"""What a sandbox is asked to hold, and what each kind of sandbox gives back."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from runners.host import Limits


@dataclass(frozen=True)
class Enclosure:
    command: tuple[str, ...]
    read: tuple[str, ...]  # visible read-only, at the same paths
    devices: tuple[str, ...]
    variables: Mapping[str, str]  # the whole environment, but for HOME and TMPDIR
    limits: Limits
    write: tuple[str, ...] = ()  # folders of the host's that it may change


@dataclass(frozen=True)
class ResourceUse:
    memory: int = 0
    disk: int = 0
    processes: int = 0
    out_of_memory: bool = False  # as the kernel tells, where it holds the limit


@dataclass(frozen=True)
class Started:
    process: subprocess.Popen[bytes]  # with all three streams piped
    usage: Callable[[], ResourceUse]
    kill: Callable[[], None]  # ends everything inside
    advice: str = ""  # what to tell the operator if the command never starts


def spawn(
    command: list[str], variables: Mapping[str, str], cwd: Path | None = None, keep: tuple[int, ...] = ()
) -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        bufsize=0,
        env=dict(variables),
        cwd=cwd,
        pass_fds=keep,
        start_new_session=True,
    )


def kill_pid(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, signal.SIGKILL)

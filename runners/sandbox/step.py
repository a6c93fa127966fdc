"""The outer sandbox, for our own code while it unpacks and parses a stranger's files.

A step installs packages and starts sandboxes, so it keeps the network and sees the machine, read-only.
It sees nothing of the App's, and no other process's variables or memory.

It can write to the cache, so one that is taken over could corrupt environments for later jobs.
"""

from __future__ import annotations

import contextlib
import os
import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from runners.errors import SandboxUnavailable
from runners.sandbox import bubblewrap, cgroup
from runners.variables import HIDDEN

# With the sockets of Docker, systemd and PostgreSQL, which trust a process for its user alone.
ALWAYS_HIDDEN = ("/run", "/etc/whichop", "~/.pgpass", "~/.ssh", "~/.aws", "~/.config/gh")
SCRATCH = "/run/whichop"
# These are shown even inside a hidden folder: under systemd, the home folder is the data folder.
INSTALLERS_READ = ("/etc/resolv.conf", "~/.config", "~/.npmrc", "~/.netrc", "~/.pip", "~/.pyenv")
GPU_NODES = ("nvidia*", "dri", "dxg")
NOBODY = "65534"


def _installers_write(variables: Mapping[str, str]) -> list[Path]:
    data = Path(variables.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    named = (variables.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python", variables.get("UV_CACHE_DIR"))
    return [Path(one) for one in named if one]


def _mounts(writable: list[Path], variables: Mapping[str, str]) -> list[str]:
    def real(*paths: str | Path) -> set[Path]:
        return {Path(one).resolve() for one in filter(os.path.exists, map(os.path.expanduser, paths))}

    hidden = real(*ALWAYS_HIDDEN, *shlex.split(variables.get(HIDDEN, "")))
    packages = [Path(__file__).parents[2] / name for name in ("runners", "workers")]
    named_files = filter(os.path.isfile, variables.values())  # such as a certificate
    shown = real(sys.prefix, sys.base_prefix, *packages, *INSTALLERS_READ, *named_files) - hidden
    covered = hidden | real(*writable)
    mounts = {path: ["--ro-bind", path] for path in shown if covered.intersection(path.parents)}
    mounts |= {path: ["--tmpfs"] if path.is_dir() else ["--ro-bind", os.devnull] for path in hidden}
    mounts |= {path: ["--bind", path] for path in real(*writable)}
    # A folder sorts before what is in it, so the most particular rule is the one that holds.
    return [str(word) for path in sorted(mounts) for word in (*mounts[path], path)]


def command(writable: list[Path], variables: Mapping[str, str]) -> list[str]:
    """The words before a step's own. Raises SandboxUnavailable."""
    if sys.platform != "linux":
        return []  # macOS starts no sandbox inside another.
    writable = [*writable, *_installers_write(variables), *filter(None, [cgroup.offered()])]
    for folder in writable:
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
    words = [bubblewrap.program(), "--unshare-user", "--unshare-ipc", "--die-with-parent"]
    words += ["--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev"]
    if os.getuid():
        words += ["--unshare-pid", "--proc", "/proc"]
    else:
        # Neither root, nor the part-covered /proc that bubblewrap gives root, can start the inner sandbox.
        words += ["--uid", NOBODY, "--gid", NOBODY, "--bind", "/proc", "/proc"]
    for node in (node for pattern in GPU_NODES for node in Path("/dev").glob(pattern)):
        words += ["--dev-bind", str(node), str(node)]
    words += [*_mounts(writable, variables), "--dir", SCRATCH]
    return [*words, "--setenv", "TMPDIR", SCRATCH, "--setenv", "HOME", str(Path.home()), "--"]


def check(words: list[str]) -> None:
    """Raises SandboxUnavailable if that is why a step that began with these words said nothing."""
    done = subprocess.run([*words, sys.executable, "-c", ""], capture_output=True, text=True, check=False)
    if done.returncode > 0:
        last = done.stderr.strip().rpartition("\n")[2]
        raise SandboxUnavailable(f"the sandbox did not start ({last}). {bubblewrap.ADVICE}")

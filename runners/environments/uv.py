"""Calls uv with the operator's own index settings, and finds interpreters for it."""

from __future__ import annotations

import configparser
import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

from runners.errors import NotInstallable
from runners.host import Host
from runners.locks import locked
from runners.settings import GIB

# CUDA wheels are gigabytes, and a slow line moves about one in ten minutes.
INSTALL_SECONDS = 3600
OWN_PYTHON = "{}.{}".format(*sys.version_info)
# Tried in turn when a release has no wheel for our own.
PYTHONS = tuple(dict.fromkeys([OWN_PYTHON, "3.11", "3.12", "3.10", "3.13", "3.9", "3.8"]))
DOWNLOADS_LOCK = "downloads.lock"


def find_links() -> list[str]:
    """The folders and pages of wheels that pip is set to use, which uv does not read by itself."""
    if "PIP_FIND_LINKS" in os.environ:
        return os.environ["PIP_FIND_LINKS"].split()
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    files = ["/etc/xdg/pip/pip.conf", "/etc/pip.conf", f"{Path.home()}/.pip/pip.conf", f"{user}/pip/pip.conf"]
    settings = configparser.RawConfigParser(strict=False)
    settings.read([*files, os.environ.get("PIP_CONFIG_FILE", "")])
    links = [settings.get(section, "find-links", fallback="") for section in ("install", "global")]
    return next(filter(None, links), "").split()


def run_uv(
    host: Host, *arguments: str | Path, text: str = "", hold: tuple[int, ...] = ()
) -> subprocess.CompletedProcess[str]:
    """`hold` are locks that must stay taken for as long as uv runs, even if we are killed first."""
    from uv import find_uv_bin

    # Interpreters come from GitHub rather than an index, so the operator must ask for that.
    defaults = {"UV_CACHE_DIR": str(host.cache / "uv"), "UV_PYTHON_DOWNLOADS": "never"}
    pipe = subprocess.PIPE
    host.cache.mkdir(parents=True, exist_ok=True)
    with (
        locked(host.cache / DOWNLOADS_LOCK, shared=True) as lock,  # keeps eviction away from uv's downloads
        subprocess.Popen(
            [find_uv_bin(), "--color", "never", *arguments],
            env={**defaults, **os.environ},
            cwd=host.cache,  # so that no project's uv.toml is picked up
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
            pass_fds=(*hold, lock),
        ) as process,
    ):
        try:
            for second in range(INSTALL_SECONDS):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    out, errors = process.communicate(None if second else text, timeout=1)
                    return subprocess.CompletedProcess(arguments, process.returncode, out, errors)
                check_size(host, _written(process.pid))
            raise NotInstallable(f"installing took more than {INSTALL_SECONDS // 60} minutes")
        finally:
            process.kill()


def _written(pid: int) -> int:
    """Bytes written so far. Only Linux tells, so elsewhere a size is checked afterwards."""
    try:
        return int(Path(f"/proc/{pid}/io").read_text().partition("wchar:")[2].split()[0])
    except (OSError, IndexError):
        return 0


def check_size(host: Host, size: int) -> None:
    if size > host.limits.environment:
        raise NotInstallable(f"its packages take more than {host.limits.environment / GIB:.3g} GiB")


def explain(errors: str) -> str:
    """uv's complaint on one line. Addresses may hold credentials, and reasons are made public."""
    words = " ".join(re.sub(r"[×╰├─▶│]", " ", errors.split("hint:")[0]).split())
    return re.sub(r"\w+://\S+", "the index", words)[:500]


def wheels_only() -> list[str]:
    return ["--only-binary", ":all:", *(word for link in find_links() for word in ("--find-links", link))]


def best_release(
    host: Host, requirement: str, python: str, *options: str, offline: bool = False
) -> str | None:
    """The newest release with a wheel that meets a requirement. Raises NotInstallable with no index."""
    words = [
        "--no-deps",
        "--no-header",
        "--no-annotate",
        "--python",
        sys.executable,
        "--python-version",
        python,
    ]
    words += [*wheels_only(), *options, "--offline" if offline else "--refresh"]
    done = run_uv(host, "pip", "compile", "--quiet", *words, "-", text=requirement)
    if pin := re.search(r"==([\w.+!]+)", done.stdout):
        return pin[1]
    if "No solution found" in done.stderr:
        return None
    raise NotInstallable(f"the package index did not answer: {explain(done.stderr)}")


def find_python(host: Host, version: str) -> Path | None:
    """An interpreter of a minor version such as "3.7": ours, one that uv knows, or one of pyenv's."""
    if version == OWN_PYTHON:
        return Path(sys.executable).resolve()
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for path in sorted(pyenv.glob(f"versions/{version}.*/bin/python"), reverse=True):
        return path.resolve()
    if os.environ.get("UV_PYTHON_DOWNLOADS") in ("automatic", "manual"):
        run_uv(host, "python", "install", "--no-bin", version)
    found = run_uv(host, "python", "find", "--system", "--no-project", version)
    return Path(found.stdout.strip()).resolve() if found.returncode == 0 else None

"""Calls uv with the operator's own index settings, and finds interpreters for it.

pip's `index-url` and `find-links` are used unless uv has an index of its own. pip's `extra-index-url` is
not read.
"""

from __future__ import annotations

import configparser
import contextlib
import logging
import os
import re
import subprocess
import sys
from pathlib import Path

from runners.environments import outages
from runners.errors import NotInstallable
from runners.host import Host
from runners.locks import locked
from runners.settings import GIB

log = logging.getLogger(__name__)

# CUDA wheels are gigabytes, and a slow line moves about one in ten minutes.
INSTALL_SECONDS = 3600
OWN_PYTHON = "{}.{}".format(*sys.version_info)
# Every backend has wheels for it, so it alone is downloaded without the operator's say.
WIDEST_PYTHON = "3.11"
# Tried in turn when a release has no wheel for our own.
PYTHONS = tuple(dict.fromkeys([OWN_PYTHON, WIDEST_PYTHON, "3.12", "3.10", "3.13", "3.9", "3.8", "3.7"]))
DOWNLOADS_LOCK = "downloads.lock"
# uv exits alike whatever went wrong. These words are for a request that failed, and for no bad wheel.
NO_ANSWER = re.compile(
    r"Failed to fetch|Request failed after|error (sending request|decoding response)|network timeout"
)
OWN_INDEX = re.compile(r"(?m)^\s*(index-url\s*=|\[\[index\]\]|index\s*=)")


def _user_settings() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _pip_setting(name: str) -> str:
    """uv does not read pip's settings by itself."""
    variable = "PIP_" + name.upper().replace("-", "_")
    if variable in os.environ:
        return os.environ[variable]
    files = ["/etc/xdg/pip/pip.conf", "/etc/pip.conf", f"{Path.home()}/.pip/pip.conf"]
    settings = configparser.RawConfigParser(strict=False)
    settings.read([*files, _user_settings() / "pip" / "pip.conf", os.environ.get("PIP_CONFIG_FILE", "")])
    return next(filter(None, (settings.get(part, name, fallback="") for part in ("install", "global"))), "")


def find_links() -> list[str]:
    """The folders and pages of wheels that pip is set to use."""
    return _pip_setting("find-links").split()


def _pips_index() -> dict[str, str]:
    """As a variable, since it may hold a password. Not if that would hide an index of uv's own."""
    files = [os.environ.get("UV_CONFIG_FILE", ""), f"{_user_settings()}/uv/uv.toml", "/etc/uv/uv.toml"]
    texts = (path.read_text() for path in map(Path, files) if path.is_file())
    index = _pip_setting("index-url").strip()
    if not index or "UV_INDEX_URL" in os.environ or any(map(OWN_INDEX.search, texts)):
        return {}
    return {"UV_DEFAULT_INDEX": index}


def run_uv(
    host: Host, *arguments: str | Path, text: str = "", hold: tuple[int, ...] = ()
) -> subprocess.CompletedProcess[str]:
    """Raises IndexDown. `hold` are locks that stay taken while uv runs, even if we are killed first."""
    from uv import find_uv_bin

    # Interpreters come from GitHub rather than an index, so only `find_python` downloads one.
    defaults = {"UV_CACHE_DIR": str(host.cache / "uv"), "UV_PYTHON_DOWNLOADS": "manual", **_pips_index()}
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
                    if process.returncode and arguments[0] == "pip" and _is_outage(errors):
                        raise outages.noted(f"the package index did not answer: {explain(errors)}")
                    return subprocess.CompletedProcess(arguments, process.returncode, out, errors)
                check_size(host, _written(process.pid))
            raise NotInstallable(f"installing took more than {INSTALL_SECONDS // 60} minutes")
        finally:
            process.kill()


def _is_outage(errors: str) -> bool:
    return "No solution found" not in errors and bool(NO_ANSWER.search(errors))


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


def _resolved(host: Host, requirement: str, python: str, *options: str, offline: bool = False) -> str:
    """What uv prints for this one package. Empty if it has no wheel."""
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
    if done.returncode == 0 or "No solution found" in done.stderr:
        return done.stdout
    raise NotInstallable(f"the package index did not answer: {explain(done.stderr)}")


def best_release(
    host: Host, requirement: str, python: str, *options: str, offline: bool = False
) -> str | None:
    """The newest release with a wheel that meets a requirement. Raises NotInstallable with no index."""
    pin = re.search(r"==([\w.+!]+)", _resolved(host, requirement, python, *options, offline=offline))
    return pin[1] if pin else None


def upload_day(host: Host, pin: str, python: str) -> str | None:
    lock = _resolved(host, pin, python, "--format", "pylock.toml")
    return min(re.findall(r"upload-time = (\d{4}-\d\d-\d\d)", lock), default=None)


def find_python(host: Host, version: str) -> Path | None:
    """An interpreter of a minor version such as "3.7": ours, one that uv knows, or one of pyenv's."""
    if version == OWN_PYTHON:
        return Path(sys.executable).resolve()
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for path in sorted(pyenv.glob(f"versions/{version}.*/bin/python"), reverse=True):
        return path.resolve()
    find = ("python", "find", "--system", "--no-project", version)
    found = run_uv(host, *find)
    downloads = os.environ.get("UV_PYTHON_DOWNLOADS", "manual" if version == WIDEST_PYTHON else "never")
    if found.returncode and downloads != "never":
        log.info("Installing Python %s", version)
        if (installed := run_uv(host, "python", "install", "--no-bin", version)).returncode:
            log.warning("Python %s could not be installed: %s", version, explain(installed.stderr))
        found = run_uv(host, *find)
    return Path(found.stdout.strip()).resolve() if found.returncode == 0 else None

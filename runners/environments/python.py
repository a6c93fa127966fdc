"""Makes an environment once, from wheels only, and holds it while it is in use.

Under `environments/`, KEY is the environment, KEY.json marks it whole, KEY.build is locked by its
builder, and KEY.use is share-locked by its users. Nothing installed in it ever runs on the host.
"""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import logging
import os
import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from runners.environments import builds
from runners.environments.bytecode import compile_all
from runners.environments.eviction import evict, size_of
from runners.environments.uv import OWN_PYTHON, PYTHONS, check_size, explain, find_python, run_uv, wheels_only
from runners.errors import NotInstallable, UnknownRelease
from runners.host import Host
from runners.locks import locked
from runners.spec import Requirements

log = logging.getLogger(__name__)

# A name, extras and version bounds. Addresses, paths and options would reach outside the index.
PLAIN_REQUIREMENT = re.compile(r"[A-Za-z0-9][\w.-]*(\[[\w., -]*\])? *([<>=!~][\w.*+!<>=~, -]*)?", re.ASCII)
ARCHIVE = re.compile(r"\.(whl|zip|tar|tgz|gz|bz2|xz|zst)\b")
# For every environment. That release makes `import onnx` five times as slow.
PREFERRED = ("ml-dtypes!=0.7.*",)


@dataclass(frozen=True)
class Environment:
    path: Path
    python: Path
    base: Path  # the prefix of the interpreter that it links to


def location(host: Host, requirements: Requirements) -> Path:
    fields = {name: value for name, value in dataclasses.asdict(requirements).items() if value}
    digest = hashlib.sha256(json.dumps([fields, OWN_PYTHON, PREFERRED], sort_keys=True).encode()).hexdigest()
    label = re.sub(r"\W+", "-", (*requirements.npm, *requirements.packages, "python")[0]).strip("-")
    return host.cache / "environments" / f"{label[:40]}-{digest[:12]}"


def _ready(path: Path) -> Environment | None:
    try:
        base = Path(json.loads(path.with_suffix(".json").read_text())["base"])
    except (OSError, ValueError, LookupError, TypeError):
        return None
    python = path / "bin" / "python"
    return Environment(path, python, base) if python.exists() else None


def is_cached(host: Host, requirements: Requirements) -> bool:
    return _ready(location(host, requirements)) is not None


def _constraints(requirements: Requirements, path: Path) -> Path:
    def name(requirement: str) -> str:
        return re.sub(r"[_.]", "-", re.split(r"[^\w.-]", requirement)[0].lower())

    # A preference gives way to a pin or a lower bound. Two upper bounds can both hold.
    asked = {name(package) for package in requirements.packages if re.search("[>~]|==", package)}
    lines = [bound for bound in (*PREFERRED, *requirements.preferred) if name(bound) not in asked]
    (path / "constraints.txt").write_text("\n".join(lines))
    return path / "constraints.txt"


def _install(host: Host, requirements: Requirements, path: Path, python: Path, lock: int) -> None:
    shutil.rmtree(path, ignore_errors=True)
    done = run_uv(host, "venv", "--quiet", "--no-project", "--python", python, path, hold=(lock,))
    if done.returncode == 0 and requirements.packages:
        words = [*wheels_only(), "--python", str(path / "bin" / "python")]
        words += ["--exclude-newer", requirements.before] if requirements.before else []
        words += ["--constraints", str(_constraints(requirements, path))]
        packages = list(requirements.packages)
        if own := builds.pinned(packages):
            options, packages[packages.index(own[0])] = builds.install_words(*own)
            words += options
        done = run_uv(host, "pip", "install", "--quiet", *words, "--", *packages, hold=(lock,))
        if done.returncode == 0 and requirements.oldest:
            # uv has one strategy for all packages. This time it keeps what is installed, but for these.
            words += ["--resolution=lowest", *(f"--upgrade-package={name}" for name in requirements.oldest)]
            done = run_uv(host, "pip", "install", "--quiet", *words, "--", *packages, hold=(lock,))
    if done.returncode:
        problem = UnknownRelease if "No solution found" in done.stderr else NotInstallable
        raise problem(
            f"{(*requirements.packages, 'Python')[0]} could not be installed: {explain(done.stderr)}"
        )


def _named(requirements: Requirements) -> str:
    return ", ".join((*requirements.npm, *requirements.packages))


def _lock_build(stack: contextlib.ExitStack, lock: Path, requirements: Requirements) -> int:
    try:
        return stack.enter_context(locked(lock, wait=False))
    except BlockingIOError:
        log.info("Waiting for another process to install %s", _named(requirements))
        return stack.enter_context(locked(lock))


def _build(host: Host, requirements: Requirements, path: Path, lock: int) -> None:
    for package in requirements.packages:
        if not PLAIN_REQUIREMENT.fullmatch(package) or ARCHIVE.search(package):
            raise UnknownRelease(f"{package!r} is not a package's name and version")
    log.info("Installing %s", _named(requirements))
    versions = [requirements.python] if requirements.python else PYTHONS
    problems: list[NotInstallable] = []
    for python in filter(None, (find_python(host, version) for version in versions)):
        try:
            _install(host, requirements, path, python, lock)
            break
        except UnknownRelease as error:
            problems.append(error)
            if not re.search(
                r"ABI tag|Python (implementation|version)|requires Python|no usable wheels", str(error)
            ):
                raise problems[0] from None
    else:
        raise problems[0] if problems else NotInstallable(f"Python {requirements.python} is not installed")
    # They unpack into one folder, where each overwrites files of the other.
    if len(list(path.glob("lib/*/site-packages/nvidia_cudnn_cu*.dist-info"))) > 1:
        raise NotInstallable("its packages need cuDNN for two releases of CUDA, which cannot be side by side")
    if requirements.npm:
        from runners.environments import npm

        npm.install(requirements.npm, path)
    check_size(host, size_of(path))
    compile_all(host, path, python)
    marker = {"base": str(python.parents[1]), "size": size_of(path), **dataclasses.asdict(requirements)}
    path.with_suffix(".json").write_text(json.dumps(marker))


@contextlib.contextmanager
def environment(host: Host, requirements: Requirements) -> Iterator[Environment]:
    """Raises NotInstallable, or its UnknownRelease, if it cannot be made."""
    own = builds.pinned(requirements.packages)
    if own and own[1].kind == "environment":
        python = Path(own[1].place) / "bin" / "python"
        yield Environment(python.parents[1], python, python.resolve().parents[1])
        return
    path = location(host, requirements)
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path.with_suffix(".use"), shared=True) as use:
        if not _ready(path):
            with contextlib.ExitStack() as stack:
                build = _lock_build(stack, path.with_suffix(".build"), requirements)
                if not _ready(path):
                    path.with_suffix(".json").unlink(missing_ok=True)
                    try:
                        _build(host, requirements, path, build)
                    except NotInstallable:
                        shutil.rmtree(path, ignore_errors=True)
                        raise
                    evict(host)
        os.utime(use, ns=(time.time_ns(),) * 2)  # for eviction: when it was last wanted
        ready = _ready(path)
        if ready is None:
            raise NotInstallable(f"the environment {path.name} has no working interpreter")
        yield ready

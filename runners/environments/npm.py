"""Fetch packages through the operator's own npm, without running any of their code."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from runners.environments import outages
from runners.errors import NotInstallable, UnknownRelease

# onnxruntime-web is a 30 MB download; this is enough for it at 50 kB/s.
SECONDS = 600
# Versions come from reports, and npm would also take an address, a folder or a git remote there.
_NAME = re.compile(r"(@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*", re.ASCII)
_VERSION = re.compile(r"\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?(?<!\.tgz)(?<!\.tar)(?<!\.gz)", re.ASCII | re.I)


def install(specs: tuple[str, ...], into: Path) -> None:
    """Unpack each "name@version" to `into/node_modules/name`, without its dependencies."""
    for spec in specs:
        name, _, version = spec.rpartition("@")
        if not (_NAME.fullmatch(name) and _VERSION.fullmatch(version)):
            raise UnknownRelease(f"npm has no release {spec!r}: a release is written like name@1.22.0")
        with tempfile.TemporaryDirectory(prefix="whichop-npm-") as folder:
            _npm(["pack", "--ignore-scripts"], spec, Path(folder))
            try:
                _unpack(next(Path(folder).glob("*.tgz")), into / "node_modules" / name)
            except (OSError, EOFError, StopIteration, tarfile.TarError) as error:
                raise NotInstallable(f"{spec} could not be unpacked: {error}") from error


def versions(package: str, prereleases: bool = False) -> list[str]:
    """The package's releases, oldest first."""
    if not _NAME.fullmatch(package):
        raise UnknownRelease(f"npm has no package {package!r}")
    with tempfile.TemporaryDirectory(prefix="whichop-npm-") as folder:
        listed = _npm(["view"], package, Path(folder), "versions")
    # npm prints a list of one as its only item.
    found = [listed] if isinstance(listed, str) else listed
    return [version for version in found if prereleases or "-" not in version]


def _npm(command: list[str], spec: str, folder: Path, *fields: str) -> Any:
    npm = shutil.which("npm")
    if npm is None:
        raise NotInstallable(f"npm is needed to fetch {spec}: install it (Debian, Ubuntu: `apt install npm`)")
    # Environments are the cache. A second one, npm's own, would grow without a limit.
    settings = ["--json", "--no-update-notifier", "--cache", str(folder / "cache")]
    try:
        done = subprocess.run(
            [npm, *command, *settings, spec, *fields],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=SECONDS,
        )
        answer = json.loads(done.stdout)
    except subprocess.TimeoutExpired:
        raise outages.noted(f"npm took more than {SECONDS} s over {spec}") from None
    except (OSError, ValueError) as error:
        raise NotInstallable(
            f"npm gave no usable answer about {spec}: check that `npm ping` works"
        ) from error
    if done.returncode == 0:
        return answer
    # npm's own summary names the registry, perhaps with its credentials, and reasons are made public.
    code = answer.get("error", {}).get("code", done.returncode)
    if code in ("ETARGET", "E404"):
        raise UnknownRelease(f"npm has no {spec}")
    raise outages.noted(f"npm could not fetch {spec} ({code})")


def _unpack(archive: Path, target: Path) -> None:
    """Write the archive's plain files, less the top folder. Source maps are a third of it, and unread."""
    with tarfile.open(archive) as tar:
        for member in tar:
            parts = Path(member.name).parts[1:]
            if not member.isfile() or not parts or ".." in parts or member.name.endswith(".map"):
                continue
            path = target.joinpath(*parts)
            path.parent.mkdir(parents=True, exist_ok=True)
            with tar.extractfile(member) as source, path.open("wb") as copy:  # type: ignore[union-attr]
                shutil.copyfileobj(source, copy)

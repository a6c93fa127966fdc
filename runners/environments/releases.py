"""Which releases of a package the operator's index offers for this platform."""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import re
import time
from collections.abc import Callable, Iterator, Sequence

from packaging.version import InvalidVersion, Version

from runners import backends
from runners.atomic import write_atomically
from runners.environments import npm, outages
from runners.environments.uv import PYTHONS, best_release, find_python, upload_day
from runners.errors import NotInstallable, NotRun
from runners.host import Host
from runners.settings import local_settings
from runners.spec import Backend

# A new release is noticed within the hour, and a burst of reports asks the index once.
FRESH_SECONDS = 3600


def ceiling(backend: Backend) -> Version | None:
    """The newest release that the operator allows, from `WHICHOP_NEWEST=tvm@0.26.0,wonnx@0.5.0`."""
    for entry in local_settings().newest:
        name, _, version = entry.partition("@")
        try:
            if backends.find(name).package == backend.package:
                return Version(version)
        except ValueError:
            raise NotRun(f"WHICHOP_NEWEST holds {entry!r}, which is not like tvm@0.26.0") from None
    return None


def releases(host: Host, backend: Backend) -> list[str]:
    """Oldest first, without pre-releases. Raises NotInstallable if the index cannot say."""
    if backend.registry == "npm":
        found = remembered(host, f"npm-{backend.package}", lambda _: npm.versions(backend.package))
    else:
        key = f"pypi-{backend.package}-{PYTHONS[0]}"
        found = remembered(host, key, functools.partial(_on_pypi, host, backend))
    top = ceiling(backend)
    allowed = [one for one in found if (top is None or Version(one) <= top) and is_supported(backend, one)]
    if not allowed:
        raise NotInstallable(f"the index has no release of {backend.package} for this platform")
    return sorted(allowed, key=Version)


def older_releases(host: Host, backend: Backend) -> list[str]:
    """Those before `releases`, which only this machine's older Pythons can run."""
    if backend.registry != "pypi":
        return []

    def ask(_: list[str]) -> list[str]:
        found = releases(host, backend)[:1]
        for python in _pythons(host, backend):
            found += _walk_down(host, backend.package, python, found[-1])
        return found[1:]

    found = remembered(host, f"pypi-{backend.package}-older", ask)
    return sorted((one for one in found if is_supported(backend, one)), key=Version)


def is_supported(backend: Backend, version: str) -> bool:
    """A backend refuses releases that are too old for the way in which it calls them."""
    try:
        backend.requirements(version)
    except NotInstallable:
        return False
    return True


def is_published(host: Host, backend: Backend, version: str) -> bool:
    """For what `releases` leaves out: a pre-release, a yanked one, or one for another Python."""
    if backend.registry == "npm":
        key = f"npm-{backend.package}-all"
        return version in remembered(host, key, lambda _: npm.versions(backend.package, prereleases=True))
    try:
        pin = f"{backend.package}=={Version(version)}"
    except InvalidVersion:
        return False

    def ask(_: list[str]) -> list[str]:
        tried = enumerate(_pythons(host, backend))
        return (
            [version] if any(best_release(host, pin, python, offline=at > 0) for at, python in tried) else []
        )

    return bool(remembered(host, f"pypi-{pin}", ask))


def newest_on(host: Host, backend: Backend, day: str) -> str | None:
    """None if there was none yet, or if the index gives no upload times."""

    def ask(_: list[str]) -> list[str]:
        options = ("--prerelease=disallow", "--exclude-newer", day)
        found = (best_release(host, backend.package, python, *options) for python in _pythons(host, backend))
        return [Version(one).public for one in itertools.islice(filter(None, found), 1)]

    return next(iter(remembered(host, f"pypi-{backend.package}-on-{day}", ask)), None)


def released_on(host: Host, package: str, version: str) -> str | None:
    """The ISO day on which its wheel was uploaded, if it has one and the index says."""

    def ask(_: list[str]) -> list[str]:
        found = (upload_day(host, f"{package}=={version}", python) for python in PYTHONS)
        return list(itertools.islice(filter(None, found), 1))

    return next(iter(remembered(host, f"pypi-{package}-{version}-day", ask)), None)


def remembered(host: Host, key: str, ask: Callable[[list[str]], Sequence[str]]) -> list[str]:
    """What the index said within the hour, or else says now, or else last said if it is down.

    `ask` is given the last answer.
    """
    path = host.cache / "releases" / (re.sub(r"[^\w.-]", "_", key)[:150] + ".json")
    stored: list[str] | None = None
    with contextlib.suppress(OSError, ValueError, TypeError):
        stored = list(json.loads(path.read_text()))
        if time.time() - path.stat().st_mtime < FRESH_SECONDS:
            return stored
    try:
        found = list(ask(stored or []))
    except NotInstallable as error:
        if stored is None:
            raise
        outages.made_up_for(error)
        return stored
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, json.dumps(found).encode())
    return found


def _pythons(host: Host, backend: Backend) -> Iterator[str]:
    needed = backend.requirements(backends.default_version(backend)).python
    return (python for python in ([needed] if needed else PYTHONS) if find_python(host, python))


def _walk_down(host: Host, package: str, python: str, below: str | None = None) -> Iterator[str]:
    """uv cannot list, but it knows the operator's indexes and which wheels fit."""
    # The first question fetches the index's page. The rest are answered from uv's copy.
    offline = False
    while release := best_release(
        host, f"{package}<{below}" if below else package, python, "--prerelease=disallow", offline=offline
    ):
        below, offline = Version(release).public, True
        yield below


def _on_pypi(host: Host, backend: Backend, before: list[str]) -> list[str]:
    for python in _pythons(host, backend):
        walk = _walk_down(host, backend.package, python)
        if newest := next(walk, None):
            # If nothing has come out since, that saves a question for each release.
            return before if before[:1] == [newest] else [newest, *walk]
    return []

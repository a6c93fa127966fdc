"""The operator's own builds of a backend: a nightly index, a wheel or an existing environment.

A build's name resolves to a version such as `1.33.0+my-fix.3fa9c1d2`: the real version, the name, and a
stamp that changes when the build does. It then goes wherever a version goes, and is known by that label.
"""

from __future__ import annotations

import hashlib
import os
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from runners import backends
from runners.environments.uv import PYTHONS, best_release
from runners.errors import NotInstallable, UnknownBackend
from runners.host import Host
from runners.settings import local_settings

KINDS = ("index", "wheel", "environment")
NAME = re.compile(r"(?!newest$|latest$|v\d)[a-z][a-z0-9-]{0,23}")
LABELLED = re.compile(r"(?P<release>[\w.]+)\+(?P<name>[a-z][a-z0-9-]*)\.[0-9a-f]{8}")


@dataclass(frozen=True)
class Build:
    package: str
    name: str
    kind: str
    place: str  # an address or an absolute path


def builds(package: str) -> list[Build]:
    """Raises NotInstallable for a mistake in the file. Reasons are made public, so they name no place."""
    chosen = local_settings().builds_file
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config").expanduser()
    path = Path(chosen or folder / "whichop" / "builds.toml")
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        found = [
            _build(backend, name, fields, path.parent)
            for backend in tables
            for name, fields in tables[backend].items()
        ]
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not chosen:
            return []
        raise NotInstallable(f"{path.name} cannot be read: {error.strerror}") from None
    except AttributeError:
        raise NotInstallable(f"{path.name}: each build is a table, such as [tvm.nightly]") from None
    except (ValueError, UnknownBackend) as error:
        raise NotInstallable(f"{path.name}: {error}") from None
    return [build for build in found if build.package == package]


def _build(backend: str, name: str, fields: dict[str, object], folder: Path) -> Build:
    if backends.find(backend).registry != "pypi":
        raise ValueError(f"{backend} comes from npm, whose development builds are asked for by version")
    if not NAME.fullmatch(name):
        raise ValueError(f"{name!r} cannot name a build: use up to 24 small letters, digits and hyphens")
    if len(fields.keys()) != 1 or not fields.keys() <= set(KINDS):
        raise ValueError(f"[{backend}.{name}] takes exactly one of {', '.join(KINDS)}")
    [(kind, place)] = fields.items()
    if kind != "index" or "://" not in str(place):
        place = (folder / Path(str(place)).expanduser()).absolute()
    return Build(backends.find(backend).package, name, kind, str(place))


def named(package: str, version: str) -> Build | None:
    """The build that a name, or a version labelled with one, stands for."""
    labelled = LABELLED.fullmatch(version)
    name = labelled["name"] if labelled else version
    if not NAME.fullmatch(name):
        return None
    return next((build for build in builds(package) if build.name == name), None)


def pinned(packages: Iterable[str]) -> tuple[str, Build] | None:
    """The requirement among these that stands for a build, and that build."""
    for pin in packages:
        package, _, version = pin.partition("==")
        if LABELLED.fullmatch(version) and (build := named(package, version)):
            return pin, build
    return None


def version_of(host: Host, build: Build) -> str:
    """What the build is right now."""
    release, identity = _identify(host, build)
    stamp = hashlib.sha256(f"{build.place} {identity}".encode()).hexdigest()[:8]
    return f"{release.partition('+')[0]}+{build.name}.{stamp}"


def _identify(host: Host, build: Build) -> tuple[str, object]:
    if build.kind == "index":
        release = best_release(host, build.package, PYTHONS[0], "--prerelease=allow", "--index", build.place)
        if release is None:
            raise NotInstallable(f"the index of the build {build.name} has no wheel for this platform")
        return release, release
    place = Path(build.place)
    installed = f"lib/python*/site-packages/{build.package.replace('-', '_')}-*.dist-info"
    # A wheel may be a pattern, since its name changes with every build. The latest one counts.
    found = list(place.parent.glob(place.name) if build.kind == "wheel" else place.glob(installed))
    if not found:
        raise NotInstallable(
            f"the {build.kind} of the build {build.name} is missing, or lacks {build.package}"
        )
    latest = max(found, key=lambda path: path.stat().st_mtime_ns)
    return [*latest.name.removesuffix(".dist-info").split("-"), "0"][1], (latest, latest.stat().st_mtime_ns)


def install_words(pin: str, build: Build) -> tuple[list[str], str]:
    """uv's options, and the requirement that takes the pin's place."""
    if build.kind == "index":
        return ["--index", build.place], pin.partition("+")[0]
    place = Path(build.place)
    wheels = sorted(place.parent.glob(place.name), key=lambda path: path.stat().st_mtime_ns)
    return [], str(wheels[-1] if wheels else place)

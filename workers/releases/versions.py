"""From the version that someone stated to one that can be installed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from runners import backends
from runners.backends import BASELINE
from runners.environments import builds
from runners.environments.python import is_cached
from runners.environments.releases import (
    ceiling,
    is_published,
    is_supported,
    newest_on,
    older_releases,
    released_on,
    releases,
)
from runners.errors import NotInstallable, UnknownRelease
from runners.host import Host
from runners.spec import Backend
from workers.contracts.subject import Materials
from workers.contracts.symptom import reported

# What backends can take apart to choose their other packages.
WELL_FORMED = re.compile(r"\d{1,9}(\.\d{1,9})+([.-]?[A-Za-z][\w.-]{0,60})?", re.ASCII)


@dataclass(frozen=True)
class Resolved:
    version: str
    stated: str | None = None  # set when it had no package, and `version` is the nearest


def ordinal(version: str) -> Version | None:
    """A version's place among releases. npm's `1.22.0-dev.20250409-89f8206ba4` comes just before 1.22.0."""
    try:
        found = Version(Version(version).public)
    except InvalidVersion:
        numbers = re.match(r"\d{1,9}(\.\d{1,9})+", version)
        return Version(f"{numbers[0]}.dev0") if numbers else None
    return found if len(found.release) > 1 else None  # a commit can be all digits


def nearest(stated: str, known: Sequence[str]) -> str:
    """`known` is oldest first. A commit or a branch is taken for the newest."""
    place = ordinal(stated)
    if place is None:
        return known[-1]
    # A development build is named for the release that it leads to, and patches of one release are alike.
    series = [one for one in known if Version(one).release[:2] == place.release[:2]] or known
    return next((one for one in series if Version(one) >= place), series[-1])


def releases_around(host: Host, backend: Backend, version: str) -> list[str]:
    """Oldest first. Those that need an older Python are listed only for a version that is among them."""
    known, place = releases(host, backend), ordinal(version)
    return [*older_releases(host, backend), *known] if place and place < Version(known[0]) else known


def _of_the_day(host: Host, backend: Backend, date: str) -> str | None:
    """The newest release on that day, or the oldest if none was out yet. None if the index does not say."""
    if backend.registry != "pypi":
        return None
    try:
        then, known = newest_on(host, backend, date[:10]), releases(host, backend)
        if then and is_supported(backend, then):
            return min(then, known[-1], key=Version)
        first = released_on(host, backend.package, known[0])
    except NotInstallable:
        return None
    return known[0] if then or (first and first > date) else None


def day_for(backend: Backend, materials: Materials) -> str | None:
    """An old converter may fail for today's libraries alone, which only a reported symptom tells apart."""
    runs_only_models = backend.family == backends.find(BASELINE).family
    return materials.date if runs_only_models or reported(materials.claim) else None


def dated_releases(materials: Materials, host: Host) -> dict[str, str]:
    """By backend, for those that a report is about without stating their release."""
    names = [one.backend for one in materials.targets if not one.version] if materials.targets else [BASELINE]
    found = {
        one.name: _of_the_day(host, one, day)
        for one in backends.every()
        if one.name in names and one.package not in materials.versions and (day := day_for(one, materials))
    }
    return but_defaults(found)


def but_defaults(chosen: Mapping[str, str | None]) -> dict[str, str]:
    """The default is left to each pool, whose operator may have set another."""
    return {
        name: version
        for name, version in chosen.items()
        if version and version != backends.default_version(backends.find(name))
    }


def resolve(
    host: Host, backend: Backend, stated: str | None, exact: bool = False, date: str | None = None
) -> Resolved:
    """Asks no index when the release's environment is cached. Raises NotRun; UnknownRelease if `exact`.

    With none stated, it is the release of `date`, or else the default.
    """
    if stated is None and date and (then := _of_the_day(host, backend, date)):
        return Resolved(then)
    if stated is None:
        default, top = backends.default_version(backend), ceiling(backend)
        return Resolved(default if top is None or Version(default) <= top else releases(host, backend)[-1])
    if stated in ("newest", "latest"):
        return Resolved(releases(host, backend)[-1])
    if build := builds.named(backend.package, stated):
        return Resolved(builds.version_of(host, build) if stated == build.name else stated)

    # `^1.17.3` is from a package.json, and `1.20.1+cu118` is 1.20.1.
    wanted = re.sub(r"^[\^~=v ]+(?=\d)|\+(cpu|cu\d+)$", "", stated.strip())
    well_formed = WELL_FORMED.fullmatch(wanted) and is_supported(backend, wanted)
    if well_formed and is_cached(host, backend.requirements(wanted)):
        return Resolved(wanted)
    known = releases_around(host, backend, wanted)
    if well_formed:
        if same := [one for one in known if Version(one) == ordinal(wanted)]:
            return Resolved(same[0])
        if is_published(host, backend, wanted):
            return Resolved(wanted)
    if exact:
        own = "".join(f", and the build {build.name}" for build in builds.builds(backend.package))
        near = nearest(wanted, known)
        raise UnknownRelease(
            f"{backend.name} has no release {stated} for this platform: the nearest is {near} "
            f"(there are {known[0]} to {known[-1]}{own})"
        )
    return Resolved(nearest(wanted, known), stated)

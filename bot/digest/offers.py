"""Asks the index what a case could be run on."""

from __future__ import annotations

from collections.abc import Sequence

from bot.digest.cases import build_name
from bot.render.phrases import COMMIT
from bot.render.text import prose
from runners import backends
from runners.environments import builds
from runners.environments.releases import releases
from runners.errors import NotRun
from runners.host import this_host
from workers.contracts.subject import Target
from workers.releases.versions import ordinal


def on_offer(name: str) -> list[str] | str:
    """A backend's releases and the operator's builds as they are now, or why that is not known."""
    backend, host = backends.find(name), this_host()
    try:
        return [
            *releases(host, backend),
            *(builds.version_of(host, one) for one in builds.builds(backend.package)),
        ]
    except NotRun as reason:
        return str(reason)


def refusal(targets: Sequence[Target]) -> str | None:
    """The reply to a command that names an unknown build."""
    why = _unknown_build(targets)
    return why and f"Not run: {prose(why, 600).rstrip('.')}."


def _unknown_build(targets: Sequence[Target]) -> str | None:
    """Why one cannot be run. A release in its place would read as a fix that failed."""
    for target in targets:
        version, package = target.version or "newest", backends.find(target.backend).package
        if version == "newest" or COMMIT.fullmatch(version) or (ordinal(version) and not build_name(version)):
            continue
        try:
            if builds.named(package, version) is None:
                names = ", ".join(f"`{build.name}`" for build in builds.builds(package))
                offer = f"There are {names}" if names else "The operator has set up none"
                return f"{target.backend} has no build named `{version}`. {offer}"
        except NotRun as reason:
            return str(reason)
    return None

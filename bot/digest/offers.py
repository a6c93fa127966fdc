"""Asks the index what a case could be run on."""

from __future__ import annotations

from runners import backends
from runners.environments import builds
from runners.environments.releases import releases
from runners.errors import NotRun
from runners.host import this_host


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

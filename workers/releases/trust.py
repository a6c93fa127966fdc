"""Whether a release that nobody has tried yet works with our adapter at all."""

from __future__ import annotations

from runners.environments.releases import remembered
from runners.errors import NotInstallable
from runners.host import Host
from runners.spec import Backend
from workers.releases.proof import prove


def distrust(host: Host, backend: Backend, version: str, pool: str) -> str | None:
    """Why its failures would say nothing about a model. A pass is remembered for the cases that follow."""

    def ask(_: list[str]) -> list[str]:
        if reason := prove(host, backend, version, pool):
            raise NotInstallable(reason)
        return []

    try:
        remembered(host, f"proved-{backend.name}-{version}-{pool}", ask)
    except NotInstallable as reason:
        return f"the release is not trusted, since {reason}"
    return None

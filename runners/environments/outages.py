"""Whether this process has done without something because a package index was down.

Many searches go on without a release or a package, so the error seldom reaches the end of a step.
"""

from __future__ import annotations

from runners.errors import IndexDown

met: list[IndexDown] = []


def noted(reason: str) -> IndexDown:
    """The error to raise."""
    met[:] = [*met[-1:], IndexDown(reason)]  # A worker lives long, and one earlier outage says enough.
    return met[-1]


def made_up_for(error: Exception) -> None:
    """An earlier answer of the index took the place of the missing one."""
    met[:] = [one for one in met if one is not error]

"""What the toolbox's two executors make of a graph that a tool read or wrote."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from runners.calls.toolbox import REFERENCE, Toolbox
from runners.errors import NotRun, SandboxUnavailable
from runners.spec import Values
from workers.search.comparison import Tolerance, difference

CALLS = "runners.guest.toolbox.executors"
# The reference loops in Python, and past this it has no opinion.
_SECONDS = 60
ROUNDING = Tolerance("float32")


@dataclass(frozen=True)
class Executed:
    """Every tensor, by each executor. None: it could not run the graph."""

    onnxruntime: Values | None
    reference: Values | None

    @property
    def agreed(self) -> Values:
        ours, theirs = self.onnxruntime or {}, self.reference or {}
        return {k: v for k, v in ours.items() if k in theirs and not difference(theirs[k], v, ROUNDING)}


@contextlib.contextmanager
def unless_not_run() -> Iterator[None]:
    """A witness that cannot be run has no opinion. A sandbox that cannot start is still a fault."""
    try:
        yield
    except SandboxUnavailable:
        raise
    except NotRun:
        return


def executed(toolbox: Toolbox, model: Path, feeds: Values) -> Executed:
    def by(executor: str) -> Values | None:
        with unless_not_run():
            return dict(toolbox.call(f"{CALLS}:{executor}", Values, _SECONDS, model=model, feeds=feeds))
        return None

    toolbox.guest.keep_imported(REFERENCE)
    return Executed(by("onnxruntime"), by("reference"))

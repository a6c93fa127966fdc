"""What a platform cannot accept, checked without running it."""

from __future__ import annotations

from pathlib import Path

from runners import backends
from runners.host import Host
from workers.contracts.observation import Observation
from workers.contracts.subject import Assignment


def predict(assignment: Assignment, version: str, folder: Path, host: Host) -> Observation | None:
    """None for a backend that has no static limits. Raises NotRun and OutOfTime."""
    if not backends.find(assignment.target.backend).static:
        return None
    from workers.onnx.limits.prediction import predicted  # It imports onnx.

    return predicted(assignment, version, folder, host)

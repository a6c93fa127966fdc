"""How a function in the guest reports what should survive its crash."""

from __future__ import annotations

import json
from typing import IO, Any

# Set by the server in each child.
channel: IO[bytes] | None = None


def emit(**event: Any) -> None:
    if channel is not None:
        channel.write(json.dumps(event).encode() + b"\n")
        channel.flush()


def stage(name: str) -> None:
    emit(stage=name)


def tell(**facts: Any) -> None:
    """See `runners.spec.Trial.tell`. Lists add to what was told before."""
    emit(told=facts)

"""How a function in the guest reports what should survive its crash."""

from __future__ import annotations

import json
import traceback
from typing import IO, Any

# The innermost ones. A recursion has a thousand.
MOST_FRAMES = 100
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


def places(error: BaseException) -> list[str]:
    """Its traceback as PATH:LINE, outermost first."""
    frames = list(traceback.walk_tb(error.__traceback__))[-MOST_FRAMES:]
    return [f"{frame.f_code.co_filename}:{line}" for frame, line in frames]

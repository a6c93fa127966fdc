"""What a comment says of work that ended early, and of a rewrite that cures only some faults."""

from __future__ import annotations

from bot.judge import Result
from bot.render.phrases import change
from bot.render.text import code, prose


def advice(result: Result) -> str:
    """Empty unless there is a partial rewrite, or the search for one was stopped."""
    why = f"The search stopped because {prose((result.stopped or '').rstrip('.'), 300)}."
    if partial := result.partial_rewrite:
        remaining = code((partial.remaining or "").rstrip("."), 200)
        return (
            f"A partial rewrite gets further: {change(partial)}. "
            f"**The model then still fails**, with {remaining}." + (f" {why}" if result.stopped else "")
        )
    return f"No rewrite was found. {why}" if result.stopped else ""

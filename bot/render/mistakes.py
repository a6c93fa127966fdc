"""Tells a repository of the mistakes in its configuration."""

from __future__ import annotations

from collections.abc import Sequence

from bot.render.text import plain

# Enough to fix a file in one go, and short enough for the room that a comment leaves.
_MOST_MISTAKES = 3


def mistakes_note(path: str, mistakes: Sequence[str], only_commands: bool) -> str:
    if not mistakes:
        return ""
    said = " ".join(f"{plain(mistake, 400).rstrip('.?')}." for mistake in mistakes[:_MOST_MISTAKES])
    effect = "Until that is fixed, only commands start a run." if only_commands else ""
    return f"> `{path}` has a mistake: {said} {effect}".rstrip()

"""Strangers' text in the clauses that workers write for the comment."""

from __future__ import annotations

import re
from collections.abc import Sequence

# Room for an error's first sentence.
_LONGEST_QUOTE = 200
# More names than this do not read as a sentence.
_MOST_LISTED = 6


def quoted(text: str) -> str:
    """A stranger's text, fit to stand in a clause."""
    shown = re.sub(r"[\x00-\x1f\ud800-\udfff]", "?", text.replace("`", "'"))
    return f"`{shown}`" if len(shown) <= _LONGEST_QUOTE else f"`{shown[:_LONGEST_QUOTE]}…`"


def quoted_list(names: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    shown = [quoted(name) for name in names[:_MOST_LISTED]]
    if len(names) > _MOST_LISTED:
        shown.append(f"{len(names) - _MOST_LISTED:,} more")
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))

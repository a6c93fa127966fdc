"""A comment as a terminal shows it, which folds nothing and renders no Markdown."""

from __future__ import annotations

import re

BOLD = "\x1b[1m{}\x1b[0m"


def _unescaped(text: str) -> str:
    """With a NUL for each mark of bold."""
    return re.sub(r"\\([\W_])", r"\1", text.replace("**", "\0")).replace("&lt;", "<").replace("&amp;", "&")


def for_a_terminal(comment: str) -> str:
    """The answer, its points and its table. The comment holds no control characters of strangers'."""
    answer = re.split(r"^<(?:details|sub)>", comment, maxsplit=1, flags=re.MULTILINE)[0].rstrip()
    answer = answer.replace("The minimal repro below", "The minimal repro")
    # Code spans hold no escapes.
    parts = re.split(r"(`[^`\n]*`)", answer.replace("\u200b", ""))
    parts[::2] = map(_unescaped, parts[::2])
    return re.sub(r"\0(.*?)\0", lambda found: BOLD.format(found[1]), "".join(parts)) + "\n"

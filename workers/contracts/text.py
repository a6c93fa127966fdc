"""Strangers' text: reading it from bytes, and quoting it in the clauses of a comment."""

from __future__ import annotations

import re
from collections.abc import Sequence

# Room for an error's first sentence.
_LONGEST_QUOTE = 200
# More names than this do not read as a sentence.
_MOST_LISTED = 6
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030", "cp1252"]
# GitHub's largest body. One long sample, since short ones miss the few characters that are not ASCII.
_SAMPLE = 1 << 16
# Logs and code look messy, so no encoding is ruled out for that.
_ANY = 100.0


def decode(data: bytes) -> str:
    """The text of a file, however it was saved. Raises ValueError if it is not text."""
    from charset_normalizer import from_bytes

    matches = from_bytes(
        data, steps=1, chunk_size=_SAMPLE, threshold=_ANY, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    # English with one arrow looks as likely in Windows-1252, but only UTF-16 is valid UTF-8 by chance.
    utf8 = (match for match in matches if "utf_8" in match.could_be_from_charset and b"\0" not in data)
    best = next(utf8, matches.best())
    text = data.decode(best.encoding if best else "utf_8", "replace").removeprefix("\ufeff")
    head = text[:4096]
    if len(re.findall(r"[\x00-\x06\x08\x10\x12]", head)) > max(1, len(head) / 100):
        raise ValueError("it is not a text file")
    return text


def printable(text: str) -> str:
    """One line that cannot steer a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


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

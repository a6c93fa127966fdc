"""Reads a text that the user names: a file, or standard input."""

from __future__ import annotations

import sys
from pathlib import Path

from bot.errors import BadInput
from bot.intake import decode

# Far above any thread, and it keeps a model that was given by mistake out of memory.
_MOST_BYTES = 16 << 20


def report_text(source: str) -> str:
    """The text in a file, or on standard input. Raises BadInput."""
    try:
        with sys.stdin.buffer if source == "-" else Path(source).open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        text = decode(data)
    except OSError as error:
        raise BadInput(f"cannot read {source}: {error.strerror}") from None
    except ValueError as error:
        raise BadInput(f"cannot read {source} as a report: {error}") from None
    if len(data) > _MOST_BYTES:
        raise BadInput(f"cannot read {source} as a report: it is over {_MOST_BYTES >> 20} MiB")
    return text

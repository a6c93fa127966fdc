"""Talks to the runner: its log, a step's outputs and the job's summary."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from workers.contracts.text import printable


def for_log(text: str) -> str:
    """One line that holds no command. The runner obeys `::` at the start of a line, and `##[` anywhere."""
    return re.sub(r"(?<=:)(?=:)|(?<=#)(?=#)", " ", printable(text))


@contextlib.contextmanager
def output_to(path: Path) -> Iterator[None]:
    """All that this process and its children print, since any of it may quote a report."""
    kept = {number: os.dup(number) for number in (1, 2)}
    with path.open("wb") as file:
        for number in kept:
            os.dup2(file.fileno(), number)
    try:
        yield
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        for number, original in kept.items():
            os.dup2(original, number)
            os.close(original)


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)


def set_outputs(outputs: Mapping[str, bool | int | tuple[str, ...]]) -> None:
    """They reach `${{ }}`, so they are only switches, numbers and the names of pools."""
    lines = (f"{name}={msgspec.json.encode(value).decode()}\n" for name, value in outputs.items())
    _append("GITHUB_OUTPUT", "".join(lines))


def summarize(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", f"{markdown}\n\n")

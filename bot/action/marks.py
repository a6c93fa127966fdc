"""The hidden lines by which the Action knows what it wrote, and in which it keeps its state.

Every workflow of a repository writes under one name, and some quote strangers. A stranger may choose how
such a comment begins or how it ends, so ours must do both, and name the issue that it is on.
"""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Collection, Iterable
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from bot.github.payloads import Issue, IssueComment
from bot.judge import Verdict

# Fifty of these must fit beside a digest.
LONGEST_VERSION = 40
Version = Annotated[str, Meta(max_length=LONGEST_VERSION)]

_LAST_LINE = re.compile(r"<!-- whichop state ([A-Za-z0-9+/=]+) -->")


class Followed(Struct, frozen=True, kw_only=True):
    """The run that the digest repeats."""

    backend: str
    pool: str
    subject: str  # its `short_hash`
    version: Version  # that the verdict rests on
    newest: Version  # the latest release that it has been run on


class Mark(Struct, frozen=True, kw_only=True, omit_defaults=True):
    run_id: int
    issue_id: int = 0


class AnswerMark(Mark, frozen=True, kw_only=True):
    """Of an issue's one comment."""

    serial: int
    first_at: float
    verdict: Verdict
    fingerprint: str
    asked: bool = False
    links: tuple[str, ...] = ()  # the `short_hash` of each
    label: str | None = None
    followed: Followed | None = None


class ReplyMark(Mark, frozen=True, kw_only=True):
    """Of the help, or of why a command was not carried out."""


class DigestMark(Mark, frozen=True, kw_only=True):
    week: str
    at: float
    tested: dict[int, Version] = {}  # issue -> the latest release that a digest has told of


FIRST_LINES: dict[type[Mark], str] = {
    AnswerMark: "<!-- whichop -->",
    ReplyMark: "<!-- whichop answer -->",
    DigestMark: "<!-- whichop digest -->",
}
SomeMark = TypeVar("SomeMark", bound=Mark)


def short_hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]


def marked(text: str, mark: Mark) -> str:
    state = base64.b64encode(msgspec.json.encode(mark)).decode()
    return f"{FIRST_LINES[type(mark)]}\n{text.strip()}\n\n<!-- whichop state {state} -->"


def mark_of(written: IssueComment | Issue, kind: type[SomeMark]) -> SomeMark | None:
    first, *rest = (written.body or "").strip().splitlines() or [""]
    last = _LAST_LINE.fullmatch(rest[-1]) if rest else None
    if written.author.login != Workflow.login or first != FIRST_LINES[kind] or last is None:
        return None
    try:
        return msgspec.json.decode(base64.b64decode(last[1]), type=kind)
    except (ValueError, msgspec.MsgspecError, RecursionError):
        return None


def own(
    comments: Iterable[IssueComment], kind: type[SomeMark], issue_ids: Collection[int]
) -> list[tuple[IssueComment, SomeMark]]:
    return [(one, mark) for one in comments if (mark := mark_of(one, kind)) and mark.issue_id in issue_ids]


class Workflow:
    """The writer that a job's token makes of us."""

    login = "github-actions[bot]"

    def wrote(self, written: IssueComment | Issue, marker: str) -> bool:
        return any(line == marker and mark_of(written, kind) for kind, line in FIRST_LINES.items())

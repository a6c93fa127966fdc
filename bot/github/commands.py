"""Finds a `/whichop` command in a comment."""

from __future__ import annotations

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from bot.intake.targets import parse_target
from workers.contracts.subject import Target

USAGE = """\
| Command | What it does |
|---|---|
| `/whichop rerun [backend[@version] ...]` | Runs it again, with any links or script in the same comment. |
| `/whichop bisect [backend[@version] ...]` | Does that, and finds the releases that broke and fixed it. |
| `/whichop stop` | Stops the run. Nothing more runs here until the next `rerun`. |
| `/whichop wrong [why]` | Withdraws the comment and label as wrong, and keeps the evidence. |
| `/whichop forget` | Removes the result and every stored file. |
| `/whichop help` | Shows this. |

A command starts its line. The issue's author and people with triage rights or more can give one."""

# Each is a job of its own, and a comparison of more releases is what `bisect` is for.
MOST_TARGETS = 8
LONGEST_WHY = 500  # characters kept of the reason given to `/whichop wrong`

RUNNING = ("rerun", "bisect")
STOPPING = ("stop", "wrong", "forget")
# Said only where a reaction cannot be.
STOPPED = "Stopped. Nothing more runs on this issue until `/whichop rerun`."
WITHDRAWN = "Withdrawn. Nothing more runs on this issue until `/whichop rerun`."
# To one person. Enough for any run of typing mistakes; more would let them spend the App's 500 posts an hour.
DAILY_REPLIES = 20
_COMMAND = re.compile(r" {0,3}/whichop(?:\s+(.*))?", re.IGNORECASE)
# Each part is bounded or tried once a word, so that a long line takes linear time.
_LINK = re.compile(r"\[[^\[\]]{0,500}\]\([^\s\[]+\)|(?<!\S)(?=\S*://\S)\S+")
_WORD = re.compile(rf"{_LINK.pattern}|[^\s,]+")
_BACKTICKS = re.compile(r"(?<![`\\])`+")
_QUOTING_TAG = re.compile(r"<(/?)(?:blockquote|pre|code)\b|(<!--)|-->", re.IGNORECASE)


@dataclass(frozen=True)
class Command:
    name: str
    line: int  # counted from 0
    targets: tuple[Target, ...] = ()
    mistake: str | None = None  # holds the writer's own text
    why: str = ""  # likewise, after `wrong`


def _in_code_span(paragraph: str) -> set[int]:
    """The lines of a paragraph that begin inside a code span."""
    runs = list(_BACKTICKS.finditer(paragraph))
    inside: set[int] = set()
    end = 0
    for index, run in enumerate(runs):
        later = (runs[at] for at in range(index + 1, len(runs)))
        if run.start() >= end and (close := next((r for r in later if r[0] == run[0]), None)):
            first = paragraph.count("\n", 0, run.start())
            inside.update(range(first + 1, first + paragraph.count("\n", run.start(), close.start()) + 1))
            end = close.end()
    return inside


def _own_lines(lines: list[str]) -> list[int]:
    """The lines that the writer says, rather than quotes or shows as code."""
    own, hidden = [], 0
    tokens = MarkdownIt("commonmark").disable("inline").parse("\n".join(lines))
    for token in tokens:
        if token.level or not token.map or token.type not in ("paragraph_open", "heading_open", "html_block"):
            continue
        start, end = token.map
        spanned = _in_code_span("\n".join(lines[start:end]))
        for number in range(start, end):
            if not hidden and number - start not in spanned and token.type != "html_block":
                own.append(number)
            for tag in _QUOTING_TAG.finditer(re.sub(r"`[^`]*`", "", lines[number])):
                opens = tag[1] == "" or tag[2]
                hidden = hidden + 1 if opens else max(hidden - 1, 0)
    return own


def _read(text: str, line: int) -> Command:
    first, *rest = _WORD.findall(text) or ["help"]
    name = first.lower().rstrip(".!:")
    if name == "wrong":
        return Command(name, line, why=text.partition(first)[2].lstrip(" ,").strip()[:LONGEST_WHY])
    if name not in (*RUNNING, *STOPPING, "help"):
        return Command(name, line, mistake=f"there is no command {name[:100]!r}")
    if rest and name not in RUNNING:
        return Command(name, line, mistake=f"{name} takes nothing after it")
    # A link on the command's own line is material, like one below it.
    names = [word.strip("`").rstrip(".") for word in rest if "://" not in word]
    if len(names) > MOST_TARGETS:
        return Command(name, line, mistake=f"name at most {MOST_TARGETS} backends")
    try:
        return Command(name, line, tuple(parse_target(each) for each in dict.fromkeys(names)))
    except ValueError as error:
        return Command(name, line, mistake=str(error)[:500])


def _lines(body: str) -> list[str]:
    return re.split(r"\r\n?|\n", body.removeprefix("\ufeff"))


def find(body: str) -> Command | None:
    """The first command of a comment."""
    if "/whichop" not in body.lower():
        return None
    lines = _lines(body)
    for number in _own_lines(lines):
        if match := _COMMAND.fullmatch(lines[number]):
            return _read(match[1] or "", number)
    return None


def without_command(body: str) -> str:
    """The comment as material. The backends that a command names count for its own run only."""
    if not (command := find(body)):
        return body
    lines = _lines(body)
    lines[command.line] = " ".join(_LINK.findall(lines[command.line]))
    return "\n".join(lines)

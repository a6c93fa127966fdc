"""Sorts the SOURCEs of `whichop run` into one report and the files that go with it."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from bot import intake
from bot.cli.local.text import report_text
from bot.errors import BadInput
from workers.contracts.subject import Script
from workers.prepare.kinds import FileKind, kind_of

if TYPE_CHECKING:
    from bot.github.thread import Thread

Role = Literal["report", "text", "page", "script", "file"]

ADDRESS = re.compile(
    r"(?:https?://)?(?:www\.)?(?P<host>[\w.:-]+)/(?P<repository>[\w.-]+/[\w.-]+)/issues/(?P<number>\d{1,9})/?([?#].*)?",
    re.ASCII,
)
ROLES: dict[str, Role] = {
    ".md": "report",
    ".markdown": "report",
    ".py": "script",
    ".html": "page",
    ".htm": "page",
}
# A file with one of these endings promises to be something, so a wrong one is refused at once.
EXPECTED_CONTENT = {
    ".onnx": "an ONNX model",
    ".ort": "an onnxruntime model",
    ".mlmodel": "a Core ML model",
    ".npz": "a NumPy archive",
    ".npy": "a NumPy array",
    ".zip": "a zip archive",
}
WRONG_CONTENT: dict[FileKind, str] = {
    "html": "it is a web page, so download the file itself rather than the page that shows it",
    "lfs-pointer": "it is a Git LFS pointer, so fetch the file with `git lfs pull`",
    "text": "it is plain text",
    "python": "it is plain text",
    "json": "it is JSON",
    "other": "its content is of no known format",
}


class Sources(Struct, frozen=True, kw_only=True):
    report: intake.Report
    files: tuple[Path, ...]
    has_report_or_script: bool  # then a lack of material is an answer, and not a mistake
    veto: str | None = None  # as a thread's


def gather_sources(words: Sequence[str], offline: bool) -> Sources:
    """Raises BadInput for anything that cannot be read."""
    words = list(dict.fromkeys(words))
    if "" in words:  # As a path, it would be the whole working folder.
        raise BadInput("a SOURCE is an empty string")
    addresses = [word for word in words if _is_address(word)]
    roles = {
        Path(word).expanduser(): _role(Path(word).expanduser()) for word in words if word not in addresses
    }
    if addresses and offline:
        raise BadInput(f"--offline fetches nothing, so {addresses[0]} cannot be read: save it to a file")
    issues = [found for word in addresses if (found := ADDRESS.fullmatch(word))]

    def having(*wanted: Role) -> list[Path]:
        return [path for path, role in roles.items() if role in wanted]

    # Beside a real report, a text file is a side file, such as a list of labels.
    written = having("report") or ([] if issues else having("text", "page")[:1])
    if len(reports := [*(found[0] for found in issues), *map(str, written)]) > 1:
        raise BadInput(f"give one report at a time, not both {reports[0]} and {reports[1]}")
    files = tuple(path for path in roles if path not in written)
    links = [link for word in addresses if not ADDRESS.fullmatch(word) for link in _links(word)]
    report, veto, attached = intake.Report(), None, bool(files or links)
    if issues:
        thread = _thread(issues[0])
        report, veto = thread.report(asked=True, attached=attached), thread.veto
    elif written:
        text = _text(written[0])
        text = f"````html\n{text}\n````" if roles[written[0]] == "page" else text
        report = intake.read(text, asked=True, attached=attached)

    scripts = [Script(source=_text(path), name=path.name) for path in having("script")]
    return Sources(
        report=replace(report, scripts=(*scripts, *report.scripts), links=(*links, *report.links)),
        files=files,
        has_report_or_script=bool(reports or scripts),
        veto=veto,
    )


def _thread(address: re.Match[str]) -> Thread:
    from bot.cli.local.tracker import open_tracker  # httpx is slow to import

    with open_tracker(address["repository"], address["host"]) as tracker:
        return tracker.issue(int(address["number"]))


def _is_address(word: str) -> bool:
    return bool(re.match(r"https?://|(www\.)?github\.com/", word)) and not Path(word[:200]).exists()


def _links(address: str) -> tuple[intake.Link, ...]:
    if links := intake.read(f"The model: {address}", asked=True).links:
        return links
    raise BadInput(f"{address} is neither an issue nor a link to a model")


def _role(path: Path) -> Role:
    try:
        if str(path) == "-" or path.is_fifo() or path.is_char_device():
            return "report"
        kind = kind_of(path)
    except FileNotFoundError:
        raise BadInput(f"{path}: no such file") from None
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}") from None
    suffix = path.suffix.lower()
    if path.is_dir():
        return "file"
    if kind == "empty":
        raise BadInput(f"{path} is empty")
    if suffix in EXPECTED_CONTENT and kind in WRONG_CONTENT:
        raise BadInput(f"{path} is not {EXPECTED_CONTENT[suffix]}: {WRONG_CONTENT[kind]}")
    if suffix in ROLES:
        return ROLES[suffix]
    if kind == "python" and _parses(_text(path)):
        return "script"
    return "text" if kind in ("text", "python", "html") else "file"


def _parses(source: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _text(path: Path) -> str:
    text = report_text(str(path))
    if not text.strip():
        raise BadInput(f"{'standard input' if str(path) == '-' else path} is empty")
    return text

"""The versions that a report states, and which of them fails and which worked."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from bot.intake import vocabulary
from bot.intake.blocks import Block
from bot.intake.fields import Field
from bot.intake.text import plain
from bot.intake.wording import Clause, corrected_posts, judged
from runners import backends
from runners.spec import Backend

_PLAIN_NAMES = "onnxscript onnxmltools onnx skl2onnx tf2onnx torchvision torchaudio tensorflow keras numpy"
_SPELLINGS = {
    **vocabulary.SPELLINGS,
    # One form asks for both in one line, and TensorFlow's users say so in their answer.
    "torch": r"(?:py)?torch(?:/tensorflow)?",
    "scikit-learn": r"scikit-learn|sklearn",
    **{name: name for name in f"{_PLAIN_NAMES} protobuf transformers optimum timm python".split()},
}
_NAME = "|".join(f"(?P<p{index}>{spelling})" for index, spelling in enumerate(_SPELLINGS.values()))
_NUMBER = (
    r"\d{1,4}\.(?:\d{1,3}|(?=dev))(?:\.\d{1,4})?"
    r"(?:[.-]?(?:dev|post|rc|alpha|beta|[ab](?=\d))\.?\d{0,14}(?:-[0-9a-f]{7,12})?){0,2}"
    r"(?:\+[a-z0-9]{1,20}(?:\.[a-z0-9]{1,20}){0,3})?(?<!\.)(?![0-9]|\.[0-9]|e[-+\d])"
    r"(?!-py\d)"  # the month of a container image
)
_FILLER = (
    r"(?>(?:[ \t]{1,40}+|[:=@|*`'\"(^~,<>—–]|-(?= |\d)|\.?__version__|版本号?|バージョン|버전|[はの为是은는]"
    r"|(?:versi[oó]n|versão|версия|ver\b\.?|release"
    r"|(?:en|in|na) (?=vers)|is|was|to|from|at|pip|package|python package|wheel|nightly|installed|build|tag"
    r"|main|or commit id|prints|says|reports|shows|latest|pinned|crate)(?:(?<= )|(?![a-z]))){0,12})"
)
_START = r"(?<![A-Za-z0-9_-])"
_STATED = re.compile(rf"{_START}(?:{_NAME}){_FILLER}v?(?P<version>{_NUMBER})", re.I)
_ALONE = re.compile(rf"(?<![\w.])v?({_NUMBER})", re.I)
_LEFT_BEHIND = re.compile(r"(?i)\b((upgrad|updat|mov|bump|switch)\w* .{0,25}from|fixed in) (\S+ )?v?$")
_BOUND = re.compile(r"(?i)\b(since|after|from|than|above|seit|depuis|desde) (\S+ )?v?$")
_LABEL = re.compile(rf"(?:{_NAME})(?:[ /_-]*(?:version|versi[oó]n|commit|hash|or|id|版本|\(s\)))*", re.I)
# A printed output, as in `ORT: [0.5, 1.0]`, and not a link to a release.
_ARRAY = re.compile(r"(?:[\w.]{1,20}\()?\[[\[ ]{0,20}-?\d(?![^\]]{0,80}\]\()")
_PIP_SHOW = re.compile(r"^Name: (\S{1,40})\nVersion: ", re.M)
_NOTEBOOK_INSTALL = re.compile(r"[!%]pip3? install .*")
_SATISFIED = re.compile(r"already satisfied: ([\w.-]{1,60}).{0,400}\(([\w.+]{1,40})\) *$", re.M)
# Lines of an environment's dump or of pip's log in which a package's name is followed by another number.
_NOT_INSTALLED = re.compile(r"(used to build|Found existing installation:|[Uu]ninstall(ing|ed)) .*")
_ANNOTATED = re.compile(r"^import (\w{1,20})(?: as \w{1,20})? +# *(?=v?\d)", re.M)
_PRINTED = re.compile(r"(\w{1,20})\.__version__\)?\n(?:Out\[\d+\]: )?'?(?=\d)")
# A number with no package before it is taken for the backend's only after words like these.
_BARE = re.compile(
    r"(?:^\W{0,4}|\b(?:in|on|with|since|from|to|until|before|after|version|release|using|is|was|it's|and|or"
    r"|con|com|en|la|na|mit|seit|avec|depuis|desde|как|на|в) \W?"
    r"|\b(?:good|bad|broken|work\w*|fail\w*)(?: \w+)?: \W?|\b(?:release|version) \("
    rf"|[^ -~]|(?<=\W)(?=v))v?(?P<version>{_NUMBER})(?! ?(?:[kmg]i?b|ms|s|x|%)\b)",
    re.I,
)
_COMMIT = re.compile(r"\b(?=[0-9a-f]*[a-f])(?=[0-9a-f]*\d)[0-9a-f]{7,40}\b")
_AT_COMMIT = re.compile(
    rf"{_START}(?:{_NAME}){_FILLER}(?:(?:commit|hash|sha|branch){_FILLER}){{0,2}}"
    rf"(?P<commit>{_COMMIT.pattern})",
    re.I,
)


class _Source(IntEnum):
    """Where a version is stated, the most trusted first."""

    CORRECTION = auto()
    FORM = auto()
    SAID_TO_FAIL = auto()
    NAMED = auto()
    BARE = auto()
    BOUND = auto()  # "after 1.5", "1.5+"
    COMMIT = auto()
    SAID_TO_WORK = auto()


_Stated = tuple[_Source, str, str]  # with its package and version


class Versions(NamedTuple):
    stated: dict[str, str]
    worked_on: str | None


def versions_of(
    blocks: Sequence[Block],
    fields: Sequence[Field],
    clauses: Sequence[Clause],
    runtime: Backend | None,
    dated: bool = False,
) -> Versions:
    """A number that stands alone is a version of `runtime`, the failing one.

    In a `dated` report a commit counts as no version, since its day tells the nearest release better.
    """
    package = package_of(runtime) if runtime else None
    found = [
        *_in_fields(fields, runtime),
        *_in_prose(clauses, corrected_posts(blocks), runtime),
        *_in_listings(blocks),
    ]
    stated: dict[str, str] = {}
    at_a_commit = {name for source, name, _ in found if dated and source is _Source.COMMIT}
    good = [version for source, name, version in found if source is _Source.SAID_TO_WORK and name == package]
    for source, name, version in sorted(found, key=lambda one: one[0]):
        passed = name == package and version in good and source in (_Source.BOUND, _Source.SAID_TO_WORK)
        if not passed and (source < _Source.COMMIT or name not in at_a_commit):
            stated.setdefault(name, version)
    imply = runtime and runtime.mentions.implied_version
    if package and package not in stated and imply and (implied := imply(stated)):
        stated[package] = implied
    return Versions(stated, next((v for v in good if v != stated.get(package or "")), None))


def package_of(runtime: Backend) -> str:
    """The name under which its version is stated, which is not always the one that is installed."""
    return runtime.name if runtime.name in _SPELLINGS else runtime.package


def _package(match: re.Match[str]) -> str:
    return next(name for index, name in enumerate(_SPELLINGS) if match[f"p{index}"])


def _in_fields(fields: Sequence[Field], runtime: Backend | None) -> Iterator[_Stated]:
    for label, value in fields:
        named = _LABEL.fullmatch(label)
        if not named or _ARRAY.match(value):
            continue
        package = _package(named)
        wrapped = runtime and runtime.mentions.wraps and backends.find(runtime.mentions.wraps)
        if (
            runtime
            and wrapped
            and package == wrapped.package
            and runtime.mentions.releases == wrapped.mentions.releases
        ):
            package = package_of(runtime)  # they are released together, and share a form
        line = value.partition("\n")[0]
        numbers = [(number, sense) for text, sense in judged(line) for number in _ALONE.findall(text)]
        for version, sense in numbers:
            works = sense == "works" and len(numbers) > 1
            yield _Source.SAID_TO_WORK if works else _Source.FORM, package, version
        if commit := _COMMIT.search(value[:120]):
            yield _Source.COMMIT, package, commit[0]


def _in_prose(clauses: Sequence[Clause], corrections: set[int], runtime: Backend | None) -> Iterator[_Stated]:
    for clause in (clause for clause in clauses if clause.by_reporter):
        text = _NOT_INSTALLED.sub("", clause.text)
        if commit := _AT_COMMIT.search(text):
            yield _Source.COMMIT, _package(commit), commit["commit"]
        found = {m.start("version"): (_Source.NAMED, _package(m), m) for m in _STATED.finditer(text)}
        if runtime and (series := runtime.mentions.releases):
            for match in _BARE.finditer(text):
                if re.match(series, match["version"]) and (clause.sense or match["version"].count(".") > 1):
                    found.setdefault(match.start("version"), (_Source.BARE, package_of(runtime), match))
        for at, (source, package, match) in sorted(found.items()):
            before = text[max(0, at - 40) : at]
            sense = "works" if _LEFT_BEHIND.search(before) else clause.about(match.start())
            if sense == "works":
                source = _Source.SAID_TO_WORK
            elif sense is None and (_BOUND.search(before) or text.startswith("+", match.end("version"))):
                source = _Source.BOUND
            elif clause.post in corrections:
                source = _Source.CORRECTION
            elif sense == "fails" and not clause.post:  # "still fails on 1.22" replaces nothing
                source = _Source.SAID_TO_FAIL
            yield source, package, match["version"]


def _in_listings(blocks: Sequence[Block]) -> Iterator[_Stated]:
    """`pip freeze`, lock files, install commands, addresses of packages and scripts' comments."""
    own = [block for block in blocks if block.by_reporter]
    # A notebook's later `pip install` replaces what an earlier one brought.
    installs = [line for block in own if not block.post for line in _NOTEBOOK_INSTALL.findall(block.text)]
    for match in _STATED.finditer("\n".join(reversed(installs))):
        yield _Source.NAMED, _package(match), match["version"]
    for block in own:
        text = _NOT_INSTALLED.sub("", _SATISFIED.sub(r"\1 \2", plain(block.text)))
        if block.kind in ("prose", "heading"):
            text = "\n".join(re.findall(r"https?://[!-~]+|^Name: .*\nVersion: .*", text, re.M))
        for pattern in (_PIP_SHOW, _PRINTED, _ANNOTATED):
            text = pattern.sub(r"\1 ", text)
        for match in _STATED.finditer(text):
            # A path such as lib/python3.12/ tells of the Python, but less than a statement does.
            in_path = text.startswith("/", match.end())
            yield _Source.BARE if in_path else _Source.NAMED, _package(match), match["version"]

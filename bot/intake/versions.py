"""The versions that a report states, and which of them fails and which worked."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bot.intake import vocabulary
from bot.intake.blocks import Block
from bot.intake.fields import Field
from bot.intake.text import plain
from bot.intake.wording import Clause, Sense, corrected_posts, judged
from runners import backends
from runners.spec import Backend

_PLAIN_NAMES = "onnxscript onnxmltools onnx skl2onnx tf2onnx torchvision torchaudio tensorflow keras numpy"
_SPELLINGS = {
    **vocabulary.SPELLINGS,
    # Core ML Tools' form asks for both in one line, and TensorFlow's users say so in their answer.
    "torch": r"(?:py)?torch(?:/tensorflow)?",
    "scikit-learn": r"scikit-learn|sklearn",
    **{name: name for name in f"{_PLAIN_NAMES} protobuf transformers optimum timm python".split()},
}
_NAME = "|".join(f"(?P<p{index}>{spelling})" for index, spelling in enumerate(_SPELLINGS.values()))
_NUMBER = (
    r"\d{1,4}\.(?:\d{1,3}|(?=dev))(?:\.\d{1,4})?"
    r"(?:[.-]?(?:dev|post|rc|alpha|beta|[ab](?=\d))\.?\d{0,14}(?:-[0-9a-f]{7,12})?){0,2}"
    r"(?:\+[a-z0-9]{1,20}(?:\.[a-z0-9]{1,20}){0,3})?(?<!\.)(?![0-9]|\.[0-9]|e[-+\d])"
)
_FILLER = (
    r"(?:[ \t]{1,40}+|[:=@|*`'\"(^~,<>—–]|-(?= |\d)|\.?__version__|版本号?|バージョン|버전|[はの为是은는]"
    r"|(?:versi[oó]n|versão|версия|ver\b\.?|release"
    r"|(?:en|in|na) (?=vers)|is|was|to|from|at|pip|package|python package|wheel|nightly|installed|build|tag"
    r"|main|or commit id|prints|says|reports|shows|latest|pinned|crate)(?:(?<= )|(?![a-z]))){0,12}+"
)
_START = r"(?<![A-Za-z0-9_-])"
_STATED = re.compile(rf"{_START}(?:{_NAME}){_FILLER}v?(?P<version>{_NUMBER})", re.I)
_STATED_AFTER = re.compile(rf"{_START}v?(?P<version>{_NUMBER}) (?:of|de|von) `?(?:{_NAME})(?![\w-])", re.I)
_LABEL = re.compile(rf"(?:{_NAME})(?:[ /_-]*(?:version|versi[oó]n|commit|hash|or|id|版本|\(s\)))*", re.I)
_PIP_SHOW = re.compile(r"^Name: (\S{1,40})\nVersion: ", re.M)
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
# How far each source is believed. A correction beats the form, and the form beats a passing mention.
_CORRECTED, _FORM, _SAID_TO_FAIL, _LISTED, _BARE_FAILING = range(5)
_MENTIONED, _BARE_MENTIONED, _COMMIT_ONLY, _SAID_TO_WORK = range(5, 9)


class _StatedVersion(NamedTuple):
    rank: int
    package: str
    version: str


class Versions(NamedTuple):
    stated: dict[str, str]
    worked_on: str | None


def versions_of(
    blocks: Sequence[Block], fields: Sequence[Field], clauses: Sequence[Clause], runtime: Backend | None
) -> Versions:
    """A number that stands alone is a version of `runtime`, the failing one."""
    package = package_of(runtime) if runtime else None
    mentions = [
        *_in_fields(fields, runtime),
        *_in_prose(clauses, corrected_posts(blocks), runtime),
        *_in_listings(blocks),
    ]
    stated: dict[str, str] = {}
    for mention in sorted(mentions, key=lambda mention: mention.rank):
        if mention.rank != _SAID_TO_WORK or mention.package != package:
            stated.setdefault(mention.package, mention.version)
    good = [m.version for m in mentions if m.rank == _SAID_TO_WORK and m.package == package]
    # With one version in the whole report, "works" was said of another provider or setting.
    if (
        package
        and good
        and package not in stated
        and not re.search(r"regress|upgrad|latest|newer", _all(clauses), re.I)
    ):
        stated[package] = good[0]
    imply = runtime and runtime.mentions.implied_version
    if package and package not in stated and imply and (implied := imply(stated)):
        stated[package] = implied
    return Versions(stated, next((v for v in good if v != stated.get(package or "")), None))


def package_of(runtime: Backend) -> str:
    """The name under which its version is stated, which is not always the one that is installed."""
    return runtime.name if runtime.name in _SPELLINGS else runtime.package


def _all(clauses: Sequence[Clause]) -> str:
    return " ".join(clause.text for clause in clauses)


def _package(match: re.Match[str]) -> str:
    return next(name for index, name in enumerate(_SPELLINGS) if match[f"p{index}"])


def _in_fields(fields: Sequence[Field], runtime: Backend | None) -> Iterator[_StatedVersion]:
    for label, value in fields:
        named = _LABEL.fullmatch(label)
        if not named:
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
        numbers = [
            (number[1], verdict)
            for text, verdict in judged(value.partition("\n")[0])
            for number in re.finditer(rf"(?<![\w.])v?({_NUMBER})", text, re.I)
        ]
        for version, verdict in sorted(numbers, key=lambda number: number[1] != "fails"):
            yield _StatedVersion(
                _SAID_TO_WORK if verdict == "works" and len(numbers) > 1 else _FORM, package, version
            )
        if not numbers and (commit := _COMMIT.search(value[:120])):
            yield _StatedVersion(_COMMIT_ONLY, package, commit[0])


def _in_prose(
    clauses: Sequence[Clause], corrections: set[int], runtime: Backend | None
) -> Iterator[_StatedVersion]:
    for clause in clauses:
        if not clause.by_reporter:
            continue
        text = clause.text
        named = [*_STATED.finditer(text), *_STATED_AFTER.finditer(text)]
        taken = {match.start("version") for match in named}
        if commit := _AT_COMMIT.search(text):
            yield _StatedVersion(_COMMIT_ONLY, _package(commit), commit["commit"])
        found = [(match, _package(match), False) for match in named]
        if runtime and (series := runtime.mentions.releases):
            bare = (m for m in _BARE.finditer(text) if m.start("version") not in taken)
            found += [(m, package_of(runtime), True) for m in bare if re.match(series, m["version"])]
        for match, package, is_bare in found:
            before = text[max(0, match.start("version") - 40) : match.start("version")]
            if re.search(r"\b(not|fixed in|said|wrote|typed|rather than|instead of) (\S+ )?\W?v?$", before):
                continue
            verdict = clause.about(match.start())
            if re.search(r"(upgrad|updat|mov|bump|switch)\w* (\S+ )?from (\S+ )?v?$", before, re.I):
                verdict = "works"
            elif re.search(r"(upgrad|updat|bump)\w* (\S+ ){0,4}to (\S+ )?v?$", before, re.I) and not verdict:
                verdict = "fails"
            labelled = not is_bare and re.search(r"[:=|@]", match[0]) is not None
            rank = _rank(verdict, is_bare, labelled)
            if clause.post in corrections and verdict != "works":
                rank = _CORRECTED
            elif clause.post and rank != _SAID_TO_WORK:
                rank = max(
                    rank, _MENTIONED
                )  # "still fails on 1.22" adds to the report, and does not replace it
            if not (is_bare and rank == _BARE_MENTIONED and match["version"].count(".") < 2):
                yield _StatedVersion(rank, package, match["version"])


def _rank(verdict: Sense, bare: bool, labelled: bool) -> int:
    if verdict == "works":
        return _SAID_TO_WORK
    if verdict == "fails":
        return _BARE_FAILING if bare else _SAID_TO_FAIL
    return _BARE_MENTIONED if bare else _LISTED if labelled else _MENTIONED


def _in_listings(blocks: Sequence[Block]) -> Iterator[_StatedVersion]:
    """`pip freeze`, lock files, install commands, addresses of packages and scripts' comments."""
    for block in blocks:
        if not block.by_reporter:
            continue
        if block.kind in ("prose", "heading"):
            text = " ".join(re.findall(r"https?://[!-~]+", block.text)) + "\n".join(
                re.findall(r"^Name: .*\nVersion: .*", block.text, re.M)
            )
        else:
            text = plain(block.text)
        for pattern in (_PIP_SHOW, _PRINTED, _ANNOTATED):
            text = pattern.sub(r"\1 ", text)
        for line in text.split("\n"):
            for match in _STATED.finditer(line):
                # A path such as lib/python3.12/ tells of the Python, but less than a statement does.
                rank = (
                    _BARE_MENTIONED if block.post or line[match.end() : match.end() + 1] == "/" else _LISTED
                )
                if re.match(
                    r"[^#\n]{0,20}(#|//) *(works|ok|good|fine|passes)", line[match.end() :][:60], re.I
                ):
                    rank = _SAID_TO_WORK
                yield _StatedVersion(rank, _package(match), match["version"])

"""A repository's `.github/whichop.yml`."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Collection
from typing import Any, Literal

import yaml
from msgspec import Struct

from bot.intake import decode
from bot.intake.targets import parse_target

PATH = ".github/whichop.yml"
# A file with every key and a comment on each is about 1 KB.
LARGEST = 64 << 10
VERDICTS = ("reproduced", "predicted", "invalid-model", "not-reproduced", "needs-info", "not-run")
_TRIGGERS = ("issues", "label", "commands")
_LONGEST_LABEL = 50  # GitHub's


class Configuration(Struct, frozen=True, kw_only=True):
    trigger: Literal["issues", "label", "commands"] = "issues"
    label: str = "whichop"
    backends: tuple[str, ...] = ()  # for a report that names none
    labels: dict[str, str] = {}  # verdict -> label
    bisect: bool = True
    digest: bool = False
    shadow: bool = False
    mistakes: tuple[str, ...] = ()  # each with its line


class _Mistake(ValueError):
    def __init__(self, node: yaml.Node, message: str) -> None:
        super().__init__(f"line {node.start_mark.line + 1}: {message}")


def _text(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode) or not node.value.strip():
        raise _Mistake(node, "expected a word")
    # PyYAML leaves an emoji that is escaped as in JSON in two halves, which cannot be stored.
    return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16", "replace").strip()


def _one_of(node: yaml.Node, known: Collection[str], what: str) -> str:
    word = _text(node).lower()
    if word in known:
        return word
    near = difflib.get_close_matches(word[:100], known, n=1)
    advice = f"did you mean '{near[0]}'?" if near else f"expected one of {', '.join(known)}"
    raise _Mistake(node, f"unknown {what} {word[:100]!r}; {advice}")


def _switch(node: yaml.Node) -> bool:
    if _text(node).lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise _Mistake(node, "expected true or false")
    return _text(node).lower() in ("true", "yes", "on")


def _label(node: yaml.Node) -> str:
    if len(_text(node)) > _LONGEST_LABEL:
        raise _Mistake(node, f"a label has at most {_LONGEST_LABEL} characters")
    return _text(node)


def _backends(node: yaml.Node) -> tuple[str, ...]:
    names: list[str] = []
    for item in node.value if isinstance(node, yaml.SequenceNode) else [node]:
        for name in _text(item).replace(",", " ").split():
            try:
                target = parse_target(name)
            except ValueError as error:
                raise _Mistake(item, str(error)) from None
            if target.version:
                raise _Mistake(item, "name a backend without a version: the report says which")
            names.append(target.backend)
    return tuple(dict.fromkeys(names))


def _labels(node: yaml.Node) -> dict[str, str]:
    if isinstance(node, yaml.MappingNode):
        return {_one_of(key, VERDICTS, "verdict"): _label(value) for key, value in node.value}
    if not isinstance(node, yaml.ScalarNode):
        raise _Mistake(node, "expected true, false, or a label for each verdict")
    # `not-run` says nothing about the report.
    return {verdict: f"whichop: {verdict}" for verdict in VERDICTS[:-1]} if _switch(node) else {}


_KEYS: dict[str, Callable[[yaml.Node], Any]] = {
    "trigger": lambda node: _one_of(node, _TRIGGERS, "trigger"),
    "label": _label,
    "backends": _backends,
    "labels": _labels,
    "bisect": _switch,
    "digest": _switch,
    "shadow": _switch,
}
# A mistake in these leaves no doubt about whether the maintainers want comments.
_HARMLESS = {"backends", "labels", "bisect", "digest"}


def _is_empty(node: yaml.Node) -> bool:
    return node.tag.endswith(":null")


def _pairs(content: bytes) -> list[tuple[yaml.Node, yaml.Node]]:
    if len(content) > LARGEST:
        raise ValueError(f"line 1: the file is over {LARGEST >> 10} KiB")
    try:
        text = decode(content)
        # Only composed, so no tag makes an object and no alias is expanded.
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        # A bracket or a quote that is never closed is noticed only at the end.
        if error.context_mark and mark and mark.index >= len(text.rstrip()):
            mark = error.context_mark
        raise ValueError(f"line {mark.line + 1 if mark else 1}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise ValueError("line 1: not valid YAML") from None
    if root is None or _is_empty(root):
        return []
    if not isinstance(root, yaml.MappingNode):
        raise _Mistake(root, "expected lines of the form 'key: value'")
    return list(root.value)


def parse(content: bytes | None) -> Configuration:
    """Never raises. After a mistake that might hide a wish for silence, only commands start a run."""
    try:
        pairs = _pairs(content or b"")
    except ValueError as mistake:
        return Configuration(trigger="commands", mistakes=(str(mistake),))
    values: dict[str, Any] = {}
    mistakes, doubtful = [], False
    for key_node, node in pairs:
        key = None
        try:
            key = _one_of(key_node, _KEYS, "key")
            if key in values:
                raise _Mistake(key_node, f"'{key}' is set twice")
            if not _is_empty(node):
                values[key] = _KEYS[key](node)
        except _Mistake as mistake:
            mistakes.append(str(mistake))
            doubtful |= key not in _HARMLESS
    if "label" in values:
        values.setdefault("trigger", "label")
    if doubtful:
        values["trigger"] = "commands"
    return Configuration(**values, mistakes=tuple(mistakes))

"""The inputs that a JavaScript repro spells out, as in `new ort.Tensor('float32', [1, 2], [2])`."""

from __future__ import annotations

import json
import math
import re
from typing import Any

# A model has a few dozen inputs at most, and values that are typed into an issue are few.
MOST_TENSORS = 64
_MOST_VALUES = 1 << 12  # nobody types more
# One of GitHub's largest bodies. Each tensor costs a few searches of the code.
_MOST_CHARACTERS = 1 << 16

_NAME = r"[A-Za-z_$][\w$]{0,79}"
_KEY = r"""(?:(?<![\w$])([\w$]{1,80})|["']([^"'\n]{1,200})["']\]?)"""
_LIST = r"\[([^\[\]]*)\]"
_ARRAY = rf"(?:new )?\w{{1,12}}Array(?:\.from)?\( ?(?:{_LIST}|(\d{{1,9}})) ?\)(?:\.fill\(([^()]{{1,40}})\))?"
_VALUE = rf"{_ARRAY}|{_LIST}"
_TENSOR = re.compile(
    rf"""new (?:\w{{1,40}}\.)?Tensor\( ?["']\w{{1,12}}["'] ?, ?(?P<data>{_VALUE}|{_NAME}) ?"""
    rf"(?:, ?(?P<dims>{_LIST}|{_NAME}) ?)?,? ?\)"
)
_COMMENT = re.compile(r"(?<![:\w])//.*")
_WORDS = {"true": "1", "false": "0"}


def pasted_inputs(code: str) -> str | None:
    """As JSON: `{name: {"dims": ..., "data": ...}}`. A tensor whose values are computed is left out."""
    code = " ".join(_COMMENT.sub("", code[:_MOST_CHARACTERS]).split())
    found: dict[str, Any] = {}
    for match in list(_TENSOR.finditer(code))[:MOST_TENSORS]:
        data = _numbers(match["data"], code)
        dims = _numbers(match["dims"], code) if match["dims"] else [len(data or ())]
        if data is not None and dims is not None and len(dims) <= 16 and math.prod(dims) == len(data):
            name = _input_name(code, match.start()) or f"input_{len(found)}"
            found.setdefault(name, {"dims": dims, "data": data})
    return json.dumps(found) if found else None


def _input_name(code: str, at: int) -> str | None:
    """The key that the tensor is given, or that the variable which holds it is given later."""
    given = re.search(rf"{_KEY} ?([:=]) ?$", code[max(0, at - 210) : at])
    if given is None:
        return None
    name = given[1] or given[2]
    fed = given[3] == "=" and re.search(rf"{_KEY} ?[:=] ?{re.escape(name)} ?[,;}}]", code[at:])
    return fed[1] or fed[2] if fed else name


def _numbers(expression: str, code: str) -> list[float] | None:
    if re.fullmatch(_NAME, expression):
        name = re.escape(expression)
        # An array that is indexed, or has a method called, may have been changed since.
        defined = re.search(rf"(?:const|let|var) {name} ?= ?({_VALUE})(?! ?[.\[])", code)
        if defined is None or re.search(rf"(?<![\w$]){name}(\[|\.(?!length))", code):
            return None
        expression = defined[1]
    parts = re.fullmatch(_VALUE, expression)
    if parts is None:
        return None
    listed, count, filler, bare = parts.groups()
    try:
        if count:
            return [_number(filler or "0")] * int(count) if int(count) <= _MOST_VALUES else None
        values = [_number(word) for word in (listed or bare or "").split(",") if word.strip()]
        return [_number(filler)] * len(values) if filler else values
    except ValueError:
        return None


def _number(word: str) -> float:
    word = re.sub(r"(?<=\d)n$", "", word.strip())
    word = _WORDS.get(word, word)
    return int(word) if re.fullmatch(r"-?\d{1,20}", word) else float(word)

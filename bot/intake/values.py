"""The inputs that a sentence or a C#, C++ or Java program spells out, as in `float x[] = {1, 2};`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence

from bot.intake.blocks import Block
from workers.contracts.sketch import ToldValues

# One of GitHub's largest bodies.
_MOST_CHARACTERS = 1 << 16
_MOST_ARRAYS = 16  # a model has fewer inputs

_NUMBER = r"-?\d{1,18}(?:\.\d{0,20})?(?:e[-+]?\d{1,2})?"
_NAME = r"(?<![\w.])([A-Za-z_]\w{0,60})"
_IN_SENTENCE = re.compile(rf"{_NAME}`? ?(?:=|is|as|with) ?`?(\[[-+\d.e, \[\]]{{1,4000}}\])")
# As numpy prints an array, with no commas.
_PRINTED = re.compile(r"(?im)^ *(input|x)\w* *[:=] *(\[[-+\d.e, \[\]]{1,4000}\]) *$")
_IN_PROGRAM = re.compile(
    rf"{_NAME}(?:\[\d{{0,9}}\]){{0,4}} ?=? ?(?:new [\w<>]{{0,40}} ?(?:\[,{{0,4}}\]){{1,4}} ?)?"
    r"(\{[-+\d.,efFdL {}]{1,4000}\}) ?;"
)
# The last of these before an array says which side of the model it is on.
_SIDE = re.compile(
    r"(?i)\b(?:(feed|fed|input|pass|giv(?:e|en|ing)\b|with)|expect|output|get|got|gives|return|result|shape)"
)
_SHAPE_NAME = re.compile(r"(?i)shape|dim|size")
_NO_INPUT = re.compile(r"(?i)expect|out|result|actual|want|ax[ei]s|perm|pads|strides")


def values_of(prose: str, blocks: Sequence[Block]) -> tuple[ToldValues, ...]:
    # A few lines of a program are too little to tell it from a log.
    programs = (block.text for block in blocks if block.by_reporter and block.kind in ("foreign", "log"))
    code = " ".join(re.sub(r"//.*", "", "\n".join(programs)[:_MOST_CHARACTERS]).split())
    logs = "\n".join(block.text for block in blocks if block.by_reporter and block.kind == "log")
    printed = _PRINTED.findall(logs[:_MOST_CHARACTERS])
    found = [*_in_sentences(prose), *_in_program(code)]
    found += [ToldValues(name, _numbers(text), is_variable=True) for name, text in printed]
    return tuple(dict.fromkeys(one for one in found if one.values))[:_MOST_ARRAYS]


def _numbers(text: str) -> tuple[int | float, ...]:
    words = re.findall(_NUMBER, re.sub(r"(?<!\d)\.", "0.", text))
    return tuple(int(word) if word.lstrip("-").isdigit() else float(word) for word in words)


def _in_sentences(prose: str) -> Iterator[ToldValues]:
    for match in _IN_SENTENCE.finditer(prose):
        sides = _SIDE.findall(re.split(r"\.\s|\n", prose[max(0, match.start() - 200) : match.start(2)])[-1])
        if sides and sides[-1] and not (_SHAPE_NAME.search(match[1]) or _NO_INPUT.search(match[1])):
            yield ToldValues(match[1], _numbers(match[2]))


def _in_program(code: str) -> Iterator[ToldValues]:
    """An array that is written to later is left out. Its shape is the one stated shape of its size."""
    arrays = [(name, _numbers(text)) for name, text in _IN_PROGRAM.findall(code)[: 4 * _MOST_ARRAYS]]
    shapes = {tuple(map(int, values)) for name, values in arrays if _SHAPE_NAME.search(name)}
    for name, values in arrays:
        changed = re.search(rf"[;{{}})] ?{name}\[[^\]]{{1,40}}\] ?[-+*/]?=(?!=)", code)
        if not (changed or _SHAPE_NAME.search(name) or _NO_INPUT.search(name)):
            fitting = [shape for shape in shapes if math.prod(shape) == len(values)]
            yield ToldValues(name, values, fitting[0] if len(fitting) == 1 else None, is_variable=True)

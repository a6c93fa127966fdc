"""What a report says of a model that it does not attach: that it is private, elsewhere, or not needed."""

from __future__ import annotations

import re
from collections.abc import Sequence

from bot.intake.backends import Clues
from bot.intake.wording import Clause
from runners.symptom import pasted

# The model is the project's own, or cannot run without the reporter's code, or no fault of it is claimed.
_NO_FILE_TITLE = re.compile(
    r"(?i)\b(unit ?)?tests\b|\b(sample|example|notebook|tutorial|benchmark)|\.ipynb|io_?\s?binding"
    r"|\b(improve|unclear|better|misleading)\b.{0,30}\bmessage"
    r"|^(\[\w+\] *)?(how (to|do|can)|question|document|support)\b"
)
_NO_FILE_TEXT = re.compile(r"(?i)\bcustom[ _-]?(\w+ )?op(erator)?s?\b|model zoo|\[ +FAILED +\]|\bany model\b")
# An address that is no discussion, manual or picture.
_PLACE = re.compile(r"https?://(?!\S*(/issues/|/pull/|/docs?\b|user-images|/assets/|stackoverflow))\S+")
_RECIPE = re.compile(r"\.(py|ipynb|md|cc|h|html)\b|tutorial|github\.com/[^/]+/[^/]+/?\W*$")
# Whoever points at the faulty line needs no help in finding it.
_LINE_OF_SOURCE = re.compile(r"https?://\S+/blob/\S+#L")
_PRIVATE = re.compile(
    r"(\bcan ?not|can't|unable to|not (allowed|permitted|able) to|won't be able to"
    r"|not possible to) (\w+ )?(share|post|publish|disclose|be shared"
    r"|(provide|upload|distribute|release|attach|send|give you) (the|my|our|this) (\w+ )?model)"
    r"(?![^.]{0,60}\b(too (big|large)|size|\d+ ?[MG]B))"
    r"|\b(is|are|it's) (\w+ )?(proprietary|confidential|private)\b"
    r"|(proprietary|confidential|private) (\w+ )?model|under (an )?NDA"
    r"|(不能|无法|不便|不方便)(公开|分享|提供)|保密|(公開|共有)でき(ない|ません)|no puedo compartir"
    r"|nicht (teilen|weitergeben)|ne peux pas partager",
    re.I,
)


def is_private(clauses: Sequence[Clause]) -> bool:
    return bool(_PRIVATE.search(", ".join(clause.text for clause in clauses if clause.by_reporter)))


def _prose_lines(clues: Clues) -> list[str]:
    return [line for block in clues.blocks if block.kind == "prose" for line in block.text.splitlines()]


def _places_of_models(clues: Clues) -> list[str]:
    """A link often stands on the line after the sentence that offers it."""
    lines = _prose_lines(clues)
    return [
        place[0]
        for before, line in zip(["", *lines], lines, strict=False)
        if re.search(r"(?i)model|\.onnx", f"{before} {line}")
        for place in _PLACE.finditer(line)
    ]


def points_at_a_model(clues: Clues) -> bool:
    """Code or a tutorial that makes one is no model."""
    return not all(map(_RECIPE.search, _places_of_models(clues)))


def needs_no_file(clues: Clues, title: str) -> bool:
    """Whether the report's words speak against asking for its model."""
    lines, offered = _prose_lines(clues), _places_of_models(clues)
    text = "\n".join([title, *lines, clues.error])
    diagnosed = any(map(_LINE_OF_SOURCE.search, lines))
    # Only loading is the model's alone. After that, a program that cannot be run may be the cause.
    foreign = any(block.kind == "foreign" and block.by_reporter for block in clues.blocks)
    needs_program = foreign and pasted(clues.error).stage == "run"
    said = _NO_FILE_TITLE.search(title) or _NO_FILE_TEXT.search(text)
    return bool(offered or diagnosed or needs_program or said)

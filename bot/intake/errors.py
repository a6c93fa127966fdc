"""The error that the reporter pasted, without its stack frames and the log around it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from bot.intake import vocabulary
from bot.intake.blocks import Block
from runners.symptom import is_warning, pasted

_ERROR = re.compile(
    r"(?<![\w.])[\w.]{0,100}(?:Error|Exception|pybind11_state\.\w{1,30})(?: \([^()]{1,30}\))?(?::(?!:)|$"
    r"| ['\"])"
    rf"|{vocabulary.ERROR_LINE}|panicked at|called `\w+::unwrap|what\(\):|Error Domain=|Uncaught "
    r"|Error while parsing WGSL"
    r"|(?i:segmentation fault|core dumped|access violation|floating point exception|illegal instruction"
    r"|bus error)"
    r"|\bSIG(?:SEGV|ABRT|FPE|BUS|ILL)\b|EXC_BAD_ACCESS|terminate called|Assertion .{1,200} failed"
    r"|exceeds the maximum"
    r"|Mismatched elements|Not equal to tolerance|CUDA (?:failure|error)"
    r"|(?:^|\] )(?:error|ERROR|Error|FAIL(?:ED)?|Fatal[\w ]{0,20}): \S|\b[A-Z]{2,8} error: \S"
)
_WEAK = re.compile(
    r"(?i)\b(error|fail(ed|ure|s)?|cannot|can't|could not|unable|invalid|unsupported"
    r"|not (supported|implemented)|abort\w*)\b"
)
_FRAME = re.compile(
    r"\s*(File [\"~/\w].*(, line |:)\d+|at [\w<./$]+[ (.:]\S*[(:/]|at [\w<./$ ]{1,200}\("
    r"|#?\d+:? +(0x|\w+::|[A-Za-z_]+\()|\[bt\]|\^+\s*$|-*> *\d+ |\d+ {1,20}\S|raise |except |Traceback|Stack"
    r"|During handling|The above exception|-{10}|note: run with|\$ |>>> )"
)
_WARNING = re.compile(r"\[W:|\bWARN(ING)?\b|(User|Deprecation|Future|Tracer)Warning")
_INTRODUCES = re.compile(
    r"(?i)(error|exception|message|fail\w*|refuses|throws|raises|says|ends|stops|crash\w*|reports?|\bget"
    r"|\bgot|gives|panics|prints"
    r"|报错|错误|エラー|오류|fehler\w*|erreur|erro|ошибк\w*)[^.\n]{0,40}$"
)
_QUOTED = re.compile(r"`([^`\n]{1,2000})`|\"([^\"\n]{12,1000})\"|[“「]([^“”「」\n]{12,1000})[”」]")
# WebAssembly throws the address of a C++ exception, and so its error is only a number.
_NUMBER_THROWN = re.compile(
    r"(?i)\b(?:error|exception|throw\w*)\b[^.\n#/=]{0,30}?(?<![\w-])(\d{7,10})\b(?![.-]\w)"
)
_WORDS = re.compile(r"([^\W\d]+,? ){3}|[^ -~]{3}")
# Where the reporter speaks again, under an error that has no fence.
_TALK = re.compile(
    r"(I|My|We|But|However|Any|Can|Could|How|Please|Thanks?|Operating System|OS)\b|\W*$|[^ -~]"
)
# A line such as "Error:", which only introduces the next block.
_LABEL = re.compile(r"\W*(?:\w{1,12} ){0,2}(?:Error|Exception)\W*")
# A browser quotes the message, which would then be taken for a name and left out of comparisons.
_AS_A_CONSOLE_SHOWS = re.compile(r"""^(\w{0,40}Error) (['"])(.{20,})\2$""", re.M)
# An error's message is rarely over five lines, and what follows is the next thing that was printed.
_MOST_LINES = 8
_MOST_CHARACTERS = 4000  # C++ signatures make a line of some hundreds

_PASTED, _QUOTED_ERROR, _IN_SENTENCE, _INTRODUCED, _LOOSE, _IN_COMMENT = range(6)


def error_of(blocks: Sequence[Block], title: str) -> str | None:
    """The reporter's first error. Later ones are usually met while trying a cure."""
    found = [
        (block.post, max(rank, _LOOSE) if block.section.startswith("expected") else rank, text)
        for block in blocks
        if block.by_reporter and not re.match(r"work ?around", block.section)
        for rank, text in _candidates(block)
        if not _LABEL.fullmatch(text)
    ]
    if pasted(title).stage and not any(rank < _INTRODUCED for _, rank, _ in found):
        return title  # The error is there, and the text at most points at it.
    found = found or [(0, rank, text) for rank, text in _in_prose(title)]
    if not found:
        return None
    post, rank, _ = min(found, key=lambda candidate: (candidate[1] > _INTRODUCED, *candidate[:2]))
    # A log that is pasted outside a fence falls into several paragraphs.
    texts = [text for other_post, other_rank, text in found if (other_post, other_rank) == (post, rank)]
    error = "\n".join(dict.fromkeys(texts[: 3 if rank == _PASTED else 1]))[:_MOST_CHARACTERS]
    return _AS_A_CONSOLE_SHOWS.sub(r"\1: \3", error)


def _candidates(block: Block) -> Iterator[tuple[int, str]]:
    if block.kind == "prose":
        yield from _in_prose(block.text)
    elif block.kind in ("log", "shell"):
        lines = block.text.split("\n")
        if messages := list(dict.fromkeys(filter(None, _messages(lines)))):
            yield _PASTED, "\n".join(messages[-4:])
        elif weak := [line.strip() for line in lines if _WEAK.search(line) and not _FRAME.match(line)]:
            errors = [line for line in weak if not _WARNING.search(line)] or weak
            yield _INTRODUCED if _is_introduced(block) else _LOOSE, "\n".join(errors[:_MOST_LINES])
        elif warnings := [line.strip() for line in lines if is_warning(line)]:
            yield _LOOSE, "\n".join(warnings[:_MOST_LINES])
        elif (
            block.kind == "log"
            and re.search(r"(?i)(error|exception|报错)[^.\n]{0,20}$", block.lead.rstrip())
            and not all(map(_is_source, lines))
        ):
            yield _LOOSE, "\n".join(lines[:_MOST_LINES]).strip()
    elif block.kind != "heading":
        for comment in re.finditer(r"(?:#|//) *([^\n]*)", block.text):
            if _ERROR.search(comment[1]):
                yield _IN_COMMENT, comment[1]


def _is_introduced(block: Block) -> bool:
    return bool(
        _INTRODUCES.search(block.lead.rstrip()[-80:]) or re.search(r"actual|trace|error|log", block.section)
    )


def _messages(lines: Sequence[str]) -> Iterator[str]:
    """Each error line, with the lines that carry its message on."""
    message: list[str] = []
    quoted = False  # a traceback quotes a line of source under each frame
    for line in lines:
        frame = _is_frame(line)
        starts = not frame and _ERROR.search(line) and not (quoted and line.startswith("   "))
        quoted = bool(re.match(r'\s*File ".*", line \d+', line))
        comparing = bool(message) and "Not equal to tolerance" in "".join(message[:2])
        if starts and not comparing and not (len(message) == 1 and message[0].endswith(":")):
            yield "\n".join(message)
            message = [line.strip()]
        elif frame or _WARNING.search(line) or len(message) >= _MOST_LINES or not (line.strip() or comparing):
            if line.strip() or not (message and message[-1].endswith(":")):
                yield "\n".join(message)
                message = []
        elif message:
            message.append(line.strip())
    yield "\n".join(message)


def _in_prose(text: str) -> Iterator[tuple[int, str]]:
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if _is_frame(line):
            continue
        quotes = list(_QUOTED.finditer(line))
        error = _ERROR.search(line)
        in_sentence = error and _WORDS.search(line[: error.start()][:200]) and not re.match(r"\W*\d", line)
        if error and not in_sentence and not any(q.start() < error.start() < q.end() for q in quotes):
            following = takewhile(lambda line: not _TALK.match(line), lines[index + 1 : index + _MOST_LINES])
            yield _PASTED, next(filter(None, _messages([line, *following])), line)
            continue
        for quote in quotes:
            said = quote[quote.lastindex or 0]
            introduced = _WEAK.search(said) or _INTRODUCES.search(_before(lines, index, quote.start()))
            if " " in said and _ERROR.search(said):
                yield _QUOTED_ERROR, said
            elif said.count(" ") > 1 and introduced:
                yield _INTRODUCED, said
        if number := _NUMBER_THROWN.search(line):
            yield _LOOSE, number[1]
        if error and in_sentence:
            rest = line[error.start() :]
            yield _IN_SENTENCE, rest if ":" in error[0] else re.split(r"\. |。", rest)[0]


def _is_source(line: str) -> bool:
    """Such as the C++ that checks for errors."""
    return line.rstrip().endswith((");", ") {")) and ": " not in line


def _is_frame(line: str) -> bool:
    return bool(_FRAME.match(line)) and not re.match(r"\s*\d+[-:/].{0,40}(\[E:|Error)", line)


def _before(lines: Sequence[str], index: int, column: int) -> str:
    return lines[index][max(0, column - 80) : column] if column else lines[index - 1][-80:] if index else ""

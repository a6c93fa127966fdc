"""What was reported or observed, read from its text, and the one test of whether two are the same.

Script capture uses it too, so it needs only the standard library and Python 3.7.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from enum import Enum

from runners import backends
from runners.spec import Phrase

# Backends append whole graphs to their messages. What went wrong comes first.
HEAD = 600
WORD = re.compile(r"[^\s'\"`(),;=]+")
# Memory corruption kills with any of these, from one run to the next.
MEMORY_SIGNALS = frozenset({"SIGSEGV", "SIGABRT", "SIGBUS"})

# In order: time stamps, paths, C++ function signatures, names in quotes, lists, and words with digits.
_NOISE = re.compile(
    r"\d{4}-\d\d-\d\d[ T][\d:.]+"
    r"|(?<!\S)\S*[/\\]\S*"
    r"|(?<!\S)(?:virtual |const )*\S*::\S*\([^()]*(?:\([^()]*\)[^()]*)*\)(?: const)?(?: \[with [^\]]*\])?"
    r"|(?<!\S)\S*::\S*"
    r"|(?<!\w)'[^'\n]*'|\"[^\"\n]*\""
    r"|\[[\d\s,.-]*\]|\{[^{}]*\}"
    r"|(?<![^\s\]}])\S*\d\S*"
)
# A quote around a backend's own wrapping, whose place is marked, holds a whole message and not a name.
_OPENS_A_MESSAGE = re.compile(r"(?<![^\s:(])['\"]\0")
# Bindings spell an exception's type differently.
_TYPE = re.compile(r"^\W*(?:E +)?(?:[\w.]*(?:Error|Exception|Fail|Warning) ?(?::\s*|$))+|Traceback \(most.*")
_PLACE = re.compile(r"\b(\w+\.(?:cc|cpp|h|py|rs))\"?(?::|, line )(\d+)")
_SHAPE = re.compile(r"[{\[(] ?(-?\d+(?:, ?-?\d+)+),? ?[}\])]")
_PYTHON_WARNING = re.compile(r"\b(?:User|Deprecation|Future|Tracer|Runtime)Warning: |\bWARN(?:ING)?\b")
# A torch op with its overload, as `max.dim` is, and no op in a namespace, as `relax.add` is.
_OVERLOADED = re.compile(
    r"\w\.(default|Tensor\w*|Scalar\w*)$|^(?!(aten|prims|relax|nn|torch\w*)\.)[a-z_]\w*\.[a-z]\w*$"
)
_MOST_LINES = 400
# The share of words that two messages must have in common. Less will do when all else is the same.
_ALIKE, _REWORDED = 0.8, 0.5
# Fewer words than this turn up by chance in a longer line.
_TELLING = 4


class SymptomKind(str, Enum):
    ERROR = "error"
    WARNING = "warning"
    CRASH = "crash"
    HANG = "hang"
    MISMATCH = "mismatch"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Symptom:
    kind: SymptomKind
    text: str = ""  # empty: it was only told of in words
    # What the backends' grammars find in the text.
    status: str | None = None
    ops: frozenset[str] = frozenset()
    node: str | None = None
    tensor: str | None = None
    provider: str | None = None
    optimizer: str | None = None
    shapes: tuple[str, ...] = ()
    stage: str | None = None
    any_model: bool = False  # see Phrase
    lacks_op: bool = False  # likewise
    of_inputs: bool = False
    place: str | None = None  # the line of the backend's source that raised it
    lines: tuple[tuple[str, ...], ...] = ()  # its words, without what varies between two reports of one bug
    worded_ops: frozenset[str] = frozenset()  # the program's ops that stand among those words
    # Known only for what was observed.
    cause: str | None = None  # the exception's type, or the signal
    release: str | None = None

    @property
    def signature(self) -> str:
        """Equal for two observations of one bug."""
        return " ".join(self.lines[0])[:200] if self.lines else self.kind.value


@functools.lru_cache(maxsize=None)
def _grammar() -> tuple[tuple[re.Pattern[str], Phrase], ...]:
    """Every backend's, since a paste does not say whose it is."""
    phrases = dict.fromkeys(phrase for backend in backends.every() for phrase in backend.grammar)
    return tuple((re.compile(phrase.pattern), phrase) for phrase in phrases)


def op_key(op: str) -> str:
    """One spelling for `aten::lgamma`, `aten.lgamma.default` and `lgamma`."""
    parts = [part for part in re.split(r"[.:]+", op) if part]
    if len(parts) == 3 and parts[0] in ("aten", "prims"):
        return parts[1]
    return parts[-2 if _OVERLOADED.search(op) else -1] if parts else op


def is_warning(line: str) -> bool:
    """By the line's level. A warning that tells of a failed stage, as Core ML's does, is an error."""
    found = [phrase for pattern, phrase in _grammar() if pattern.search(line[: 4 * HEAD])]
    if any(phrase.warns for phrase in found):
        return True
    return bool(_PYTHON_WARNING.search(line[:HEAD])) and not any(phrase.stage for phrase in found)


def _words(line: str, names: Collection[str]) -> tuple[str, ...]:
    line = line[: 4 * HEAD]
    for pattern, phrase in _grammar():
        if phrase.wraps:
            line = pattern.sub("\0", line)
    line = _OPENS_A_MESSAGE.sub(" ", line).replace("\0", " ")
    line = WORD.sub(lambda word: "" if word[0].rstrip(".:") in names else word[0], _TYPE.sub(" ", line))
    return tuple(re.findall(r"[^\W\d]{2,}", _NOISE.sub(" ", line)[:HEAD]))


def _parsed(
    kind: SymptomKind, text: str, lines: Sequence[str], names: Collection[str], ops: Collection[str]
) -> Symptom:
    head = "\n".join(line[: 4 * HEAD] for line in lines)
    found = [(phrase, match) for pattern, phrase in _grammar() for match in pattern.finditer(head)]

    def facts(name: str) -> list[str]:
        return [match[name] for _, match in found if match.groupdict().get(name)]

    def first(name: str) -> str | None:
        return next(iter(facts(name)), None)

    stages = {phrase.stage for phrase, _ in found if phrase.stage}
    named = {op_key(op) for listed in facts("op") for op in re.findall(r"[\w.:]+", listed)}
    unsaid = {*names, *facts("node"), *facts("tensor")} - set(ops)
    worded = [words for words in (_words(line, unsaid) for line in lines) if words]
    own = {op_key(op) for op in ops} & set(worded[0] if worded else ())
    status, place = first("status"), _PLACE.search(_without_log_prefixes(head))
    return Symptom(
        kind,
        text,
        status=status and status.replace("_", "").lower(),
        ops=frozenset(named or own),
        node=first("node"),
        tensor=first("tensor"),
        provider=first("provider"),
        optimizer=first("optimizer"),
        shapes=tuple(_SHAPE.findall(head)),
        # An error at run time can quote one of loading, as when a subgraph is built late.
        stage="run" if "run" in stages else min(stages, default=None),
        any_model=any(phrase.any_model for phrase, _ in found),
        of_inputs=any(phrase.of_inputs for phrase, _ in found),
        lacks_op=any(phrase.lacks_op for phrase, _ in found),
        place=":".join(place.groups()) if place else None,
        lines=tuple(tuple(word for word in words if word not in named | own) for words in worded),
        worded_ops=frozenset(own),
    )


def _without_log_prefixes(text: str) -> str:
    for pattern, phrase in _grammar():
        if phrase.wraps:
            text = pattern.sub(" ", text)
    return text


def particulars(text: str) -> list[str]:
    """The numbers and tensor types in an error, in order, without those of its wrapping and source."""
    # An op's version may follow its node's name, which looks like a path.
    spaced = re.sub(r"\(\d+\)", r" \g<0>", _without_log_prefixes(text[: 8 * HEAD]))
    bare = re.sub(r"(?<!\S)\S*(?:[/\\]|::|\.\w+:\d)\S*", " ", spaced)
    return re.findall(r"tensor\(\w+\)|(?<![\w.])\d+(?!\w)", bare)


def pasted(text: str, kind: SymptomKind = SymptomKind.ERROR) -> Symptom:
    """From a paste, which may be a fragment or a whole log, and may have been wrapped."""
    lines = text.splitlines()
    lines = [*lines[: _MOST_LINES // 2], *lines[_MOST_LINES // 2 :][-_MOST_LINES // 2 :]]
    return _parsed(kind, text, [*lines, " ".join(lines[-4:])] if len(lines) > 1 else lines, (), ())


def observed(
    kind: SymptomKind,
    message: str,
    *,
    release: str = "",
    stage: str | None = None,
    cause: str | None = None,
    names: Collection[str] = (),
    ops: Collection[str] = (),
) -> Symptom:
    """From one message of a run. `names` are the program's nodes and tensors, and `ops` its ops."""
    if kind not in (SymptomKind.ERROR, SymptomKind.WARNING):
        return Symptom(
            kind, message, ops=frozenset(map(op_key, ops)), stage=stage, cause=cause, release=release
        )
    symptom = _parsed(kind, message, message.strip().splitlines()[:8], names, ops)
    return replace(symptom, lines=symptom.lines[:1], stage=stage, cause=cause, release=release)


def matches(earlier: Symptom, seen: Symptom) -> bool:
    """Whether what was seen is the symptom that was reported, or that an earlier run showed.

    A fact that only one of the two knows is never held against them.
    """
    if earlier.kind != seen.kind or seen.kind == SymptomKind.UNKNOWN:
        return False
    if earlier.ops and seen.ops and earlier.ops.isdisjoint(seen.ops):
        return False
    if seen.kind == SymptomKind.CRASH:
        return not _differ(earlier.cause, seen.cause) or {earlier.cause, seen.cause} <= MEMORY_SIGNALS
    both_run = earlier.release is not None and seen.release is not None
    if both_run and _differ(earlier.stage, seen.stage):
        return False
    if seen.kind in (SymptomKind.HANG, SymptomKind.MISMATCH):
        return True
    retyped = _differ(earlier.status, seen.status) or _differ(earlier.cause, seen.cause)
    one_release = both_run and earlier.release == seen.release
    if one_release and (retyped or _differ(earlier.place, seen.place)):
        return False
    if _differ(earlier.optimizer, seen.optimizer):
        return False
    if not seen.worded_ops <= earlier.ops | set(re.findall(r"\w+", earlier.text)):
        return False
    # Between releases, a message can move and be reworded, or change its type, but not both.
    all_else = (both_run and not one_release) or (seen.place is not None and earlier.place == seen.place)
    return _same_words(earlier, seen, _REWORDED if all_else and not retyped else _ALIKE)


def _differ(first: str | None, second: str | None) -> bool:
    return first is not None and second is not None and first != second


def _squeezed(text: str) -> str:
    return re.sub(r"\s", "", text).lower()


def _same_words(earlier: Symptom, seen: Symptom, share: float) -> bool:
    ours = [word.lower() for word in (seen.lines[0] if seen.lines else ())]
    if not ours:  # As in `KeyError: 'stride'`.
        whole = _squeezed(seen.text)
        if not whole:
            return not earlier.text
        return any(_squeezed(line).endswith(whole) for line in earlier.text.splitlines())
    if _squeezed(seen.text) in _squeezed(earlier.text) or _is_cut_short(earlier, seen):
        return True
    for line in earlier.lines:
        theirs = [word.lower() for word in line]
        shared = sum(block.size for block in SequenceMatcher(None, ours, theirs, False).get_matching_blocks())
        shorter, longer = sorted((len(ours), len(theirs)))
        if shared and shared >= share * (shorter if shorter >= _TELLING else longer):
            return True
    return False


def _is_cut_short(paste: Symptom, seen: Symptom) -> bool:
    """It ends before the error's words, and up to there it names the same op or line of source."""
    if paste.release is not None:
        return False
    if not paste.lines:
        # Words that were taken for noise are still words, which this error may not have.
        worded = re.search(r"[^\W\d]{2} [^\W\d]{2,} [^\W\d]{2}", _without_log_prefixes(paste.text))
        return not worded and bool(paste.ops & seen.ops) and paste.stage == seen.stage
    if paste.place is None or paste.place != seen.place:
        return False
    theirs, ours = (_squeezed(one.text.partition(paste.place)[2]) for one in (paste, seen))
    return ours.startswith(theirs.rstrip(".…\"'"))

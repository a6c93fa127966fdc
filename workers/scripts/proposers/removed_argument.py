"""Drop a keyword argument that the installed function no longer takes."""

import ast
import re
from collections.abc import Iterator
from itertools import accumulate

from msgspec.structs import replace

from workers.contracts.deviation import Deviation
from workers.scripts.candidate import Candidate, CandidateRun, gets_further
from workers.scripts.syntax import tree_of

HOW = "without an argument that was removed"
keeps = gets_further

_REFUSAL = re.compile(r"(\w{1,80})(?:\.__\w+__)?\(\) got an unexpected keyword argument '(\w{1,80})'")


def propose(trial: CandidateRun) -> Iterator[Candidate]:
    stop = trial.obstacle
    # A backend that passes such an argument to itself has a bug, which must not be repaired away.
    if not stop or stop.exception != "TypeError" or (stop.backend and stop.cause is None):
        return
    if refusal := _REFUSAL.search(stop.message):
        function, keyword = refusal.groups()
        old = trial.recipe.steps
        steps = tuple(replace(one, source=without(one.source, function, keyword)) for one in old)
        if steps != old:
            text = f"`{function}` no longer takes `{keyword}`, so that argument was dropped."
            yield trial.candidate.changed(Deviation("repaired", text), steps=steps)


def _passed(source: str, function: str, keyword: str) -> list[ast.keyword]:
    """To that function or, since a script may know it by another name, to the only one that gets it."""
    by_callee: dict[str, list[ast.keyword]] = {}
    for call in ast.walk(tree_of(source)):
        if isinstance(call, ast.Call) and (found := [one for one in call.keywords if one.arg == keyword]):
            callee = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
            by_callee.setdefault(str(callee), []).extend(found)
    return by_callee.popitem()[1] if len(by_callee) == 1 else by_callee.get(function, [])


def without(source: str, function: str, keyword: str) -> str:
    """Line numbers stay as they are."""
    text = bytearray(source.encode(errors="replace"))
    starts = [0, *accumulate(map(len, text.splitlines(keepends=True)))]
    for one in _passed(source, function, keyword):
        start = starts[one.lineno - 1] + one.col_offset
        end = starts[(one.end_lineno or one.lineno) - 1] + (one.end_col_offset or 0)
        end += len(comma[0]) if (comma := re.match(rb"\s*,", text[end:])) else 0
        text[start:end] = re.sub(rb"[^\r\n]", b" ", text[start:end])
    return text.decode()

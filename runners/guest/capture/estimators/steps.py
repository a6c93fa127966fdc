"""Find the step of a pipeline whose graph is wrong when it is converted alone, on the values that it had.

It looks inside pipelines, column transformers, unions, voting and stacking ensembles, and searches.
"""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import time
from dataclasses import dataclass
from typing import Any, Callable, Iterator

from runners.guest.capture.estimators import graphs, values
from runners.guest.capture.estimators.graphs import Call
from runners.symptom import SymptomKind, matches, observed


@dataclass(frozen=True)
class Part:
    step: Any
    table: Callable[[], Any]  # what it is given
    path: tuple[str, ...] = ()


@dataclass(frozen=True)
class Seen:
    """A step whose graph does not give its values."""

    outcome: str  # as in `workers.scripts.record.Conversion`
    message: str
    step: Any
    path: tuple[str, ...]
    table: Any
    proto: Any
    feeds: dict[str, Any]
    apart: values.Difference | None = None


def _columns(table: Any, chosen: Any) -> Any:
    from sklearn.utils import _safe_indexing

    return _safe_indexing(table, chosen, axis=1)


def parts(whole: Part) -> Iterator[Part]:
    """The estimators directly inside one, in the order in which they work."""
    step, table = whole.step, whole.table

    def after(count: int) -> Callable[[], Any]:
        return lambda: step[:count].transform(copy.deepcopy(table())) if count else table()

    def picking(chosen: Any) -> Callable[[], Any]:
        return lambda: _columns(table(), chosen)

    if hasattr(step, "steps"):
        found = [(name, one, after(at)) for at, (name, one) in enumerate(step.steps)]
    elif hasattr(step, "transformers_"):
        found = [(name, one, picking(chosen)) for name, one, chosen in step.transformers_]
    elif hasattr(step, "transformer_list"):
        found = [(name, one, table) for name, one in step.transformer_list]
    elif hasattr(step, "named_estimators_"):
        found = [(name, one, table) for name, one in step.named_estimators_.items()]
    else:
        found = [("best_estimator_", getattr(step, "best_estimator_", None), table)]
    return (Part(one, given, (*whole.path, name)) for name, one, given in found if hasattr(one, "get_params"))


def every(whole: Part) -> Iterator[Part]:
    yield whole
    for part in parts(whole):
        yield from every(part)


def compared(call: Call, part: Part, proto: Any = None) -> Seen | None:
    """None if its graph is right. It is converted alone, unless its graph is given."""
    step, table = part.step, part.table()
    outputs = values.outputs_of(call, step, table)
    if not outputs:
        raise ValueError("the estimator gives nothing to compare with")
    proto = graphs.with_tensors(proto or graphs.alone(call, step, table))
    feeds = graphs.feeds_for(proto, table)
    try:
        apart = values.difference(graphs.run(proto, feeds), outputs)
    except graphs.Refused as refusal:
        return Seen("refused", str(refusal), step, part.path, table, proto, feeds)
    return Seen("wrong", apart.text, step, part.path, table, proto, feeds, apart) if apart else None


def narrowed(call: Call, seen: Seen, deadline: float) -> Seen:
    """The innermost step that is to blame, or else why float32 is."""
    rounding = None
    for part in parts(Part(seen.step, lambda: seen.table, seen.path)):
        if time.monotonic() > deadline:
            return dataclasses.replace(seen, outcome="unchecked", message="time ran out among its steps")
        inner = None
        with contextlib.suppress(Exception):  # Not every step can be converted alone.
            inner = compared(call, part)
        if inner and _is_alike(inner, seen):
            inner = narrowed(call, inner, deadline)
            if inner.outcome != "rounding":
                return inner
            rounding = rounding or inner
    if seen.apart is None:
        return seen
    with contextlib.suppress(Exception):
        handed = _at_a_handover(call, seen)
        if handed:
            return handed
    if values.is_rounding(seen.step, seen.table, seen.apart):
        return rounding or dataclasses.replace(seen, outcome="rounding", message=_why(seen.step, seen))
    return rounding or seen


def _is_alike(inner: Seen, outer: Seen) -> bool:
    if inner.apart or outer.apart:
        return inner.outcome == outer.outcome
    return same_error(inner.message, outer.message)


def same_error(first: str, second: str) -> bool:
    return matches(*(observed(SymptomKind.ERROR, one) for one in (first, second)))


def _why(step: Any, seen: Seen, source: str = "") -> str:
    name = f"`{type(values.last_step(step)).__name__}`"
    if values.has_thresholds(step):
        return f"float32 moves a value{source} across a threshold of {name} ({seen.message})"
    return f"{name} is that sensitive to float32's rounding{source} ({seen.message})"


def _at_a_handover(call: Call, seen: Seen) -> Seen | None:
    """The later steps give the graph's answer themselves, once they get the earlier ones' float32 values."""
    pipeline, apart = seen.step, seen.apart
    assert apart
    for count in reversed(range(1, len(getattr(pipeline, "steps", ())))):
        head, tail = pipeline[:count], pipeline[count:]
        proto = graphs.alone(call, head, seen.table)
        results = graphs.run(proto, graphs.feeds_for(proto, seen.table))
        early = values.difference(results, values.outputs_of(call, head, seen.table))
        if early and early.largest > values.MARGIN:
            continue
        theirs = graphs.dense(getattr(tail, apart.output.method)(results[0]))
        if values.gaps(apart.got, dataclasses.replace(apart.output, wanted=theirs)).max() <= values.MARGIN:
            message = _why(tail, seen, f" from the step `{head.steps[-1][0]}`")
            return dataclasses.replace(seen, outcome="rounding", message=message)
    return None

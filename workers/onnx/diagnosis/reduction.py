"""Cuts a failing graph down to the nodes that it cannot fail without."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from runners.calls.outcome import Outcome
from runners.formats import graphs
from runners.symptom import HEAD
from workers.onnx.diagnosis.failure import Failure, units_named, words_of
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.engine import Engine
from workers.onnx.graph.cut import Cut, Trace
from workers.onnx.graph.dynamic import Dynamics
from workers.onnx.graph.shrink import bypasses, with_declared_outputs
from workers.onnx.graph.view import View, identity
from workers.search.budget import OutOfTime
from workers.search.reduction import Units, reduce

# Up to this many nodes are also tried with the dimensions that inference lost left open.
LOOSE_NODES = 4
# Each node that might be bypassed costs a trial.
MOST_BYPASSED = 32
# In a longer chain, constant sizes fail in ways of their own, and so tell nothing.
MOST_WITH_SIZES = 3


@dataclass(frozen=True)
class Reduced:
    trace: Trace
    units: Units  # the nodes of the trace's graph that are in the cut
    cut: Cut
    unfinished: bool = False


def hints(view: View, outcome: Outcome) -> list[Units]:
    """The nodes that an error points at, the likeliest first."""
    found: list[Units] = [
        (unit,) for unit in units_named(view, [*outcome.told.hints, *words_of(outcome.message)])
    ]
    ops: dict[str, list[int]] = {}
    for unit in view.units:
        for op in {node.op_type for node in graphs.walk([view.nodes[unit]])}:
            ops.setdefault(op, []).append(unit)
    for op in (word for word in re.findall(r"\w+", outcome.message[:HEAD]) if word in ops):
        found += [(ops[op][0],), tuple(ops[op])]
    return list(dict.fromkeys(found))


def _failing_cut(sample: Sample, failure: Failure, units: Units, symbolic: bool) -> Cut | None:
    # Open dimensions make a healthy node lose a shape, just as the true cause does further up.
    few = len(units) <= (1 if failure.converting else LOOSE_NODES)
    for loose in (False, True) if sample.dynamic and few else (False,):
        cut = sample.trace.cut(units, loose, symbolic)
        if cut and failure.kind == "warning":  # Many are about shapes, and a true one would silence them.
            cut = with_declared_outputs(cut, sample.view)
        if cut and failure.shown_in_place(sample.engine, cut):
            return cut
    return None


def _smaller(
    sample: Sample, failure: Failure, guesses: Sequence[Units], dynamics: Dynamics | None
) -> Iterator[Reduced]:
    """With `dynamics`, cuts are symbolic, so nodes that compute sizes come along without being chosen."""
    view, failing = sample.view, dict[Units, Cut]()

    def fails(chosen: Units) -> bool:
        if cut := _failing_cut(sample, failure, chosen, symbolic=bool(dynamics)):
            failing[chosen] = cut
        return bool(cut)

    def related(step: Callable[[int], list[int]]) -> Callable[[int], list[int]]:
        return functools.cache(lambda unit: dynamics.through_sizes([unit], step)) if dynamics else step

    for chosen in reduce(view.units, fails, related(view.parents), related(view.children), guesses):
        yield Reduced(sample.trace, chosen, failing.pop(chosen))


def _with_guilty_sizes(sample: Sample, failure: Failure, best: Reduced, support: set[int]) -> Reduced:
    """The nodes that compute a culprit's sizes are culprits too, as far as constants for them cure it."""
    if len(best.units) > MOST_WITH_SIZES:
        return best
    if frozen := _failing_cut(sample, failure, best.units, symbolic=False):
        # Several nodes may fail only because a constant size meets a symbolic one, as it never did.
        return replace(best, cut=frozen) if len(best.units) == 1 else best
    best = replace(best, units=tuple(sorted({*best.units, *support})))
    for unit in sorted(support):
        fewer = tuple(other for other in best.units if other != unit)
        if cut := _failing_cut(sample, failure, fewer, symbolic=False):
            best = Reduced(best.trace, fewer, cut)
    return best


def smallest(sample: Sample, failure: Failure, guesses: Sequence[Units] = ()) -> Reduced:
    """When the budget ends, the smallest failing graph so far."""
    if failure.converting and failure.converting in sample.view.producer:
        sample.relate_up_to(failure.converting)
    best = Reduced(sample.trace, tuple(sample.view.units), Cut(sample.model, sample.feeds))
    # Wrong values are a fault in any cut. An error may be of the cut's own making.
    dynamics = sample.trace.dynamics if failure.kind == "error" else None
    try:
        for smaller in _smaller(sample, failure, guesses, dynamics):
            best = smaller
        if dynamics and (support := dynamics.support(best.units) - set(best.units)):
            best = _with_guilty_sizes(sample, failure, best, support)
        return _without_bystanders(sample.engine, failure, best)
    except OutOfTime:
        sample.engine.overtime()
        return replace(best, unfinished=True)


def _without_bystanders(engine: Engine, failure: Failure, reduced: Reduced) -> Reduced:
    """Drops the nodes that only carry a tensor from one guilty node to another."""
    cut, trace = reduced.cut, reduced.trace
    for unit in reduced.units if len(reduced.units) <= MOST_BYPASSED else ():
        shorter = bypasses(cut, identity(trace.view.nodes[unit]), trace.values)
        cut = next(
            (
                each
                for each in shorter
                if failure.shown_in_place(engine, each) and Sample.of(engine, each).sound
            ),
            cut,
        )
    left = {identity(node) for node in cut.model.graph.node}
    return Reduced(trace, tuple(u for u in reduced.units if identity(trace.view.nodes[u]) in left), cut)

"""Cuts a failing graph down to the nodes that it cannot fail without."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from runners.calls.outcome import Outcome
from runners.formats import graphs
from runners.symptom import HEAD, WORD
from workers.onnx.diagnosis.failure import Failure
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.engine import Engine
from workers.onnx.graph.cut import Cut, Trace
from workers.onnx.graph.shrink import bypasses, with_declared_outputs
from workers.onnx.graph.view import View, identity
from workers.search.budget import OutOfTime
from workers.search.reduction import Units, reduce

# Up to this many nodes are also tried with the dimensions that inference lost left open.
LOOSE_NODES = 4
# Each node that might be bypassed costs a trial.
MOST_BYPASSED = 32


@dataclass(frozen=True)
class Reduced:
    trace: Trace
    units: Units  # the nodes of the trace's graph that are in the cut
    cut: Cut
    unfinished: bool = False


def hints(view: View, outcome: Outcome) -> list[Units]:
    """The nodes that an error points at, the likeliest first."""
    head = outcome.message[: 4 * HEAD]
    words = [*outcome.told.hints, *(word.rstrip(".:") for word in WORD.findall(head))]
    words += [quoted for _, quoted in re.findall(r"(['\"])(.+?)\1", head)]
    nodes: dict[str, int] = {}
    ops: dict[str, list[int]] = {}
    for unit in view.units:
        inner = list(graphs.walk([view.nodes[unit]]))
        nodes.update((name, unit) for node in inner for name in (*node.output, node.name))
        for op in {node.op_type for node in inner}:
            ops.setdefault(op, []).append(unit)
    # Numbers are sizes more often than names. A fused node takes its name from one that it replaced.
    names = [word for word in words if word and (word in outcome.told.hints or not word.isdecimal())]
    named = [nodes.get(name, nodes.get(re.sub(r"(_nchwc|_token_\d+|/\w+/?)$", "", name))) for name in names]
    found: list[Units] = [(unit,) for unit in named if unit is not None]
    for op in (word for word in re.findall(r"\w+", head[:HEAD]) if word in ops):
        found += [(ops[op][0],), tuple(ops[op])]
    return list(dict.fromkeys(found))


def smallest(sample: Sample, failure: Failure, guesses: Sequence[Units] = ()) -> Reduced:
    """When the budget ends, the smallest failing graph so far."""
    engine, view, trace = sample.engine, sample.view, sample.trace
    whole = Reduced(trace, tuple(view.units), Cut(sample.model, sample.feeds))
    failing: dict[Units, Cut] = {}

    def fails(units: Units) -> bool:
        for loose in (False, True) if sample.dynamic and len(units) <= LOOSE_NODES else (False,):
            cut = trace.cut(units, loose)
            if cut and failure.kind == "warning":  # Many are about shapes, and a true one would silence them.
                cut = with_declared_outputs(cut, view)
            if cut and failure.shown_by(engine, cut):
                failing[units] = cut
                return True
        return False

    best = whole
    try:
        for units in reduce(view.units, fails, view.parents, view.children, guesses):
            best = Reduced(trace, units, failing.pop(units))
        return _without_bystanders(engine, failure, best)
    except OutOfTime:
        engine.overtime()
        return Reduced(trace, best.units, best.cut, unfinished=True)


def _without_bystanders(engine: Engine, failure: Failure, reduced: Reduced) -> Reduced:
    """Drops the nodes that only carry a tensor from one guilty node to another."""
    cut, trace = reduced.cut, reduced.trace
    for unit in reduced.units if len(reduced.units) <= MOST_BYPASSED else ():
        shorter = bypasses(cut, identity(trace.view.nodes[unit]), trace.values)
        cut = next(
            (each for each in shorter if failure.shown_by(engine, each) and Sample.of(engine, each).sound),
            cut,
        )
    left = {identity(node) for node in cut.model.graph.node}
    return Reduced(trace, tuple(u for u in reduced.units if identity(trace.view.nodes[u]) in left), cut)

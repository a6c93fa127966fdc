"""Reduces a fault of one of onnx's tools to its node, and the fewest others that it needs."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass

import onnx

from runners.formats import graphs
from runners.symptom import matches
from workers.contracts.observation import Node
from workers.onnx.diagnosis.describe import describe, neighbours
from workers.onnx.graph.cut import Trace
from workers.onnx.graph.view import View
from workers.search.reduction import reduce
from workers.tools.executors import unless_not_run
from workers.tools.onnx_faults import Caller, Fault, parsed
from workers.tools.typed_cuts import Types, cut, declared, insides

INFER = "shape_inference.infer_shapes"
# Functions can call themselves.
_DEEPEST = 4


@dataclass(frozen=True)
class Reduced:
    model: onnx.ModelProto
    culprit: tuple[Node, ...] = ()
    neighbours: tuple[Node, ...] = ()
    reaching: onnx.ModelProto | None = None  # the outermost culprit with all that feeds it


def _is_like(caller: Caller, fault: Fault, view: View, model: onnx.ModelProto) -> bool:
    other = None
    with unless_not_run():
        other = caller.fault(model, results=fault.kind in ("mismatch", "invalid-model"))
    if other is None or (other.kind, other.tensor) != (fault.kind, fault.tensor):
        return False
    return matches(fault.symptom(view, caller.version), other.symptom(view, caller.version))


def _inferred(caller: Caller, model: onnx.ModelProto) -> Types:
    """By the release itself, so that a cut gives its node what the whole model gave it."""
    with unless_not_run():
        if answer := parsed(caller.call(model, INFER)):
            return declared(answer.graph)
    return {}


def reduced(caller: Caller, fault: Fault, model: onnx.ModelProto, inside: tuple[str, ...] = ()) -> Reduced:
    """The tools walk a graph in order, so the culprit is the last node of the shortest prefix that fails."""
    view = View(model)
    units = view.units
    types = {**_inferred(caller, model), **declared(model.graph)}

    def fails(kept: Collection[int], weights: bool = True) -> bool:
        return _is_like(caller, fault, view, cut(view, kept, types, weights))

    if (writer := view.producer.get(fault.tensor or "", -1)) in units:
        at = units.index(writer)
        types.pop(fault.tensor or "", None)  # Declared in a cut, it would be the model's own fault.
    elif not units or not fails(units):
        return Reduced(model)
    elif fails(()):
        return Reduced(cut(view, (), types))
    else:
        at = bisect_left(range(len(units)), True, hi=len(units) - 1, key=lambda n: fails(units[: n + 1]))
    last, kept = units[at], tuple(units[: at + 1])
    types = {**_inferred(caller, cut(view, units[:at], types)), **types}
    reaching = cut(view, [*view.ancestors(last), last], types)
    for smaller in reduce(
        kept, lambda some: last in some and fails(some), view.parents, view.children, [(last,)]
    ):
        kept = smaller
    small = cut(view, kept, types, weights=not fails(kept, weights=False))
    node = view.nodes[last]
    for inner in insides(model, node, types) if len(inside) < _DEEPEST else ():
        if _is_like(caller, fault, view, inner):
            deeper = reduced(caller, fault, inner, (*inside, node.name or node.op_type))
            if deeper.culprit:
                return Reduced(deeper.model, deeper.culprit, deeper.neighbours, reaching)
    trace = Trace(view, {}, types, ())
    culprit = describe(trace, last, inside[-1] if inside else None)
    return Reduced(small, (culprit,), neighbours(trace, [last]), reaching)


def size(model: onnx.ModelProto) -> int:
    """Its nodes at any depth, but constants."""
    nodes = graphs.walk([*model.graph.node, *(node for one in model.functions for node in one.node)])
    return sum(node.op_type != "Constant" for node in nodes)

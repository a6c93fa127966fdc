"""Memory corruption: a node that writes outside its buffer crashes some runs and corrupts others."""

from collections.abc import Sequence
from dataclasses import replace

from runners.calls.outcome import Outcome
from runners.symptom import MEMORY_SIGNALS
from workers.onnx.diagnosis.failure import Failure, failure_of
from workers.onnx.diagnosis.reduction import Reduced
from workers.onnx.engine import Engine
from workers.onnx.graph.view import View

# Each is tried alone. A reduction that was misled by chance leaves a handful.
MOST_NODES = 12


def corruption(crashes: Sequence[Outcome], view: View) -> Failure | None:
    """If one of these crashes was a memory fault, a failure that a crash or wrong values both match."""
    crash = next((each for each in crashes if each.signal in MEMORY_SIGNALS), None)
    return replace(failure_of(crash, view), or_wrong_values=True) if crash else None


def without_victims(engine: Engine, reduced: Reduced) -> Reduced:
    """Nodes that only allocate can turn wrong values into a crash, or the reverse, and are not to blame."""
    either = corruption(engine.crashes, reduced.trace.view)
    for unit in reduced.units if 1 < len(reduced.units) <= MOST_NODES else ():
        if either and (cut := reduced.trace.cut([unit])) and either.shown_by(engine, cut):
            return Reduced(reduced.trace, (unit,), cut)
    return reduced

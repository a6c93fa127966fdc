"""Whether a trial that did not finish hangs, or is only slow."""

import numpy as np

from runners.errors import NotRun
from workers.onnx.diagnosis.failure import Failure
from workers.onnx.diagnosis.reduction import Reduced, smallest
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.diagnosis.shrinking import scaled_down
from workers.onnx.engine import Engine
from workers.onnx.graph.cut import Cut
from workers.onnx.graph.files import self_contained

# While a hang is reduced, a small graph that takes this long counts as hanging.
SHORT_PATIENCE = 10
# A graph with more nodes, or a tensor with more elements, may only be slow.
MOST_NODES = 8
MOST_ELEMENTS = 1 << 14


def _is_tiny(engine: Engine, cut: Cut) -> bool:
    values = Sample.of(engine, cut).trace.values.values()
    sizes = [value.size for value in values if isinstance(value, np.ndarray)]
    sizes += [int(np.prod(weight.dims)) for weight in cut.model.graph.initializer]
    return max(sizes, default=0) <= MOST_ELEMENTS


def proved(sample: Sample, failure: Failure) -> Reduced:
    """A few nodes that the references run, and that hang on tensors too small to take long. Raises NotRun."""
    engine = sample.engine
    if not sample.sound:
        raise NotRun(f"{failure.message}, and the references do not run the model either")
    with engine.using(patience=min(engine.patience, SHORT_PATIENCE)):
        reduced = smallest(sample, failure)
    model = self_contained(reduced.cut.model, engine.models) if len(reduced.units) <= MOST_NODES else None
    if model and not reduced.unfinished:
        cut = Cut(model, reduced.cut.feeds)
        small = cut if _is_tiny(engine, cut) else scaled_down(engine, cut)
        if small and _is_tiny(engine, small):
            already_timed = small is cut and reduced.cut.model is sample.model
            if already_timed or failure.shown_by(engine, small, again=True):
                return Reduced(reduced.trace, reduced.units, small)
            raise NotRun(f"{failure.message}, but a smaller version finishes, so it may only be slow")
    raise NotRun(f"{failure.message}, and no small part of the model hangs, so it may only be slow")

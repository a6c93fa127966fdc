"""Makes a minimal model's tensors small and its values plain, for as long as it fails in the same way."""

import contextlib
from collections.abc import Iterator

from workers.onnx.diagnosis.failure import Failure
from workers.onnx.diagnosis.noise import is_rounding
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.diagnosis.witnesses import rule
from workers.onnx.engine import Engine
from workers.onnx.graph import shrink
from workers.onnx.graph.cut import Cut
from workers.search.budget import OutOfTime

# Each distinct size costs runs of the references, and may cost a trial.
MOST_SIZES = 6
# Wrong values must stay this many times the tolerance, so that nobody takes them for rounding.
CLEAR = 10


def _made(engine: Engine, cut: Cut, sizes: dict[int, int], plain: bool) -> Cut | None:
    """None if the model makes no sense at these sizes."""
    changed = shrink.resized(cut, sizes)
    sample = Sample.of(engine, shrink.with_plain_values(changed) if plain else changed)
    values = sample.evaluation.values
    if not sample.sound or shrink.empty(values) - shrink.empty(Sample.of(engine, cut).evaluation.values):
        return None
    return shrink.retyped(Cut(sample.model, sample.feeds), values)


def _still_fails(engine: Engine, failure: Failure, cut: Cut) -> bool:
    if not failure.shown_by(engine, cut):
        return False
    if failure.kind != "mismatch":
        return True
    sample, actual = Sample.of(engine, cut), engine.trial(cut.model, cut.feeds).outputs[0]
    if max(gap.excess for gap in sample.wrong(actual).values()) < CLEAR:
        return False
    return (
        rule(sample, actual).verdict == "wrong"
        if len(sample.view.units) == 1
        else not is_rounding(sample, actual)
    )


def _plans(engine: Engine, cut: Cut) -> Iterator[dict[int, int]]:
    """New sizes for old ones: all that the references accept at once, then fewer, then none."""
    accepted: dict[int, int] = {}
    for size in shrink.sizes(cut)[:MOST_SIZES]:
        # A stride's remainder often decides whether a bug shows.
        for smaller in (s for s in (4 + size % 2, 8 + size % 4) if s < size):
            if _made(engine, cut, {**accepted, size: smaller}, plain=True):
                accepted[size] = smaller
                break
    yield accepted
    if len(accepted) > 1:
        yield from ({old: new for old, new in accepted.items() if old != kept} for kept in accepted)
    if accepted:
        yield {}


def scaled_down(engine: Engine, cut: Cut) -> Cut | None:
    """As small as the references accept it, whatever the backend makes of that."""
    return _made(engine, cut, next(_plans(engine, cut)), plain=False)


def shrunk(engine: Engine, failure: Failure, cut: Cut) -> Cut:
    """`cut` holds its weights itself."""
    with contextlib.suppress(OutOfTime):
        for sizes in _plans(engine, cut):
            for plain in (True, False) if sizes else (True,):
                candidate = _made(engine, cut, sizes, plain)
                if candidate and _still_fails(engine, failure, candidate):
                    return candidate
    return cut

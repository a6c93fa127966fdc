"""Finds where a backend's values first go wrong, or that they only drift by rounding.

Each node on the way to a wrong output is replayed on the backend's own values for its inputs, so one that
only passes on or amplifies an earlier difference is never blamed. If exposing the tensors cures it, a fusion
is at fault.
"""

import logging
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from runners.formats import graphs
from runners.spec import Values
from workers.onnx.diagnosis import saturation
from workers.onnx.diagnosis.failure import mismatch
from workers.onnx.diagnosis.noise import is_rounding
from workers.onnx.diagnosis.reduction import Reduced, smallest
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.diagnosis.witnesses import ORT, Ruling, audit, replay, rule
from workers.search.comparison import difference, differences
from workers.search.reduction import Units

log = logging.getLogger(__name__)

# Nodes are replayed this many at a time, so that an early culprit is found early.
BATCH = 32
# Each suspect costs a trial and the witnesses' time.
MOST_SUSPECTS = 8
# Every model runs these, so a backend is least often wrong in them. This only orders the search.
COMMON_OPS = frozenset(
    """Add BatchNormalization Cast Concat Constant ConstantOfShape Conv Div Equal Erf Expand Flatten Gather
    Gemm GlobalAveragePool Identity LayerNormalization MatMul Mul Pow ReduceMean Relu Reshape Shape Sigmoid
    Slice Softmax Sqrt Sub Tanh Transpose Unsqueeze Where""".split()  # noqa: SIM905
)
# The other ops are tried first if that is this many times less work than the whole graph.
RARE = 8


@dataclass
class Divergence:
    """With no culprit, the difference is allowed, unless it is `open`: the witnesses could not settle it."""

    culprit: Reduced | None = None
    notes: list[str] = field(default_factory=list)
    open: bool = False

    def record(self, ruling: Ruling, reduced: Reduced) -> bool:
        """Whether that ends the search."""
        if ruling.verdict == "wrong":
            self.culprit, self.notes, self.open = reduced, [], False
        if ruling.note:
            self.notes.append(ruling.note)
        self.open |= ruling.verdict == "open"
        return ruling.verdict == "wrong"


def _upstream(sample: Sample, names: Collection[str], through: Collection[str] | None = None) -> list[int]:
    """The nodes that these tensors depend on, by way of the tensors in `through` if it is given."""
    view, reached, found = sample.view, set(names), []
    for unit in reversed(view.units):
        if not reached.isdisjoint(view.writes[unit]):
            found.append(unit)
            reached.update(name for name in view.reads[unit] if through is None or name in through)
    return found[::-1]


def _rare_suspects(sample: Sample, units: list[int]) -> Iterator[int]:
    """The unusual nodes that are wrong on true inputs: one small trial, where the whole graph's is long."""
    view, trace = sample.view, sample.trace
    rare = [unit for unit in units if view.nodes[unit].op_type not in COMMON_OPS]
    if not 0 < len(rare) * RARE <= len(units) or not (cut := trace.cut(rare)):
        return
    outcome = sample.engine.trial(cut.model, cut.feeds)
    if outcome.status == "pass":
        known = {name: trace.values[name] for name in outcome.outputs[0].keys() & trace.values.keys()}
        yield from _upstream(sample, differences(outcome.outputs[0], known, sample.tolerance), through=())


def _suspects(sample: Sample, seen: Values, wrong: Collection[str]) -> Iterator[int]:
    """Nodes that turn the backend's own values for their inputs into wrong ones, in the order they run."""
    view, true = sample.view, sample.trace.values
    diverged = {
        name for name in seen.keys() & true.keys() if difference(seen[name], true[name], sample.tolerance)
    }
    units = _upstream(sample, diverged.intersection(wrong), diverged | (view.producer.keys() - seen.keys()))
    for start in range(0, len(units), BATCH):
        batch = units[start : start + BATCH]
        for unit, answer in zip(batch, replay(sample, batch, {**true, **seen}, ORT), strict=True):
            shown = {name: value for name, value in (answer or {}).items() if name in seen}
            distrusted = view.nodes[unit].op_type in sample.engine.distrusted
            if answer is None or distrusted or differences(seen, shown, sample.tolerance):
                yield unit


def _alone(sample: Sample, unit: int, seen: Values) -> Reduced | None:
    """The node by itself, if it goes wrong that way too: on its true inputs, or else on the backend's."""
    for trace in (sample.trace, replace(sample.trace, values={**sample.trace.values, **seen})):
        cut = trace.cut([unit])
        if cut and mismatch("").shown_by(sample.engine, cut):
            return Reduced(trace, (unit,), cut)
    return None


def _rule_on(sample: Sample, reduced: Reduced, exporter_agrees: bool) -> Ruling:
    small = Sample.of(sample.engine, reduced.cut)
    actual = sample.engine.trial(small.model, small.feeds).outputs[0]
    if saturation.is_saturation(small):
        return Ruling("allowed", saturation.NOTE)
    if len(reduced.units) == 1:
        return rule(small, actual, exporter_agrees)
    if is_rounding(small, actual):
        return Ruling("allowed")
    if reduced.unfinished:
        doubts = audit(small)
        return Ruling("open", doubts[0]) if doubts else Ruling("wrong")
    title = sample.engine.backend.title
    return Ruling("wrong", f"{title} agrees with the reference when any one of these nodes is left out.")


def locate(sample: Sample, actual: Values, exporter_agrees: bool = False) -> Divergence:
    """For outputs that differ from the expected ones."""
    engine, view, trace, found = sample.engine, sample.view, sample.trace, Divergence()
    wrong = sample.wrong(actual)
    units = _upstream(sample, wrong)
    for unit in _rare_suspects(sample, units):
        if (alone := _alone(sample, unit, {})) and (
            ruling := _rule_on(sample, alone, exporter_agrees)
        ).verdict == "wrong":
            found.record(ruling, alone)
            return found

    log.info("Looking for the first tensor that goes wrong")
    tensors = {name for unit in units for name in view.writes[unit]}
    exposed = engine.trial(
        trace.exposed([n for n in tensors if isinstance(trace.values.get(n), np.ndarray)]), sample.feeds
    )
    seen = exposed.outputs[0] if exposed.status == "pass" else {}
    # Exposing every tensor can undo the fusion that was at fault.
    explained = bool(seen) and sample.wrong(seen).keys() >= wrong.keys()
    guesses: list[Units] = []
    judged: set[tuple[str, str]] = set()
    for unit in _suspects(sample, seen, wrong):
        node = view.nodes[unit]
        if (likeness := (node.op_type, str(graphs.attributes(node)))) in judged and len(judged) > 1:
            continue
        if len(guesses) + len(judged) >= MOST_SUSPECTS:
            explained = False
            break
        if not (alone := _alone(sample, unit, seen)):
            # Wrong only among its neighbours, unless no witness could replay it.
            guesses.append((unit,))
            explained = False
            break
        if found.record(_rule_on(sample, alone, exporter_agrees), alone):
            return found
        judged.add(likeness)
    if not explained and not is_rounding(sample, actual):
        reduced = smallest(sample, mismatch(""), guesses)
        found.record(_rule_on(sample, reduced, exporter_agrees), reduced)
    if not (found.culprit or found.notes):
        name, gap = next(iter(wrong.items()))
        found.notes.append(f"The output `{name}` {gap.text}, which rounding errors explain.")
    return found

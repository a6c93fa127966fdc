"""Whether a rewritten model gives what the original should, on every probe.

A difference on any probe rejects the rewrite, except on NaN and infinities, where it is a cost. A backend
that reads uninitialized memory can pass by luck.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper

from runners.calls.outcome import Outcome
from runners.errors import NotRun
from runners.spec import Values
from workers.onnx.diagnosis.diagnose import examine
from workers.onnx.diagnosis.noise import is_rounding
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.diagnosis.tolerance import tolerance_of
from workers.onnx.engine import Engine
from workers.onnx.graph.view import View
from workers.onnx.rewriting.drafts import Draft
from workers.onnx.rewriting.probes import Probe, expected_of, finite, is_float, make_probes, noise_for
from workers.search.comparison import Tolerance, differences, gaps


@dataclass(frozen=True)
class Problem:
    """A model that must be made to pass."""

    view: View  # with the noise as inputs, if it draws any
    probes: tuple[Probe, ...]
    noisy: onnx.ModelProto | None = None  # as it was before that

    @property
    def original(self) -> onnx.ModelProto:
        """What the steps are applied to."""
        return self.noisy or self.view.model


@dataclass(frozen=True)
class Verification:
    failed: Probe | None = None  # the first on which the draft fails
    outcome: Outcome | None = None  # of the backend's trial on it
    matched: tuple[Probe, ...] = ()
    special_values_differ: bool = False
    largest_difference: float = 0
    tolerance: Tolerance = Tolerance()  # noqa: RUF009
    on_cpu: tuple[str, ...] = ()  # the ops of new nodes that the backend left to the CPU

    @property
    def has_drawbacks(self) -> bool:
        return self.special_values_differ or bool(self.on_cpu)


def problem_of(engine: Engine, model: onnx.ModelProto, feeds: Values, noise: Draft | None = None) -> Problem:
    drawn = noise_for(noise.model, feeds) if noise else {}
    compared = noise.model if noise else model
    if not (probes := make_probes(engine, compared, feeds | drawn, drawn, whole=True)):
        raise NotRun("no output of the model is known and repeatable, so no rewrite could be checked")
    if drawn:
        probes = (replace(probes[0], words=f"{probes[0].words} with the same noise"), *probes[1:])
    return Problem(View(compared), probes, model if noise else None)


def _as_declared(values: Values, declared: Sequence[onnx.ValueInfoProto]) -> Values:
    """The original's inputs or outputs, in the types that a changed interface has for them."""
    kinds = {each.name: each.type.tensor_type.elem_type for each in declared}

    def converted(value: Any, kind: int) -> Any:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = np.array([list(row.values()) for row in value])
        return value.astype(helper.tensor_dtype_to_np_dtype(kind)) if isinstance(value, np.ndarray) else value

    return {k: converted(v, kinds[k]) if kinds.get(k) else v for k, v in values.items()}


def _in_class_order(view: View, expected: Values) -> Values:
    """ZipMap's maps, with their keys in the order of the columns that they came from."""
    ordered = dict(expected)
    for node in (node for node in view.nodes if node.op_type == "ZipMap" and node.output[0] in expected):
        labels = [label for a in node.attribute for label in (*a.ints, *(s.decode() for s in a.strings))]
        ordered[node.output[0]] = [
            {label: row[label] for label in labels} for row in expected[node.output[0]]
        ]
    return ordered


def probes_for(problem: Problem, draft: Draft) -> list[Probe]:
    """The probes that a draft with a changed interface still accepts, in its own types."""
    if not any(step.rule.family == "interface" for step in draft.steps):
        return list(problem.probes)
    reported, graph = problem.probes[0].feeds, draft.model.graph
    frozen = [name for step in draft.steps for name in step.arguments.get("values", ())]
    fixed = [name for step in draft.steps for name in step.arguments.get("shapes", ())]
    return [
        replace(
            probe,
            feeds=_as_declared(probe.feeds, graph.input),
            expected=_as_declared(_in_class_order(problem.view, probe.expected), graph.output),
        )
        for probe in problem.probes
        if all(np.array_equal(probe.feeds[name], reported[name]) for name in frozen)
        and all(probe.feeds[name].shape == reported[name].shape for name in fixed)
    ]


def _where_finite(actual: Values, expected: Values) -> Values:
    """The outputs, masked wherever made-up inputs made the reference's NaN or infinite."""

    def masked(ours: Any, theirs: Any) -> Any:
        comparable = (
            is_float(theirs) and is_float(ours) and (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        )
        return np.where(finite(theirs), ours, theirs) if comparable else ours

    return {name: masked(actual.get(name), value) for name, value in expected.items()}


def _scaled_difference(ours: Any, theirs: Any) -> float:
    if not is_float(theirs) or not (known := np.abs(theirs.astype(np.float64))[finite(theirs)]).size:
        return 0
    return float(gaps(ours, theirs).max()) / max(1, float(known.max()))


def _tolerance(engine: Engine, problem: Problem, draft: Draft) -> Tolerance:
    """The original's, or float32's where a step states that it gives up float64."""
    tolerance = tolerance_of(problem.view, problem.probes[0].feeds.values(), engine.backend.coarse_float32)
    narrowed = any(step.rule.name in ("narrower_type", "cast_interface") for step in draft.steps)
    return (
        replace(tolerance, coarsest="float32") if narrowed and tolerance.coarsest == "float64" else tolerance
    )


def _judge(
    engine: Engine,
    problem: Problem,
    draft: Draft,
    results: Iterable[tuple[Probe, Values | None]],
    allowed: Callable[[Probe], bool] = lambda _: False,
) -> Verification:
    """A made-up probe that is too sensitive to tell right from wrong counts as neither."""
    tolerance = _tolerance(engine, problem, draft)
    matched, largest, special = [], 0.0, False
    for probe, outputs in results:
        if outputs is not None and probe.kind not in ("reported", "special"):
            outputs = _where_finite(outputs, probe.expected)
        if outputs is not None and not differences(outputs, probe.expected, tolerance):
            matched.append(probe)
            largest = max([largest, *(_scaled_difference(outputs[k], v) for k, v in probe.expected.items())])
        elif probe.kind == "special":
            special = True
        elif (
            outputs is None
            or probe.kind == "reported"
            or not (
                is_rounding(Sample(engine, problem.view.model, probe.feeds, traced=True), outputs)
                or allowed(probe)
            )
        ):
            return Verification(failed=probe)
    return Verification(None, None, tuple(matched), special, largest, tolerance)


def on_backend(engine: Engine, problem: Problem, draft: Draft) -> Verification:
    """One trial when all goes well, since a trial compiles once for all of its feeds."""
    probes = probes_for(problem, draft)
    together = outcome = engine.trial(draft.model, *(probe.feeds for probe in probes))

    def allowed(probe: Probe) -> bool:
        """The draft means the same, and the standard allows the backend's answer: a tie, say."""
        try:
            if on_reference(engine, problem, draft, probe).failed:
                return False
            examined = examine(engine, draft.model, probe.feeds)
        except NotRun:
            return False
        return examined.checked and not examined.failure

    def one_by_one() -> Iterator[tuple[Probe, Values | None]]:
        nonlocal outcome
        for probe in probes:  # Only what failed while running is run again.
            outcome = engine.trial(draft.model, probe.feeds)
            yield probe, outcome.outputs[0] if outcome.status == "pass" else None

    results = zip(probes, together.outputs, strict=True) if together.status == "pass" else one_by_one()
    verdict = _judge(engine, problem, draft, results, allowed)
    if together.status != "pass" and not (verdict.failed or verdict.special_values_differ):
        # A crash that needs several runs in one process is memory corruption, whichever run it shows in.
        return Verification(probes[0], together)
    new = (node for node in draft.model.graph.node if node.name not in problem.view.names)
    on_cpu = sorted({node.op_type for node in new if node.name in outcome.told.on_cpu})
    return replace(verdict, outcome=outcome, on_cpu=tuple(on_cpu))


def on_reference(engine: Engine, problem: Problem, draft: Draft, only: Probe | None = None) -> Verification:
    """Whether the draft means the same as the original."""

    def outputs(probe: Probe) -> Values | None:
        try:
            return engine.evaluate(draft.model, probe.feeds).values
        except NotRun:
            return None

    probes = [only] if only else probes_for(problem, draft)
    return _judge(engine, problem, draft, ((probe, outputs(probe)) for probe in probes))


def means_the_same(engine: Engine, problem: Problem, draft: Draft, probe: Probe) -> Verification:
    """By the outputs, or else by what the changed nodes give. That is enough for a partial rewrite.

    Some models, such as a vocoder that sums up phases, turn one rounding error into another output.
    """
    verdict, view = on_reference(engine, problem, draft, probe), problem.view
    if not verdict.failed or probe.kind != "reported":
        return verdict
    old = {node.SerializeToString() for node in view.nodes}
    weights = {
        each.name for each in draft.model.graph.initializer if view.weights.get(each.name, each) != each
    }
    nodes = draft.model.graph.node
    changed = (node for node in nodes if node.SerializeToString() not in old or weights & set(node.input))
    names = [name for node in changed for name in node.output if name in view.producer]
    if not names or not view.outputs.keys().isdisjoint(names):
        return verdict

    def exposing(model: onnx.ModelProto) -> onnx.ModelProto:
        model = deepcopy(model)
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        return model

    before, after = (expected_of(engine, View(exposing(m)), probe.feeds) for m in (view.model, draft.model))
    inner = {name: value for name, value in (before or {}).items() if name in names}
    tolerance = _tolerance(engine, problem, draft)
    if not (inner and after) or differences(after, inner, tolerance):
        return verdict
    words = f"{probe.words}, at the changed nodes only (rounding moves the outputs)"
    return Verification(matched=(replace(probe, words=words),), tolerance=tolerance)

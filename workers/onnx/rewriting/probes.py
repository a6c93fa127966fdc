"""The sets of inputs that a rewrite is verified on, each with what the original model should give."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import ml_dtypes
import numpy as np
import onnx

from runners.errors import NotRun
from runners.formats.graphs import Array
from runners.spec import Values
from workers.onnx.diagnosis.sample import imposed_shapes
from workers.onnx.engine import Engine
from workers.onnx.graph.inputs import is_fixed, with_length
from workers.onnx.graph.view import View, free_inputs
from workers.onnx.rewriting.parameters import parameters

ProbeKind = Literal["reported", "values", "sizes", "parameters", "special"]
limits: Callable[[np.dtype[Any]], np.finfo[Any]] = ml_dtypes.finfo  # knows 8-bit floats too
LARGE = 1000
# Narrower floats overflow in a sum of squares, which a reference that computes in float32 does not show.
LARGE_IN_16_BITS = 30
# Each costs two runs of the whole model. Few models have more independent dimensions.
MOST_DIMENSIONS = 4
# Weights from which one run takes seconds on a backend without tuned kernels.
HEAVY = 4 << 20


@dataclass(frozen=True)
class Probe:
    kind: ProbeKind
    words: str
    feeds: Values
    expected: Values  # without outputs that are random


def is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and "float" in value.dtype.name


def finite(value: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.isfinite(value.astype(np.float64)))


def open_dimensions(
    engine: Engine, model: onnx.ModelProto, feeds: Values
) -> dict[str, list[tuple[str, int]]]:
    """Each dimension that the backend sees as dynamic, and the inputs and axes that have it."""
    fixed = imposed_shapes(engine.options)
    found: dict[str, list[tuple[str, int]]] = {}
    for each in free_inputs(model.graph):
        if each.name not in fixed and isinstance(feeds.get(each.name), np.ndarray):
            for axis, dim in enumerate(each.type.tensor_type.shape.dim):
                if not is_fixed(dim):
                    found.setdefault(dim.dim_param or f"axis {axis}", []).append((each.name, axis))
    return {k: v for k, v in found.items() if k not in engine.options.get("free_dimensions", {})}


def noise_for(model: onnx.ModelProto, feeds: Values) -> Values:
    """Values for the inputs that `noise_as_input` has added."""
    random, drawn = np.random.default_rng(0), {}
    for each in (each for each in free_inputs(model.graph) if each.name not in feeds):
        draw = random.standard_normal if each.name.endswith("normal") else random.random
        shape = [dim.dim_value for dim in each.type.tensor_type.shape.dim]
        drawn[each.name] = np.asarray(draw(shape), np.float32)
    return drawn


def _other_values(value: Array) -> Iterator[Array]:
    """Parameters near the reporter's, of which the model may accept one."""
    if value.dtype.kind == "b":
        yield np.asarray(~value)
    elif value.dtype.kind in "iuf":
        largest = np.abs(value.astype(np.float64)).max(initial=0)
        step = np.asarray(value == largest if largest > 1 else 1, value.dtype)
        tried = (np.flip(value), value - step, value + step)
        yield from (np.asarray(other) for other in tried if not np.array_equal(other, value))


def _drafts(
    engine: Engine, view: View, feeds: Values, noise: Collection[str], whole: bool
) -> Iterator[tuple[ProbeKind, list[tuple[str, Values]]]]:
    """For each probe, the feeds to try in turn until the model accepts one."""
    random, settings = np.random.default_rng(0), parameters(view, feeds)
    data = [k for k, v in feeds.items() if isinstance(v, np.ndarray) and k not in settings and k not in noise]
    dimensions = list(open_dimensions(engine, view.model, feeds).items())[:MOST_DIMENSIONS]
    heavy = whole and sum(math.prod(weight.dims) for weight in view.weights.values()) > HEAVY

    def drawn(draw: Callable[[Array], Array], words: str) -> list[tuple[str, Values]]:
        arrays = {name: feeds[name] for name in data}
        floats = {k: np.asarray(draw(v)).astype(v.dtype) for k, v in arrays.items() if is_float(v)}
        # Integers may be indices, so they are shuffled rather than drawn, and kept if even that is invalid.
        rest = {
            k: random.permutation(v.ravel()).reshape(v.shape) for k, v in arrays.items() if k not in floats
        }
        return [(words, feeds | floats | rest), (words, feeds | floats)]

    def alike(value: Array) -> Array:
        known = value.astype(np.float64)[finite(value)]
        low, high = (known.min(), known.max()) if known.size else (0, 1)
        low, high = sorted((low, high) if low < high else (low / 2, low or 1))
        return np.asarray(random.uniform(low, high, value.shape))

    def scaled(bound: float) -> Callable[[Array], Array]:
        def draw(value: Array) -> Array:
            if not value.ndim:  # a scale or a threshold, which has no other sign or magnitude
                return alike(value)
            top = min(bound, float(limits(value.dtype).max))
            return np.asarray(random.uniform(-top, top, value.shape))

        return draw

    def special(value: Array) -> Array:
        value = alike(value)
        spots = random.permutation(value.size)[: min(3, value.size - 1)]
        value.flat[spots] = (np.nan, np.inf, -np.inf)[: len(spots)]
        return value

    def others(axes: list[tuple[str, int]]) -> list[int]:
        now = feeds[axes[0][0]].shape[axes[0][1]]
        nearby = [now - 1 if now > 2 else now + 1] if heavy else []
        return [length for length in (*nearby, now + 3, 2 * now, now - 1) if length != now and length > 0]

    def resized(start: Values, lengths: Sequence[int]) -> tuple[str, Values]:
        for (_, axes), length in zip(dimensions, lengths, strict=True):
            start = with_length(start, axes, length)
        named = (f"`{symbol}` = {n}" for (symbol, _), n in zip(dimensions, lengths, strict=True))
        return " with ".join(named), start

    fresh = drawn(alike, "random values in the same range")
    floats = [feeds[name] for name in data if is_float(feeds[name]) and feeds[name].size and feeds[name].ndim]
    if heavy and dimensions:
        # Each run is dear, and the rule has had every probe on the minimal model. So values and sizes
        # change together, and all sizes at once, or else as few as the model accepts.
        sizes = [others(axes)[0] for _, axes in dimensions]
        now = [feeds[axes[0][0]].shape[axes[0][1]] for _, axes in dimensions]
        wide = drawn(scaled(3), "")
        for lengths, starts in (([1] * len(sizes), wide), (sizes, fresh)):
            fewer = ([*lengths[:count], *now[count:]] for count in range(len(now), 0, -1))
            yield "sizes", [resized(start, each) for each in fewer for _, start in starts]
        dimensions = []
    else:
        yield "values", fresh
    if floats and not heavy:
        narrow = {onnx.TensorProto.FLOAT16} & {weight.data_type for weight in view.weights.values()}
        large = LARGE_IN_16_BITS if narrow or any(v.dtype == np.float16 for v in floats) else LARGE
        yield "values", drawn(scaled(3), "random values of both signs")
        yield "values", drawn(scaled(large), f"values up to ±{large}")
        yield "special", drawn(special, "NaN and infinities")
    base = fresh[-1][1]
    for symbol, axes in dimensions:
        for lengths in ([1] if feeds[axes[0][0]].shape[axes[0][1]] != 1 else [], others(axes)):
            yield "sizes", [(f"`{symbol}` = {n}", with_length(base, axes, n)) for n in lengths]
    for name, value in list(settings.items())[:MOST_DIMENSIONS]:
        yield "parameters", [(f"`{name}` = {v.tolist()}", base | {name: v}) for v in _other_values(value)]


def expected_of(engine: Engine, view: View, feeds: Values) -> Values | None:
    """The outputs by the references. None if the model does not accept these feeds."""
    try:
        evaluation = engine.evaluate(view.model, feeds)
    except NotRun:
        return None
    if evaluation.values.keys() < view.outputs.keys() or any(p.violation for p in evaluation.problems):
        return None
    return {name: evaluation.values[name] for name in view.outputs if name not in view.random}


def _same(ours: Values, theirs: Values) -> bool:
    def raw(value: Any) -> Any:
        return (value.shape, value.tobytes()) if isinstance(value, np.ndarray) else id(value)

    return all(raw(ours[name]) == raw(theirs[name]) for name in ours)


def make_probes(
    engine: Engine, model: onnx.ModelProto, feeds: Values, noise: Collection[str] = (), whole: bool = False
) -> tuple[Probe, ...]:
    """The given feeds first. Empty if no reference runs the model, or all of its outputs are random.

    The inputs that are `noise` never change. A `whole` model gets fewer probes if it is heavy.
    """
    view = View(model)
    if not (expected := expected_of(engine, view, feeds)):
        return ()
    probes = [Probe("reported", "the failing inputs", feeds, expected)]
    for kind, drafts in _drafts(engine, view, feeds, noise, whole):
        for words, drawn in drafts:
            fresh = not any(_same(drawn, probe.feeds) for probe in probes)
            if fresh and (expected := expected_of(engine, view, drawn)) is not None:
                probes.append(Probe(kind, words, drawn, expected))
                break
    return tuple(probes)

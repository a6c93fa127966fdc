"""Whether rounding explains a difference: the references run again, with rounding errors put in."""

from copy import deepcopy
from typing import Any

import numpy as np
import onnx
from onnx import helper

from runners.errors import NotRun
from runners.formats import graphs
from runners.spec import Values
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.diagnosis.tolerance import QUANTIZING
from workers.onnx.graph.view import View
from workers.search.comparison import gaps

# Ops that only move, choose or compare values. No backend may round in them.
EXACT = frozenset(
    """Abs And ArgMax ArgMin Cast CastLike Ceil CenterCropPad Clip Compress Concat Constant ConstantOfShape
    DepthToSpace Dropout Equal Expand EyeLike Flatten Floor Gather GatherElements GatherND GlobalMaxPool
    Greater GreaterOrEqual Hardmax Identity IsInf IsNaN Less LessOrEqual Max MaxPool MaxUnpool Min Mod Neg
    NonMaxSuppression NonZero Not OneHot Or Pad Range ReduceMax ReduceMin Relu Reshape ReverseSequence Round
    ScatterElements ScatterND Shape Shrink Sign Size Slice SpaceToDepth Split Squeeze ThresholdedRelu Tile
    TopK Transpose Trilu Unique Unsqueeze Where""".split()  # noqa: SIM905
)
# Relative errors of a good kernel: a few units in the last place.
ERRORS = {"float64": 2e-15, "float32": 1e-6, "float16": 1e-3, "bfloat16": 8e-3}
# A fused quantized kernel may land one step away, and a step is about this share of a value.
STEP = 2**-7
SEEDS = 3
# A backend's errors are not ours, and so may add up to more.
MARGIN = 4


def _error(sample: Sample, value: Any) -> float:
    if not isinstance(value, np.ndarray) or value.dtype.name not in ERRORS:
        return 0
    some = value.reshape(-1)[:256].astype(np.float64)
    if np.array_equal(some, np.round(some)) and np.abs(some).max(initial=0) < 2048:
        return 0  # Counts and sizes, which every type holds exactly.
    coarse = sample.engine.backend.coarse_float32 and value.dtype == np.float32
    return ERRORS["float16" if coarse else value.dtype.name]


def _jitter(source: str, target: str, kind: int, error: float, seed: int) -> list[onnx.NodeProto]:
    wide = onnx.TensorProto.DOUBLE if kind == onnx.TensorProto.DOUBLE else onnx.TensorProto.FLOAT
    value, factor, moved = (f"{source}~{target}~{part}" for part in range(3))
    spread: dict[str, Any] = {"low": 1 - max(error, 2e-7), "high": 1 + max(error, 2e-7), "seed": float(seed)}
    return [
        helper.make_node("Cast", [source], [value], to=wide),
        helper.make_node("RandomUniformLike", [value], [factor], dtype=wide, **spread),
        helper.make_node("Mul", [value, factor], [moved]),
        helper.make_node("Cast", [moved], [target], to=kind),
    ]


def _may_be_fused(view: View, name: str) -> bool:
    """Whether a tensor is the result of arithmetic, which a quantized kernel could do in integers."""
    while name in view.producer:
        node = view.nodes[view.producer[name]]
        if node.op_type not in EXACT or node.op_type in ("Concat", "Where"):
            return node.op_type != "DequantizeLinear"
        name = next(iter(node.input), "")
    return False


def _noisy(sample: Sample, seed: int) -> onnx.ModelProto:
    """Each inexact node's first input and first output are off by a rounding error."""
    model, values, nodes = deepcopy(sample.model), sample.trace.values, []
    for index, node in enumerate(model.graph.node):
        before, after = [], []
        if node.op_type not in EXACT and node.input and graphs.writes(node):
            source, target, draw = node.input[0], node.output[0], 2 * (index * SEEDS + seed)
            if error := _error(sample, values.get(source)):
                node.input[0] = f"{target}~in"
                if node.op_type.startswith(QUANTIZING) and _may_be_fused(sample.view, source):
                    error = STEP
                before = _jitter(source, node.input[0], graphs.element_type(values[source]), error, draw)
            if error := _error(sample, values.get(target)):
                node.output[0] = f"{target}~out"
                after = _jitter(node.output[0], target, graphs.element_type(values[target]), error, draw + 1)
        nodes += [*before, node, *after]
    noisy = graphs.like(model)
    noisy.graph.CopyFrom(sample.model.graph)
    noisy.graph.ClearField("node")
    noisy.graph.node.extend(nodes)
    return noisy


def _distance(actual: Any, expected: Any) -> float:
    """Root mean square. Infinite for values of another shape or type."""
    arrays = isinstance(actual, np.ndarray) and isinstance(expected, np.ndarray)
    if not arrays or (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return np.inf
    with np.errstate(over="ignore"):
        return float(np.sqrt(np.square(gaps(actual, expected)).sum() / max(expected.size, 1)))


def is_rounding(sample: Sample, actual: Values) -> bool:
    distances = {name: _distance(actual.get(name), sample.expected[name]) for name in sample.wrong(actual)}
    if not distances or np.inf in distances.values() or sample.view.ops <= EXACT:
        return not distances
    for seed in range(SEEDS):
        try:
            moved = sample.engine.evaluate(_noisy(sample, seed), sample.feeds).values
        except NotRun:
            return False
        for name in list(distances):
            if distances[name] <= MARGIN * _distance(moved.get(name), sample.expected[name]) < np.inf:
                del distances[name]
        if not distances:
            return True
    return False

"""Which ops onnxruntime's Core ML provider takes, by release and model format, and on what conditions.

The conditions follow `onnxruntime/core/providers/coreml/builders/impl/*_op_builder.cc` of 1.21.0. The
releases follow the op tables (`tools/mobile_helpers/`) and log messages in each release's macOS wheel.
"""

from collections.abc import Callable
from dataclasses import dataclass

from onnx import defs

from workers.onnx.limits.typed import TypedNode, is_static

NETWORK, PROGRAM = "NeuralNetwork", "MLProgram"
# Releases are minor numbers: 21 is 1.21.
NEWEST_READ = 32

ADDED = {
    NETWORK: {
        15: "Add ArgMax AveragePool BatchNormalization Cast Clip Concat Conv DepthToSpace Div Flatten Gemm "
        "GlobalAveragePool GlobalMaxPool LRN LeakyRelu MatMul MaxPool Mul PRelu Pad Pow Relu Reshape Resize "
        "Sigmoid Squeeze Sub Tanh Transpose",
        16: "Gather Reciprocal ReduceMean ReduceSum Shape Slice Sqrt",
        17: "Softmax Split",
        27: "Identity Tile",
    },
    PROGRAM: {
        18: "Add AveragePool Clip Conv Gemm GlobalAveragePool GlobalMaxPool MatMul MaxPool Mul Pow Relu "
        "Reshape Resize Sub Div",
        19: "Concat ConvTranspose DepthToSpace GridSample LeakyRelu Sigmoid Slice Split Tanh Transpose",
        20: "Reciprocal Sqrt",
        21: "ArgMax BatchNormalization Cast Erf Gelu GroupNormalization InstanceNormalization "
        "LayerNormalization Max PRelu ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Round Shape "
        "Softmax Squeeze Unsqueeze",
        24: "Elu Exp Softplus",
        26: "HardSigmoid Pad QuickGelu",
        27: "Ceil Cos FusedConv Gather GatherND Identity Sin Tile",
        28: "And Where",
    },
}
# The provider has no builder for older definitions of these ops.
OLDEST_OPSET = {
    **dict.fromkeys(("LeakyRelu", "PRelu", "Relu", "Sigmoid", "Tanh"), 6),
    **dict.fromkeys(("Add", "BatchNormalization", "Div", "Max", "Mul", "Pow", "Sub"), 7),
    "Pad": 11,
    "Reshape": 5,
    "Resize": 11,
    "Slice": 10,
}
# Nor for newer ones than opset 21 has. When that bound was raised after 1.21 is not known.
NEWEST_OPSET, NEWEST_OPSET_UNTIL = 21, 21
# What the default check takes beside float32 in an MLProgram, from each release on. When float16 came back
# and int64 arrived, between 1.24 and 1.32, is not known.
PROGRAM_TYPES = {0: (), 20: ("float16",), 22: (), 24: ("float16",), 32: ("float16", "int64")}
# Ops that check their first input themselves, and what they take beside float32, and float16 in an MLProgram.
MORE_TYPES: dict[str, dict[str, tuple[str, ...]]] = {
    NETWORK: {
        "Cast": ("int64",),
        "Gather": ("int64",),
        "Slice": ("int64",),
        "Tile": ("int32", "int64", "bool"),
    },
    PROGRAM: {
        **dict.fromkeys(("Cast", "Gather"), ("int32", "int64")),
        **dict.fromkeys(("GatherND", "Tile"), ("int32", "int64", "bool")),
        **dict.fromkeys(("And", "Where"), ("bool",)),
        "Shape": ("int32",),
        "Slice": ("int64",),
    },
}


@dataclass(frozen=True)
class OpCondition:
    ops: str
    needs: str  # completes "the provider takes it only with ..."
    holds: Callable[[TypedNode], object]
    format: str | None = None  # None: both
    since: int = 0
    until: int = 1 << 30


def _slope(p: TypedNode) -> bool:
    channels, slope = p.shape()[-3:-2], p.shape(1)
    if p.rank() not in (3, 4) or not is_static(channels) or not p.constant(1):
        return False
    return channels != (1,) if set(slope) <= {1} else slope[1:] == (1, 1)


def _bias(p: TypedNode) -> bool:
    columns = p.shape(1)[:1] if p.get("transB") else p.shape(1)[1:]
    return p.constant(2) and p.shape(2) in ((), (1,), columns, (1, *columns))


def _last_two_padded(p: TypedNode) -> bool:
    pads = p.values(1)
    axes = [axis % p.rank() for axis in p.values(3)] or range(p.rank())
    return all(axis >= p.rank() - 2 or not any(pads[at :: len(axes)]) for at, axis in enumerate(axes))


def _factors(p: TypedNode) -> list[float]:
    """How a Resize scales each axis that it names, where the sizes are known."""
    if not p.has(3):
        return p.values(2)
    sizes = zip(reversed(p.values(3)), reversed(p.shape()), strict=False)
    return [new / old if isinstance(old, int) and old > 0 else 1 for new, old in sizes][::-1]


def _whole_factors(p: TypedNode) -> bool:
    return (not p.has(3) or p.static()) and all(f >= 1 and f == int(f) for f in _factors(p))


def _program_factors(p: TypedNode) -> bool:
    scaled = zip(_factors(p)[-2:], p.shape()[-2:], strict=False)
    down = all(
        0 < f <= 1 and abs(1 / f - round(1 / f)) < 1e-6 and isinstance(size, int) and size % round(1 / f) == 0
        for f, size in scaled
    )
    return p.has(3) or down or _whole_factors(p)


def _program_coordinates(p: TypedNode) -> bool:
    mode = p.get("coordinate_transformation_mode", "half_pixel")
    if p.get("mode", "nearest") == "nearest":
        return bool(mode == "asymmetric")
    return mode in ("half_pixel", "pytorch_half_pixel", "align_corners") or (
        mode == "asymmetric" and p.has(3)
    )


def _plain_resize(p: TypedNode) -> bool:
    mode = p.get("mode", "nearest")
    rounding = mode == "linear" or (mode == "nearest" and p.get("nearest_mode") == "floor")
    stretch = p.get("keep_aspect_ratio_policy", "stretch") == "stretch"
    return rounding and stretch and not p.get("antialias") and not p.get("exclude_outside")


def _selects_something(p: TypedNode) -> bool:
    starts, ends = p.values(1), p.values(2)
    cuts = zip(
        p.values(3) or range(len(starts)), starts, ends, p.values(4) or [1] * len(starts), strict=False
    )
    sizes = dict(enumerate(p.shape())) | dict(enumerate(p.shape(), -p.rank()))
    return all(step and range(int(sizes.get(axis) or 0))[start:end:step] for axis, start, end, step in cuts)


def _split_axis_known(p: TypedNode) -> bool:
    return is_static(p.shape()[p.get("axis", 0) :][:1])


def _splits_by_itself(p: TypedNode) -> bool:
    return not p.has(1) and p.view.opset < 18


def _fills_every_part(p: TypedNode) -> bool:
    size = p.shape()[p.get("axis", 0) :][:1]
    too_short = any(isinstance(one, int) and one < len(p.node.output) for one in size)
    return not too_short and 0 not in (p.values(1) or p.get("split", ()))


def _reflects_within(p: TypedNode) -> bool:
    pads, axes = p.values(1), p.values(3) or range(p.rank())
    sizes = [p.shape()[axis] for axis in axes]
    return all(
        pad < size for at, size in enumerate(sizes) if isinstance(size, int) for pad in pads[at :: len(axes)]
    )


def _ends_in_a_cast(p: TypedNode) -> bool:
    """One of several readers casts the result to int32."""
    readers = [TypedNode(p.view, p.view.nodes[at]) for at in p.view.readers.get(p.node.output[0], ())]
    return len(readers) > 1 and any(r.node.op_type == "Cast" and r.get("to") == 6 for r in readers)


def _bounds(p: TypedNode) -> set[object]:
    return {*(p.values(1) or [p.get("min", "none")]), *(p.values(2) or [p.get("max")])}


def _unsqueezed_rank(p: TypedNode) -> int:
    return p.rank() + len(p.get("axes") or p.values(1))


def _plain_pool(p: TypedNode) -> bool:
    return len(p.node.output) == 1 and not p.get("storage_order") and set(p.get("dilations", [1])) == {1}


def _plain_transposed(p: TypedNode) -> bool:
    same = p.get("auto_pad", "").startswith("SAME")
    extra = p.get("output_shape") or any(p.get("output_padding", ()))
    return not same and not extra and len(set(p.get("pads", ()))) <= 1


def _plain_sampling(p: TypedNode) -> bool:
    reflects = p.get("padding_mode") == "reflection" and not p.get("align_corners")
    return p.rank() == 4 and p.get("mode", "linear") in ("linear", "bilinear") and not reflects


POOLS = "AveragePool MaxPool GlobalAveragePool GlobalMaxPool"
NORMS = "GroupNormalization InstanceNormalization LayerNormalization"
REDUCTIONS = "ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum"

CONDITIONS = (
    OpCondition("ArgMax", "select_last_index 0", lambda p: not p.get("select_last_index")),
    OpCondition(
        "ArgMax", "no other reader beside a Cast to int32", lambda p: not _ends_in_a_cast(p), NETWORK
    ),
    OpCondition("BatchNormalization", "a 4-D input", lambda p: p.rank() == 4 and p.get("spatial", 1)),
    OpCondition(NORMS, "stash_type 1", lambda p: p.get("stash_type", 1) == 1),
    OpCondition(f"BatchNormalization {NORMS}", "constant parameters", lambda p: p.constant(1, 2, 3, 4)),
    OpCondition(f"BatchNormalization {NORMS}", "one output", lambda p: len(p.node.output) == 1),
    OpCondition("Cast", "an input that a node makes", lambda p: p.maker()),
    OpCondition(
        "Cast",
        "ArgMax before it and int32 after",
        lambda p: (p.maker(), p.get("to")) == ("ArgMax", 6),
        NETWORK,
    ),
    OpCondition(
        "Cast", "a float32, float16, int32 or int64 result", lambda p: p.get("to") in (1, 6, 7, 10), PROGRAM
    ),
    OpCondition("Clip", "constant bounds that differ", lambda p: p.constant(1, 2) and len(_bounds(p)) == 2),
    OpCondition("Concat", "two inputs or more", lambda p: p.has(1)),
    OpCondition(
        "Concat", "4-D inputs joined on axis 1", lambda p: p.rank() == 4 and p.get("axis") in (1, -3), NETWORK
    ),
    OpCondition("Conv FusedConv", "one or two spatial axes", lambda p: p.rank(1) in (3, 4)),
    OpCondition("Conv", "constant weights", lambda p: p.constant(1), NETWORK),
    OpCondition("Conv FusedConv ConvTranspose", "a constant bias", lambda p: p.constant(2)),
    OpCondition("ConvTranspose", "constant weights", lambda p: p.constant(1)),
    OpCondition("ConvTranspose", "equal pads and no output_shape or output_padding", _plain_transposed),
    OpCondition("DepthToSpace", "mode DCR", lambda p: p.get("mode", "DCR") == "DCR", NETWORK),
    OpCondition("DepthToSpace", "a fixed shape in mode CRD", lambda p: p.get("mode") != "CRD" or p.static()),
    OpCondition("Flatten Reshape", "an input that is not a scalar", lambda p: p.rank()),
    OpCondition("FusedConv", "no fourth input to add", lambda p: not p.has(3)),
    OpCondition(
        "FusedConv",
        "Relu, Sigmoid, Tanh, LeakyRelu, Clip or HardSigmoid as its activation",
        lambda p: p.get("activation") in ("Relu", "Sigmoid", "Tanh", "LeakyRelu", "Clip", "HardSigmoid"),
    ),
    OpCondition("Gather", "indices that are not a scalar", lambda p: p.rank(1), until=26),
    OpCondition(
        "Gather", "a fixed shape for a scalar index", lambda p: p.rank(1) or (p.static() and p.rank() < 5)
    ),
    OpCondition("Gather", "a result of rank 5 or less", lambda p: p.rank() + p.rank(1) <= 6),
    OpCondition(
        "GatherND", "constant indices and batch_dims 0", lambda p: p.constant(1) and not p.get("batch_dims")
    ),
    OpCondition(
        "GatherND",
        "fixed sizes on the axes that it indexes",
        lambda p: p.rank(1) and isinstance(depth := p.shape(1)[-1], int) and is_static(p.shape()[:depth]),
    ),
    OpCondition("Gemm", "constant B, and a constant C of one row", lambda p: p.constant(1) and _bias(p)),
    OpCondition("Gemm", "transA 0", lambda p: not p.get("transA")),
    OpCondition("Gemm", "alpha and beta 1", lambda p: p.get("alpha", 1) == p.get("beta", 1) == 1),
    OpCondition("GridSample", "a 4-D input and linear sampling", _plain_sampling),
    OpCondition("LRN", "a 3-D or 4-D input", lambda p: p.rank() in (3, 4)),
    OpCondition(
        "MatMul",
        "2-D inputs, the second constant",
        lambda p: p.rank() == p.rank(1) == 2 and p.constant(1),
        NETWORK,
    ),
    OpCondition("MatMul", "both inputs 1-D or neither", lambda p: (p.rank() == 1) == (p.rank(1) == 1)),
    OpCondition("PRelu", "a constant slope of shape [C,1,1] or of one value", _slope),
    OpCondition(
        "Pad",
        "constant pads, none negative",
        lambda p: p.constant(1, 2, 3) and min(p.values(1), default=0) >= 0,
    ),
    OpCondition(
        "Pad",
        "mode constant and its value",
        lambda p: p.get("mode", "constant") == "constant" and p.has(2),
        NETWORK,
    ),
    OpCondition("Pad", "pads on the last two axes", lambda p: p.rank() >= 2 and _last_two_padded(p), NETWORK),
    OpCondition(
        "Pad", "mode constant or reflect", lambda p: p.get("mode", "constant") in ("constant", "reflect")
    ),
    OpCondition(
        "Pad",
        "pads on the last two axes in mode reflect",
        lambda p: p.get("mode") != "reflect" or _last_two_padded(p),
    ),
    OpCondition(
        "Pad",
        "pads shorter than their axis in mode reflect",
        lambda p: p.get("mode") != "reflect" or _reflects_within(p),
    ),
    OpCondition(POOLS, "a 4-D input", lambda p: p.rank() == 4),
    OpCondition(POOLS, "one output and no dilation", _plain_pool),
    OpCondition(POOLS, "ceil_mode 0", lambda p: not p.get("ceil_mode"), NETWORK),
    OpCondition("Pow", "inputs of one type", lambda p: p.dtype() == p.dtype(1)),
    OpCondition(f"{REDUCTIONS} Squeeze Unsqueeze", "constant axes", lambda p: p.constant(1)),
    OpCondition(
        REDUCTIONS, "axes to reduce", lambda p: p.values(1) or not p.get("noop_with_empty_axes"), NETWORK
    ),
    OpCondition("Reshape", "no 0 under allowzero", lambda p: not (p.get("allowzero") and 0 in p.values(1))),
    OpCondition(
        "Reshape",
        "a constant new shape of rank 1 to 5",
        lambda p: p.constant(1) and 0 < len(p.values(1)) <= 5,
    ),
    OpCondition("Reshape Slice", "an input of fixed shape", TypedNode.static),
    OpCondition("Resize", "a 4-D input", lambda p: p.rank() == 4, NETWORK),
    OpCondition("Resize", "an input of rank 3 to 5", lambda p: p.rank() >= 3),
    OpCondition("Resize", "mode linear, or nearest with nearest_mode floor", _plain_resize),
    OpCondition("Resize", "constant scales or sizes", lambda p: p.constant(2, 3)),
    OpCondition(
        "Resize", "a fixed height and width, or sizes", lambda p: p.has(3) or is_static(p.shape()[-2:])
    ),
    OpCondition("Resize", "only the last two axes resized", lambda p: set(_factors(p)[:-2]) <= {1}),
    OpCondition("Resize", "whole factors of 1 or more", _whole_factors, NETWORK),
    OpCondition("Resize", "whole factors, up or down", _program_factors, PROGRAM),
    OpCondition(
        "Resize",
        "asymmetric coordinates",
        lambda p: p.get("coordinate_transformation_mode") == "asymmetric",
        NETWORK,
    ),
    OpCondition("Resize", "another coordinate_transformation_mode", _program_coordinates, PROGRAM),
    OpCondition("Shape", "no start or end", lambda p: not p.get("start") and p.get("end") is None, NETWORK),
    OpCondition("Slice", "constant bounds", lambda p: p.constant(1, 2, 3, 4)),
    OpCondition("Slice", "a result that is not empty", _selects_something),
    OpCondition("Softmax", "an input of fixed shape", TypedNode.static, until=22),
    OpCondition("Softmax", "a fixed shape before opset 13", lambda p: p.static() or p.view.opset >= 13),
    OpCondition("Split", "opset 13 or later", lambda p: p.view.opset >= 13, until=26),
    OpCondition(
        "Split", "constant sizes and two outputs or more", lambda p: p.constant(1) and len(p.node.output) > 1
    ),
    OpCondition(
        "Split", "an axis of fixed size", lambda p: _splits_by_itself(p) or _split_axis_known(p), until=26
    ),
    OpCondition("Split", "no empty part", _fills_every_part),
    OpCondition("Split", "an axis of fixed size", _split_axis_known, since=27),
    OpCondition("Tile", "constant repeats", lambda p: p.constant(1), NETWORK),
    OpCondition("Tile", "repeats of 1 or more", lambda p: min(p.values(1), default=1) >= 1),
    OpCondition("Unsqueeze", "a result of rank 5 or less", lambda p: _unsqueezed_rank(p) <= 5),
    OpCondition("Where", "float32 or float16 branches", lambda p: p.dtype(1) in ("float32", "float16")),
)


def first_release(op: str, model_format: str) -> int | None:
    return next((release for release, ops in ADDED[model_format].items() if op in ops.split()), None)


def input_types(op: str, model_format: str, release: int) -> tuple[str, ...]:
    own = MORE_TYPES[model_format].get(op)
    if model_format != PROGRAM:
        return ("float32", *(own or ()))
    if own is None:
        return ("float32", *PROGRAM_TYPES[max(since for since in PROGRAM_TYPES if since <= release)])
    return ("float32", *own, *(["float16"] if release >= 20 else []))


def _defined_in(place: TypedNode) -> int:
    op, opset = place.node.op_type, place.view.opset
    return defs.get_schema(op, opset).since_version if defs.has(op, opset) else 0


def unmet(place: TypedNode, model_format: str, release: int) -> str | None:
    """The first thing that the provider needs and this node lacks."""
    op = place.node.op_type
    if place.view.opset < OLDEST_OPSET.get(op, 0):
        return f"opset {OLDEST_OPSET[op]} or later"
    if release <= NEWEST_OPSET_UNTIL and _defined_in(place) > NEWEST_OPSET:
        return f"opset {NEWEST_OPSET} or earlier"
    for condition in CONDITIONS:
        applies = condition.format in (None, model_format) and condition.since <= release <= condition.until
        if applies and op in condition.ops.split() and not condition.holds(place):
            return condition.needs
    return None

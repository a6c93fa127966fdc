"""Plausible operands and attributes for an op, by the names that the standard gives them."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper
from onnx.defs import OpSchema

from workers.contracts.sketch import Attribute, Sizes

# The likeliest first. Others cannot be fed from numpy.
DTYPES = (
    "float", "double", "int64", "int32", "float16", "bool", "uint8", "int8", "int16", "uint16", "uint32",
    "uint64", "string",
)  # fmt: skip
_NUMPY = {"float": "float32", "double": "float64"}
_MOST_WORDS = 6
# The standard calls these optional, though the op cannot be run without them.
NEEDED_ATTRIBUTES = ("hidden_size",)
_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}

_Values = Callable[[Sizes], Any]
# By a pattern for the parameter's name: its values, given the shape of the op's first input.
# With none of them does the op leave its input as it is, since the rewrite would then be to remove it.
_OPERANDS: tuple[tuple[str, _Values], ...] = (
    (r".*zero_point|axis|min|constant_value", lambda _: 0),
    (r".+_scale|max|limit|delta", lambda _: 2),
    (r"shape", lambda shape: [1, *shape]),
    (r"sizes|size", lambda shape: [*shape[:-1], *(2 * size for size in shape[-1:])]),
    (r"axes|starts", lambda _: [0]),
    (r"ends|K", lambda _: [1]),
    (r"split", lambda shape: [1, *(size - 1 for size in shape[:1])]),
    (r"steps", lambda _: [1]),
    (r"depth", lambda _: [2]),
    (r"scales|repeats", lambda shape: [*(1 for _ in shape[:-1]), *(2 for _ in shape[-1:])]),
    (r"roi", lambda _: []),
    (r"pads", lambda shape: [1] * 2 * len(shape)),
    (r"values", lambda _: [0, 1]),
    (r"indices", lambda shape: np.zeros(shape)),
    (r"rois", lambda _: [[0, 0, 1, 1]]),
    (r"batch_indices", lambda _: [0]),
    (r"scores", lambda shape: some((*shape[:1], 1, *shape[1:2]))),
    (r"grid", lambda shape: np.zeros((*shape[:1], *shape[2:], max(len(shape) - 2, 0)))),
    (r"[Ww]", lambda shape: some((*shape[1:2] * 2, *[1] * (len(shape) - 2)))),
    (r"offset", lambda shape: np.zeros((*shape[:1], 2 * max(len(shape) - 2, 0), *shape[2:]))),
    (r"Scale", lambda shape: some(shape[-1:])),
    (r"scale|bias|(input_)?(mean|var)", lambda shape: some(shape[1:2])),
)


def some(shape: Sizes) -> Any:
    """Positive, as a variance must be, and not 0 as integers."""
    return np.random.default_rng(len(shape)).uniform(1, 2, shape).round(2)


def spelled(dtype: str) -> str:
    """As the rest of a comment does."""
    return _NUMPY.get(dtype, dtype)


def element_type(dtype: str) -> int:
    return int(TensorProto.DataType.Value(dtype.upper()))


def allowed(schema: OpSchema, parameter: str) -> list[str]:
    """The element types of a type parameter such as `T`, or of a fixed type."""
    constraints = {one.type_param_str: one.allowed_type_strs for one in schema.type_constraints}
    return [one for one in DTYPES if f"tensor({one})" in constraints.get(parameter, [parameter])]


def values(schema: OpSchema, role: str, first: Sizes, stated: Sizes | None = None) -> Any:
    # `B` is a second operand, except where it is the bias of a normalization or a convolution.
    role = "bias" if role == "B" and any(one.name in ("scale", "W") for one in schema.inputs) else role
    made = np.asarray(next((f for names, f in _OPERANDS if re.fullmatch(names, role)), some)(first))
    if schema.name in _GATES and role in ("W", "R"):  # for a `hidden_size` of 1
        made = some((1, _GATES[schema.name], first[-1] if role == "W" and first else 1))
    if schema.name == "ScatterND":
        made = np.zeros((1, 1)) if role == "indices" else some((1, *first[1:]))
    if stated is not None and made.shape != stated:
        made = np.zeros(stated) if role == "indices" else np.asarray(some(stated))
    return made


def typed(numbers: Any, dtype: str) -> Any:
    made = np.asarray(numbers)
    if dtype == "string":
        return made.astype(int).astype(str).astype(object)
    return made.astype(helper.tensor_dtype_to_np_dtype(element_type(dtype)))


def attribute_values(attribute: OpSchema.Attribute, rank: int) -> Sequence[Attribute]:
    """The likeliest first. Those of a string are the words that its description quotes."""
    spatial = max(rank - 2, 1)
    if attribute.type == OpSchema.AttrType.INT:
        return (1, 0, 2, -1)
    if attribute.type == OpSchema.AttrType.FLOAT:
        return (0.5,)
    if attribute.name == "equation":
        return ("...i,...i->...",)
    if attribute.type == OpSchema.AttrType.STRING:
        words = re.findall(r"(?<=['\"`])\w+(?=['\"`])|\b[A-Z][A-Z_]{2,}\b", attribute.description)
        return list(dict.fromkeys(words))[:_MOST_WORDS]
    if attribute.type != OpSchema.AttrType.INTS:
        return ()
    by_name = {"axes": (0,), "perm": tuple(reversed(range(rank))), "pads": (1,) * 2 * spatial}
    return (by_name.get(attribute.name, (2,) * spatial),)

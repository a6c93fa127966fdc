"""Results that the standard leaves to the backend: ties, and what it calls undefined."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from runners.formats import graphs
from runners.formats.graphs import Array

# (attributes, inputs, the backend's outputs, the references' outputs) -> whether both are allowed
Allowance = Callable[[dict[str, Any], list[Array], list[Array], list[Array]], bool]


def _arg_extreme(given: dict[str, Any], inputs: list[Array], ours: list[Array], theirs: list[Array]) -> bool:
    if given.get("select_last_index"):  # Then the model asks for one of the ties.
        return False
    axis = given.get("axis", 0)
    places = (
        each[0] if given.get("keepdims", 1) else np.expand_dims(each[0], axis) for each in (ours, theirs)
    )
    first, second = (np.take_along_axis(inputs[0], place, axis) for place in places)
    return bool(np.array_equal(first, second) and (ours[0] >= 0).all())


def _top_k(given: dict[str, Any], inputs: list[Array], ours: list[Array], theirs: list[Array]) -> bool:
    axis = given.get("axis", -1)
    chosen = np.take_along_axis(inputs[0], ours[1], axis)
    distinct = np.diff(np.sort(ours[1], axis), axis=axis).all()
    pair = (
        (ours[0], theirs[0]) if given.get("sorted", 1) else (np.sort(ours[0], axis), np.sort(theirs[0], axis))
    )
    return bool(distinct and np.array_equal(chosen, ours[0]) and np.array_equal(*pair))


def _max_pool(_: dict[str, Any], inputs: list[Array], ours: list[Array], theirs: list[Array]) -> bool:
    return np.array_equal(ours[0], theirs[0]) and np.array_equal(inputs[0].reshape(-1)[ours[1]], ours[0])


def _cast(_: dict[str, Any], inputs: list[Array], ours: list[Array], theirs: list[Array]) -> bool:
    if "float" not in inputs[0].dtype.name or theirs[0].dtype.kind not in "iu":
        return False
    limits, source = np.iinfo(theirs[0].dtype), inputs[0].astype(np.float64)
    defined = (source > limits.min - 1.0) & (source < limits.max + 1.0)
    return np.array_equal(ours[0][defined], theirs[0][defined])


def _scatter_nd(given: dict[str, Any], inputs: list[Array], *_: list[Array]) -> bool:
    depth = inputs[1].shape[-1]
    places = inputs[1].reshape(-1, depth) % inputs[0].shape[:depth]
    return given.get("reduction", "none") == "none" and len(np.unique(places, axis=0)) < len(places)


def _scatter_elements(given: dict[str, Any], inputs: list[Array], *_: list[Array]) -> bool:
    axis = given.get("axis", 0)
    steps = np.diff(np.sort(inputs[1] % inputs[0].shape[axis], axis), axis=axis)
    return given.get("reduction", "none") == "none" and not steps.all()


TIE, TWICE = "equal values may be chosen in any order", "the result of writing one place twice is undefined"
OUT_OF_RANGE = "casting a value that the integer type cannot hold is undefined"
RULES: dict[str, tuple[Allowance, str]] = {
    "ArgMax": (_arg_extreme, TIE),
    "ArgMin": (_arg_extreme, TIE),
    "TopK": (_top_k, TIE),
    "MaxPool": (_max_pool, TIE),
    "Cast": (_cast, OUT_OF_RANGE),
    "CastLike": (_cast, OUT_OF_RANGE),
    "ScatterND": (_scatter_nd, TWICE),
    "ScatterElements": (_scatter_elements, TWICE),
    "Scatter": (_scatter_elements, TWICE),
}


def why_allowed(node: onnx.NodeProto, inputs: list[Any], ours: list[Any], theirs: list[Any]) -> str | None:
    """Why both results are allowed, if they are."""
    rule, reason = RULES.get(node.op_type, (None, None))
    try:
        alike = all((a.shape, a.dtype) == (b.shape, b.dtype) for a, b in zip(ours, theirs, strict=True))
        return reason if rule and alike and rule(graphs.attributes(node), inputs, ours, theirs) else None
    except (LookupError, ValueError, TypeError, AttributeError):  # Such as an index out of range.
        return None

"""Ops written from the standard's text, for those that `onnx.reference` gets wrong or runs very slowly."""

from __future__ import annotations

import itertools
import math
import re
from typing import Any, Callable, Iterator

import numpy as np

from runners.formats.graphs import Array


def _geometry(shape: tuple[int, ...], given: dict[str, Any]) -> list[tuple[int, int, int, int, int, int]]:
    """For each spatial axis: kernel, stride, dilation, the pads before and after, and the output's size."""
    rank, axes = len(shape), []
    pads, mode = given.get("pads") or [0] * 2 * rank, given.get("auto_pad", "NOTSET")
    for axis, size in enumerate(shape):
        kernel = given["kernel_shape"][axis]
        stride, dilation = ((given.get(name) or [1] * rank)[axis] for name in ("strides", "dilations"))
        span = (kernel - 1) * dilation + 1
        before, after = (0, 0) if mode == "VALID" else (pads[axis], pads[rank + axis])
        if mode.startswith("SAME"):
            out = -(-size // stride)
            total = max(0, (out - 1) * stride + span - size)
            before = total // 2 if mode == "SAME_UPPER" else total - total // 2
            after = total - before
        elif given.get("ceil_mode"):
            out = -(-(size + before + after - span) // stride) + 1
            out -= (out - 1) * stride >= size + before  # No window starts in the end padding.
        else:
            out = (size + before + after - span) // stride + 1
        axes.append((kernel, stride, dilation, before, after, out))
    return axes


def _taps(x: Array, given: dict[str, Any], fill: Any, beyond: Any) -> Iterator[Array]:
    """What each kernel position sees. Padding holds `fill`, and what overhangs the padding `beyond`."""
    axes = _geometry(x.shape[2:], given)
    x = np.pad(x, [(0, 0)] * 2 + [axis[3:5] for axis in axes], constant_values=fill)
    x = np.pad(x, [(0, 0)] * 2 + [(0, axis[0] * axis[2] + axis[1]) for axis in axes], constant_values=beyond)
    for position in itertools.product(*(range(axis[0]) for axis in axes)):
        window = [slice(k * a[2], k * a[2] + a[5] * a[1], a[1]) for k, a in zip(position, axes)]
        yield x[(slice(None), slice(None), *window)]


def average_pool(x: Array, given: dict[str, Any]) -> Any:
    total = sum(_taps(x.astype("float64"), given, 0, 0))
    return total / sum(_taps(np.ones((1, 1, *x.shape[2:])), given, given.get("count_include_pad", 0), 0))


def max_pool(x: Array, given: dict[str, Any]) -> Any:
    return np.maximum.reduce(list(_taps(x.astype("float64"), given, -np.inf, -np.inf)))


def lp_pool(x: Array, given: dict[str, Any]) -> Any:
    p = given.get("p", 2)
    return sum(_taps(np.abs(x.astype("float64")) ** p, given, 0, 0)) ** (1 / p)


def conv_transpose(x: Array, given: dict[str, Any], weights: Any, bias: Array | None = None) -> Any:
    """None where the pads are implicit, since the standard's text and ONNX's own tools differ on them."""
    if given.get("output_shape") or given.get("auto_pad", "NOTSET").startswith("SAME"):
        return None
    (batch, _, *sizes), kernel, groups = x.shape, weights.shape[2:], given.get("group", 1)
    rank = len(sizes)
    strides, dilations = (given.get(name) or [1] * rank for name in ("strides", "dilations"))
    pads, extra = given.get("pads") or [0] * 2 * rank, given.get("output_padding") or [0] * rank
    reach = [(size - 1) * stride + 1 for size, stride in zip(sizes, strides)]
    full = [r + (k - 1) * d + e for r, k, d, e in zip(reach, kernel, dilations, extra)]
    y: Any = np.zeros((batch, groups * weights.shape[1], *full))
    rows = x.astype("float64").reshape(batch, groups, -1, math.prod(sizes))
    for position in itertools.product(*map(range, kernel)):
        tap = weights[(..., *position)].reshape(groups, -1, weights.shape[1]).transpose(0, 2, 1)
        window = [slice(k * d, k * d + r, s) for k, d, r, s in zip(position, dilations, reach, strides)]
        y[(..., *window)] += (tap @ rows).reshape(batch, -1, *sizes)
    y = y[(..., *(slice(pads[axis], size - pads[rank + axis]) for axis, size in enumerate(full)))]
    return y if bias is None else y + bias.reshape(-1, *[1] * rank)


def quantize_linear(x: Array, given: dict[str, Any], scale: Array, zero: Array | None = None) -> Any:
    """To integers, saturating before the cast. None for the forms that are left to the reference."""
    zero = np.zeros((), "uint8") if zero is None and not given.get("output_dtype") else zero
    kind = re.fullmatch(r"(u?)int(\d+)", zero.dtype.name) if zero is not None else None
    if zero is None or not kind or given.get("precision"):
        return None
    axis, block, count = given.get("axis", 1), given.get("block_size"), 2 ** int(kind[2])

    def spread(values: Array) -> Any:
        if values.size == 1:
            return values.reshape(())
        if block:
            return np.take(values, np.arange(x.shape[axis]) // block, axis)
        return values.reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))

    low = 0 if kind[1] else -count // 2
    steps = np.rint((x / spread(scale)).astype("float64")) + spread(zero.astype("int64"))
    return np.clip(np.nan_to_num(steps, nan=low), low, low + count - 1).astype("int64").astype(zero.dtype)


def _flattened(function: Callable[[Array], Array]) -> Callable[[Array, dict[str, Any]], Array]:
    """Before opset 13 these ops see a matrix, split at `axis`."""

    def apply(x: Array, given: dict[str, Any]) -> Array:
        rows = x.astype("float64").reshape(math.prod(x.shape[: given.get("axis", 1)]), -1)
        return function(rows - rows.max(axis=1, keepdims=True)).reshape(x.shape)

    return apply


# By op: a function of the first input, the attributes and the other inputs, and the first opset that it
# does not apply to.
OPS: dict[str, tuple[Callable[..., Any], float]] = {
    "ConvTranspose": (conv_transpose, math.inf),
    "AveragePool": (average_pool, math.inf),
    "MaxPool": (max_pool, math.inf),
    "LpPool": (lp_pool, math.inf),
    "QuantizeLinear": (quantize_linear, math.inf),
    "Softmax": (_flattened(lambda x: np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)), 13),
    "LogSoftmax": (_flattened(lambda x: x - np.log(np.exp(x).sum(axis=1, keepdims=True))), 13),
    "Hardmax": (_flattened(lambda x: 1.0 * (np.arange(x.shape[1]) == x.argmax(axis=1)[:, None])), 13),
}

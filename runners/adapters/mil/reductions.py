"""MIL's reductions, scans and sorts."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np


def _wide(x: Any) -> Any:
    """So that our own rounding is never the larger part of a difference."""
    return x.astype(np.float64) if x.dtype.kind == "f" else x


def _over_axes(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(x: Any, axes: Any = None, keep_dims: Any = False) -> Any:
        if axes is not None and not axes.size and x.size > 1:
            raise NotImplementedError("MIL does not say what an empty list of axes means")
        return function(_wide(x), axis=None if axes is None else tuple(axes), keepdims=bool(keep_dims))

    return reduce


def _position(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(x: Any, axis: Any = -1, keep_dims: Any = False, output_dtype: str = "int32") -> Any:
        found = function(x, axis=int(axis))
        return np.expand_dims(found, int(axis)) if keep_dims else found

    return reduce


def softmax(x: Any, axis: Any = -1) -> Any:
    powers = np.exp(_wide(x) - x.max(int(axis), keepdims=True))
    return powers / powers.sum(int(axis), keepdims=True)


def cumsum(x: Any, axis: Any = 0, exclusive: Any = False, reverse: Any = False) -> Any:
    step = -1 if reverse else 1
    sums = np.cumsum(np.moveaxis(_wide(x), int(axis), 0)[::step], 0)
    if exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return np.moveaxis(sums[::step], 0, int(axis))


def argsort(x: Any, axis: Any = -1, ascending: Any = False) -> Any:
    if np.isnan(x).any():
        raise NotImplementedError("MIL does not say where NaN is sorted to")
    return np.argsort(x if ascending else -x.astype(np.float64), int(axis), kind="stable")


def topk(
    x: Any,
    k: Any = 1,
    axis: Any = -1,
    ascending: Any = False,
    sort: Any = True,
    return_indices: Any = True,
    output_indices_dtype: str = "int32",
) -> list[Any]:
    if not sort and k > 1:
        raise NotImplementedError("its results are in no defined order")
    axis, order = int(axis), argsort(x, axis, ascending)
    indices: Any = np.take(order, np.arange(k), axis)
    values = np.take_along_axis(x, indices, axis)
    rivals = np.moveaxis(np.take_along_axis(x, order, axis), axis, 0)[: int(k) + 1]
    if np.any(rivals[1:] == rivals[:-1]):
        indices = NotImplementedError("equal values are in no defined order")
    return [values, indices] if return_indices else [values]


OPS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (softmax, cumsum, argsort, topk)},
    **{f"reduce_{name}": _over_axes(getattr(np, name)) for name in ("max", "mean", "min", "prod", "sum")},
    "reduce_l1_norm": _over_axes(lambda x, **over: np.sum(np.abs(x), **over)),
    "reduce_l2_norm": _over_axes(lambda x, **over: np.sqrt(np.sum(x * x, **over))),
    "reduce_sum_square": _over_axes(lambda x, **over: np.sum(x * x, **over)),
    "reduce_log_sum_exp": _over_axes(np.logaddexp.reduce),
    "reduce_argmax": _position(np.argmax),
    "reduce_argmin": _position(np.argmin),
}

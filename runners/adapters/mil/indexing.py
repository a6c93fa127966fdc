"""MIL's slices, gathers and scatters. An index out of range raises, since MIL gives it no meaning."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

_COMBINE: dict[str, np.ufunc] = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def _slices(
    begin: Any,
    end: Any,
    stride: Any = None,
    begin_mask: Any = None,
    end_mask: Any = None,
    squeeze_mask: Any = None,
) -> tuple[Any, ...]:
    def along(axis: int) -> Any:
        start = None if begin_mask is not None and begin_mask[axis] else int(begin[axis])
        if squeeze_mask is not None and squeeze_mask[axis]:
            return start or 0
        stop = None if end_mask is not None and end_mask[axis] else int(end[axis])
        return slice(start, stop, None if stride is None else int(stride[axis]))

    return tuple(along(axis) for axis in range(len(begin)))


def slice_by_index(x: Any, **bounds: Any) -> Any:
    return x[_slices(**bounds)]


def slice_update(x: Any, update: Any, **bounds: Any) -> Any:
    result, place = x.copy(), _slices(**bounds)
    result[place] = update.reshape(x[place].shape)
    return result


def slice_by_size(x: Any, begin: Any, size: Any) -> Any:
    for axis, (start, count) in enumerate(zip(begin, size)):
        x = np.take(x, np.arange(x.shape[axis])[start:][: None if count == -1 else count], axis)
    return x


def gather(x: Any, indices: Any, axis: Any = 0, batch_dims: Any = 0, validate_indices: Any = False) -> Any:
    if batch_dims:
        raise NotImplementedError("it has batch dimensions")
    return np.take(x, indices, int(axis))


def _along(indices: Any, axis: Any, x: Any) -> tuple[Any, ...]:
    if np.any(np.delete(np.subtract(indices.shape, x.shape), axis)):
        raise NotImplementedError("its indices and its data differ in size on another axis")
    place = list(np.indices(indices.shape, sparse=True))
    place[axis] = indices
    return tuple(place)


def gather_along_axis(x: Any, indices: Any, axis: Any = 0, validate_indices: Any = False) -> Any:
    return x[_along(indices, axis, x)]


def gather_nd(x: Any, indices: Any, batch_dims: Any = 0, validate_indices: Any = False) -> Any:
    batches = np.indices(indices.shape[:-1], sparse=True)[: int(batch_dims)]
    return x[(*batches, *np.moveaxis(indices, -1, 0))]


def _scattered(data: Any, place: tuple[Any, ...], updates: Any, mode: str) -> Any:
    if updates.shape != data[place].shape:
        raise ValueError("its updates and its indices differ in shape")
    result = data.copy()
    if mode != "update":
        _COMBINE[mode].at(result, place, updates)
        return result
    result[place] = updates
    if not np.array_equal(result[place], updates, equal_nan=True):
        raise NotImplementedError("MIL does not say which of two updates to one place wins")
    return result


def scatter(
    data: Any, indices: Any, updates: Any, axis: Any = 0, mode: str = "add", validate_indices: Any = False
) -> Any:
    return _scattered(data, (*[slice(None)] * (int(axis) % data.ndim), indices), updates, mode)


def scatter_along_axis(
    data: Any, indices: Any, updates: Any, axis: Any = 0, mode: str = "add", validate_indices: Any = False
) -> Any:
    return _scattered(data, _along(indices, axis, data), updates, mode)


def scatter_nd(
    data: Any, indices: Any, updates: Any, mode: str = "add", validate_indices: Any = False
) -> Any:
    return _scattered(data, tuple(np.moveaxis(indices, -1, 0)), updates, mode)


def one_hot(indices: Any, one_hot_vector_size: Any, axis: Any, on_value: Any, off_value: Any) -> Any:
    hot = indices[..., None] == np.arange(one_hot_vector_size)
    return np.moveaxis(np.where(hot, on_value, off_value), -1, int(axis))


_SLICES = (slice_by_index, slice_update, slice_by_size)
_GATHERS = (gather, gather_along_axis, gather_nd, scatter, scatter_along_axis, scatter_nd, one_hot)

OPS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (*_SLICES, *_GATHERS)},
    "non_zero": lambda x: np.argwhere(x),
}

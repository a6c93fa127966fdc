"""MIL's ops that make, reshape, join and pad tensors."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np


def reshape(x: Any, shape: Any) -> Any:
    sizes = [int(size) for size in shape]
    if x.size:  # A zero then repeats the input's size, counting axes from the last.
        sizes = [size or x.shape[axis - len(sizes)] for axis, size in enumerate(sizes)]
    return x.reshape(sizes)


def squeeze(x: Any, axes: Any = None) -> Any:
    return np.squeeze(x, None if axes is None else tuple(axis for axis in axes if x.shape[axis] == 1))


def concat(values: list[Any], axis: Any, interleave: Any = False) -> Any:
    values = [np.atleast_1d(value) for value in values]
    joined = np.concatenate(values, int(axis))
    return np.stack(values, int(axis) % joined.ndim + 1).reshape(joined.shape) if interleave else joined


def split(x: Any, axis: Any, num_splits: Any = None, split_sizes: Any = None) -> list[Any]:
    if split_sizes is None:
        return list(np.split(x, int(num_splits), int(axis)))
    if split_sizes.sum() != x.shape[axis]:
        raise ValueError("its sizes do not add up to the axis")
    return list(np.split(x, np.cumsum(split_sizes)[:-1], int(axis)))


def pad(x: Any, pad: Any, mode: str = "constant", constant_val: Any = 0) -> Any:
    widths = [(0, 0)] * (x.ndim - len(pad) // 2) + pad.reshape(-1, 2).tolist()
    if mode == "constant":
        return np.pad(x, widths, constant_values=constant_val)
    return np.pad(x, widths, "edge") if mode == "replicate" else np.pad(x, widths, "reflect")


def crop(x: Any, crop_height: Any, crop_width: Any) -> Any:
    (top, bottom), (left, right) = crop_height, crop_width
    return x[..., top : x.shape[-2] - bottom, left : x.shape[-1] - right]


def band_part(x: Any, lower: Any = -1, upper: Any = -1) -> Any:
    below = np.subtract.outer(np.arange(x.shape[-2]), np.arange(x.shape[-1]))
    return np.where(((lower < 0) | (below <= lower)) & ((upper < 0) | (-below <= upper)), x, 0)


def pixel_shuffle(x: Any, upscale_factor: Any) -> Any:
    (batch, _, height, width), factor = x.shape, int(upscale_factor)
    blocks = x.reshape(batch, -1, factor, factor, height, width)
    return blocks.transpose(0, 1, 4, 2, 5, 3).reshape(batch, -1, height * factor, width * factor)


def pixel_unshuffle(x: Any, downscale_factor: Any) -> Any:
    factor = int(downscale_factor)
    batch, height, width = len(x), x.shape[2] // factor, x.shape[3] // factor
    blocks = x.reshape(batch, -1, height, factor, width, factor)
    return blocks.transpose(0, 1, 3, 5, 2, 4).reshape(batch, -1, height, width)


def sliding_windows(x: Any, axis: Any, size: Any, stride: Any = 1) -> Any:
    starts = np.arange(0, x.shape[axis] - size + 1, stride)
    return np.take(x, starts[:, None] + np.arange(size), int(axis))


_NAMED = (
    reshape,
    squeeze,
    concat,
    split,
    pad,
    crop,
    band_part,
    pixel_shuffle,
    pixel_unshuffle,
    sliding_windows,
)

OPS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in _NAMED},
    "identity": lambda x: x,
    "shape": lambda x: np.array(x.shape),
    "fill": lambda shape, value: np.full(shape, value),
    "fill_like": lambda ref_tensor, value: np.full(ref_tensor.shape, value),
    "range_1d": lambda start, end, step: np.arange(start.item(), end.item(), step.item()),
    "expand_dims": lambda x, axes: np.expand_dims(x, tuple(axes)),
    "transpose": lambda x, perm: np.transpose(x, perm),
    "reverse": lambda x, axes=None: np.flip(x, None if axes is None else tuple(axes)),
    "stack": lambda values, axis: np.stack(values, int(axis)),
    "tile": lambda x, reps: np.tile(x, reps),
}

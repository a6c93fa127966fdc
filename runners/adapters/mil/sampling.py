"""MIL's resizes of the last two axes, and its sampling on a grid."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np


def _repeated(x: Any, *factors: Any) -> Any:
    if any(factor % 1 for factor in factors):
        raise NotImplementedError("MIL does not say which pixel is nearest at a fractional scale")
    return x.repeat(int(factors[0]), -2).repeat(int(factors[1]), -1)


def _bilinear(x: Any, sizes: list[int], mode: str) -> Any:
    for axis, new in zip((-2, -1), sizes):
        old, steps = x.shape[axis], np.arange(new)
        points = {
            "STRICT_ALIGN_CORNERS": steps * (old - 1) / max(new - 1, 1),
            "UNALIGN_CORNERS": (steps + 0.5) * old / new - 0.5,
        }[mode].clip(0, old - 1)
        low = points.astype(int)
        share = (points - low).reshape((-1, 1) if axis == -2 else -1)
        x = np.take(x, low, axis) * (1 - share) + np.take(x, np.minimum(low + 1, old - 1), axis) * share
    return x


def upsample_bilinear(
    x: Any,
    scale_factor_height: Any,
    scale_factor_width: Any,
    align_corners: Any,
    half_pixel_centers: Any = None,
) -> Any:
    if half_pixel_centers is not None and half_pixel_centers == align_corners:
        raise NotImplementedError("it samples neither as torch's `align_corners` does nor as its default")
    sizes = [int(x.shape[-2] * float(scale_factor_height)), int(x.shape[-1] * float(scale_factor_width))]
    return _bilinear(x, sizes, "STRICT_ALIGN_CORNERS" if align_corners else "UNALIGN_CORNERS")


def resample(
    x: Any,
    coordinates: Any,
    sampling_mode: str,
    padding_mode: str,
    padding_value: Any,
    coordinates_mode: str,
    align_corners: Any,
) -> Any:
    if (sampling_mode, coordinates_mode) != ("bilinear", "normalized_minus_one_to_one"):
        raise NotImplementedError(f"it samples by `{sampling_mode}` at `{coordinates_mode}` coordinates")
    if padding_mode not in ("constant", "border") or not np.isfinite(coordinates).all():
        raise NotImplementedError("it reflects at the border, or a coordinate is not finite")
    sizes = np.array([x.shape[3], x.shape[2]])
    unit = (coordinates.astype(np.float64) + 1) / 2
    points = (unit * (sizes - 1) if align_corners else unit * sizes - 0.5).clip(-1, sizes)
    total: Any = 0
    for corner in np.ndindex(2, 2):
        pixels = np.floor(points).astype(int) + corner
        inside = pixels.clip(0, sizes - 1)
        values = x[np.arange(len(x))[:, None, None], :, inside[..., 1], inside[..., 0]]
        if padding_mode == "constant":
            values = np.where((pixels == inside).all(-1, keepdims=True), values, padding_value)
        total = total + values * (1 - np.abs(points - pixels)).prod(-1, keepdims=True)
    return np.moveaxis(total, -1, 1)


OPS: dict[str, Callable[..., Any]] = {
    "upsample_nearest_neighbor": lambda x, scale_factor_height, scale_factor_width: _repeated(
        x, scale_factor_height, scale_factor_width
    ),
    "resize_nearest_neighbor": lambda x, target_size_height, target_size_width: _repeated(
        x, target_size_height / x.shape[-2], target_size_width / x.shape[-1]
    ),
    "upsample_bilinear": upsample_bilinear,
    "resize_bilinear": lambda x, target_size_height, target_size_width, sampling_mode: _bilinear(
        x, [int(target_size_height), int(target_size_width)], sampling_mode
    ),
    "resample": resample,
}

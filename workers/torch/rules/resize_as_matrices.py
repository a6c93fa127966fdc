"""Interpolation as a constant matrix for each axis."""

import math

import torch


def _along(x, dim, rows):
    """Each of `rows` has a weight for every place on the axis."""
    matrix = torch.tensor(rows, dtype=x.dtype).transpose(0, 1)
    return x @ matrix if dim == -1 else (x.transpose(dim, -1) @ matrix).transpose(dim, -1)


def _weight(gap, cubic, a):
    gap = math.fabs(gap)
    if gap < 1:
        return ((a + 2) * gap - a - 3) * gap * gap + 1 if cubic else 1 - gap
    return (((gap - 5) * gap + 8) * gap - 4) * a if cubic and gap < 2 else 0


def _row(at, old, new, step, mode, align_corners, antialias):
    if mode == "area":
        window = range(at * old // new, -(-(at + 1) * old // new))
        return [(place in window) / len(window) for place in range(old)]
    if antialias:
        width = step if step > 1 else 1
        row = [
            _weight((place + 0.5 - (at + 0.5) * step) / width, mode == "bicubic", -0.5)
            for place in range(old)
        ]
        total = math.fsum(row)
        return [weight / total for weight in row]
    if mode.startswith("nearest"):
        taps = {int((at + 0.5 * (mode == "nearest-exact")) * step + 1e-7): 1}
    else:
        point = at * step if align_corners else (at + 0.5) * step - 0.5
        near = range(math.floor(point) - 1, math.floor(point) + 3)
        taps = {place: _weight(place - point, mode == "bicubic", -0.75) for place in near}
    row = [0.0] * old
    for place, weight in taps.items():
        row[0 if place < 0 else place if place < old else -1] += weight
    return row


def interpolate(
    input,
    size=None,
    scale_factor=None,
    mode="nearest",
    align_corners=None,
    recompute_scale_factor=None,
    antialias=False,
):
    if mode == "lanczos" or (antialias and align_corners) or not input.is_floating_point():
        return NotImplemented
    rank = input.dim() - 2
    sizes, scales = (one if isinstance(one, (list, tuple)) else [one] * rank for one in (size, scale_factor))
    for dim, new, scale in zip(range(-rank, 0), sizes, scales):
        old = int(input.shape[dim])
        new = int(old * scale if new is None else new)
        step = 1 / scale if scale and not recompute_scale_factor else old / new
        if align_corners:
            step = (old - 1) / (new - 1) if new > 1 else 0
        input = _along(
            input, dim, [_row(at, old, new, step, mode, align_corners, antialias) for at in range(new)]
        )
    return input

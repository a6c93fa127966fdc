"""The geometry of the sliding windows of convolutions and pooling."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workers.rewrites.editing import Place, require
from workers.rewrites.idioms import END, MOST_UNROLLED, cut


class Window:
    """One spatial axis, with `auto_pad` and `ceil_mode` worked out."""

    def __init__(self, at: Place, axis: int, kernel: Sequence[int]) -> None:
        count = len(kernel)
        self.length = at.shape(at.input(0))[2 + axis]
        self.kernel = kernel[axis]
        self.stride = at.get("strides", [1] * count)[axis]
        self.dilation = at.get("dilations", [1] * count)[axis]
        self.span = (self.kernel - 1) * self.dilation + 1
        self.before, self.after = at.get("pads", [0] * 2 * count)[axis::count]
        self.extra = at.get("output_padding", [0] * count)[axis]  # at the end, and no part of the padding
        mode, wanted, both = at.get("auto_pad"), at.get("output_shape"), None
        if wanted:
            require(self.length is not None)
            both = self.stride * (self.length - 1) + self.extra + self.span - wanted[axis - count]
            self.extra, both = self.extra - min(both, 0), max(both, 0)
        elif mode.startswith("SAME") and at.node.op_type == "ConvTranspose":
            both = max(self.extra + self.span - self.stride, 0)
        elif mode.startswith("SAME"):
            require(self.length is not None or self.stride == 1)
            both = max(self.span - ((self.length or 0) % self.stride or self.stride), 0)
        elif at.get("ceil_mode") and self.length is None:
            self.extra = self.stride - 1
            require(self.after + self.extra < self.span)
        elif at.get("ceil_mode"):
            room = self.length + self.before + self.after - self.span
            last = room + -room % self.stride
            self.extra = last - room if last < self.length + self.before else 0
        if both is not None:
            self.before = both // 2 if mode == "SAME_UPPER" else both - both // 2
            self.after = both - self.before


def windows(at: Place) -> list[Window]:
    weights = at.input(3 if at.node.op_type == "QLinearConv" else 1)
    kernel = at.get("kernel_shape") or at.shape(weights)[2:]
    require(None not in kernel)
    return [Window(at, axis, kernel) for axis in range(len(kernel))]


def margins(axes: Sequence[Window]) -> list[tuple[int, int]]:
    """How far the windows reach beyond each axis of the input."""
    return [(0, 0), (0, 0), *((w.before, w.after + w.extra) for w in axes)]


def taps(at: Place, padded: str, axes: Sequence[Window]) -> list[str]:
    """For each position in the kernel, what every window sees there."""
    require(math.prod(w.kernel for w in axes) <= MOST_UNROLLED)
    found = [padded]
    for axis, w in enumerate(axes, 2):
        offsets = range(0, w.span, w.dilation)
        found = [cut(at, x, axis, o, o + 1 - w.span or END, w.stride) for x in found for o in offsets]
    return found


def averaged(at: Place, axes: Sequence[Window]) -> Any:
    """How many elements AveragePool divides each window's sum by."""
    counts, with_pads = np.ones(()), at.get("count_include_pad")
    if not any(w.extra or (not with_pads and (w.before or w.after)) for w in axes):
        return counts * math.prod(w.kernel for w in axes)
    for w in axes:
        require(w.length is not None)
        counted = np.pad(np.ones(w.length), (w.before, w.after), constant_values=with_pads or 0)
        seen = np.lib.stride_tricks.sliding_window_view(np.pad(counted, (0, w.extra)), w.span)
        counts = np.multiply.outer(counts, seen[:: w.stride, :: w.dilation].sum(axis=1))
    return counts

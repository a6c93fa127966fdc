"""For Col2Im on backends without it. Not for run-time shapes, or blocks over 128 elements."""

import math
from typing import Any

import numpy as np

from workers.rewrites.editing import Place, at_places, require
from workers.rewrites.idioms import MOST_UNROLLED, pad, static

FAMILY = "decomposition"
OPS = "Col2Im"


@at_places
def col2im_as_gather(at: Place) -> Any:
    """Replace the Col2Im with a Gather and a sum."""
    image, block = at.get("image_shape"), at.get("block_shape")
    count, area, blocks = len(image), math.prod(block), static(at, at.input(0), 2)
    require(area <= MOST_UNROLLED)
    strides, dilations = at.get("strides", [1] * count), at.get("dilations", [1] * count)
    pads = np.reshape(at.get("pads", [0] * 2 * count), (2, count))
    padded = pads.sum(axis=0) + image
    steps = (padded - np.multiply(dilations, np.subtract(block, 1)) - 1) // strides + 1
    # Where no block covers a pixel at this offset, it reads a zero that is appended to the columns.
    sources = np.full((area, *padded), area * blocks)
    for index, offset in enumerate(np.ndindex(*block)):
        covered = (
            o * d + s * np.arange(n) for o, d, s, n in zip(offset, dilations, strides, steps, strict=True)
        )
        sources[index][np.ix_(*covered)] = index * blocks + np.arange(blocks).reshape(steps)
    inside = sources[tuple(map(slice, [0, *pads[0]], [area, *(pads[0] + image)]))]
    columns = pad(
        at, at.Reshape(at.input(0), [0, -1, area * blocks]), [(0, 0), (0, 0), (0, 1)], 0, concat=True
    )
    return at.ReduceSum(at.Gather(columns, inside, axis=2), axes=[2], keepdims=0)

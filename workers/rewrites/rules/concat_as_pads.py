"""For a Concat that a backend gets wrong. Not along a dynamic axis, nor with an empty input."""

import itertools

from workers.rewrites.editing import Place, at_places, require
from workers.rewrites.idioms import pad, rank, static, total

FAMILY = "decomposition"
OPS = "Concat"


@at_places
def concat_as_pads(at: Place) -> str:
    """Replace the Concat with a sum of padded inputs."""
    dimensions = rank(at, at.input(0))
    axis = at.get("axis") % dimensions
    parts = at.node.input
    require(all(static(at, x, axis) for x in parts))
    edges = list(itertools.accumulate((static(at, x, axis) for x in parts), initial=0))
    widths = (
        [(start, edges[-1] - end) if a == axis else (0, 0) for a in range(dimensions)]
        for start, end in itertools.pairwise(edges)
    )
    return total(at, (pad(at, x, around, 0) for x, around in zip(parts, widths, strict=True)))

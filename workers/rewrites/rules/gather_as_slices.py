"""For Gather on an axis or type that a backend lacks. Only for up to 128 constant indices."""

from typing import Any

from workers.rewrites.editing import Place, at_places, require
from workers.rewrites.idioms import END, MOST_UNROLLED, cut, join, rank, reshape, sizes

FAMILY = "decomposition"
OPS = "Gather"


@at_places
def gather_as_slices(at: Place) -> Any:
    """Replace the Gather with Slices."""
    x, indices = at.input(0), at.value(at.input(1))
    require(0 < indices.size <= MOST_UNROLLED)
    axis, dims = at.get("axis") % rank(at, x), sizes(at, x)
    y = join(at, [cut(at, x, axis, i, i + 1 or END) for i in indices.ravel().tolist()], axis)
    return y if indices.ndim == 1 else reshape(at, y, [*dims[:axis], *indices.shape, *dims[axis + 1 :]])

"""For a reduction on a type that only elementwise ops have, or over an empty or no axis.

Not over long or dynamic axes, since it takes a node for each position.
"""

from typing import Any

import numpy as np

from workers.rewrites.editing import Place, at_places, require
from workers.rewrites.idioms import MOST_UNROLLED, cut, full, lowest, reduced_axes, sizes, static, total

FAMILY = "decomposition"
OPS = "ReduceSum ReduceProd ReduceMax ReduceMin"


@at_places
def reduction_as_slices(at: Place) -> Any:
    """Compute the {op} elementwise over slices."""
    x, axes = at.input(0), reduced_axes(at)
    dtype, op = at.dtype(x), at.node.op_type.removeprefix("Reduce")
    if any(static(at, x, axis) == 0 for axis in axes):
        least = False if dtype == np.bool_ else lowest(dtype)
        greatest = True if dtype == np.bool_ else np.iinfo(dtype).max if dtype.kind in "iu" else np.inf
        neutral = {"Sum": 0, "Prod": 1, "Max": least, "Min": greatest}[op]
        x = full(at, [1 if axis in axes else dim for axis, dim in enumerate(sizes(at, x))], neutral, dtype)
    binary = {"Max": "Or", "Min": "And"} if dtype == np.bool_ else {"Sum": "Add", "Prod": "Mul"}
    for axis in axes:
        require(static(at, x, axis) <= MOST_UNROLLED)
        x = total(at, (cut(at, x, axis, i, i + 1) for i in range(static(at, x, axis))), binary.get(op, op))
    return at.Squeeze(x, axes=axes) if axes and not at.get("keepdims") else x

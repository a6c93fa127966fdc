"""For a reduction whose axes arrive at run time, on backends that need them constant. Any axes still work.

Every axis is reduced, and the result is kept where the axis is named. Needs static sizes.
"""

import math
from typing import Any

from workers.rewrites.editing import Place, at_places, require
from workers.rewrites.idioms import gather_into, named_axes, rank, reshape, static, without_named

FAMILY = "decomposition"
OPS = (
    "ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum "
    "ReduceLogSumExp"
)


@at_places
def runtime_axes(at: Place) -> Any:
    """Compute the {op} for every axis, and choose among the results at run time."""
    op, x, axes = at.node.op_type, at.input(0), at.input(1)
    require(axes and axes not in at.constants and at.is_static(x))
    count, dimensions = static(at, axes, 0), rank(at, x)
    require(count and at.elements(x))
    if op in ("ReduceSumSquare", "ReduceLogSum"):  # the others may be applied one axis at a time
        x, op = (at.Mul(x, x) if op == "ReduceSumSquare" else x), "ReduceSum"
    named, dims = named_axes(at, axes, dimensions), []
    for axis, flag in enumerate(named):
        x = at.Where(at.Greater(flag, 0), at.op(op, x, axes=[axis]), x)
        dims.append(at.Sub(static(at, x, axis), at.Mul(flag, static(at, x, axis) - 1)))
    x = at.Log(x) if at.node.op_type == "ReduceLogSum" else x
    strides: list[Any] = [math.prod(at.shape(x)[axis + 1 :]) for axis in range(dimensions)]
    if not at.get("keepdims"):
        dims, strides = (without_named(at, each, named, dimensions - count) for each in (dims, strides))
    return gather_into(at, reshape(at, x, [-1]), dims, strides)

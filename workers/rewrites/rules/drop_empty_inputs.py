"""For backends that trip over an empty part of a Concat, or over an empty list of axes given at run time."""

from typing import Any

from workers.rewrites.editing import Place, at_places, require
from workers.rewrites.idioms import again, join, rank, static

FAMILY = "decomposition"
OPS = (
    "Concat ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin ReduceL1 ReduceL2 ReduceSumSquare "
    "ReduceLogSum ReduceLogSumExp"
)


@at_places
def drop_empty_inputs(at: Place) -> Any:
    """Leave the empty inputs out of the {op}."""
    if at.node.op_type != "Concat":
        require(at.input(1) and at.input(1) not in at.constants and not static(at, at.input(1), 0))
        return again(at, without=["axes"])
    axis = at.get("axis") % rank(at, at.input(0))
    parts = [x for x in at.node.input if at.shape(x)[axis] != 0]
    require(0 < len(parts) < len(at.node.input))
    return join(at, parts, axis)

"""For a Resize on backends whose Gather is limited too. Only for floating point along static axes."""

import numpy as np

from workers.rewrites.editing import Place, at_places, require
from workers.rewrites.idioms import is_float, static, times_matrix
from workers.rewrites.interpolation import mixtures

FAMILY = "decomposition"
OPS = "Resize Upsample"
COST = "a NaN or infinity spreads along the resized axes"
SPREADS_NAN = True


@at_places
def resize_as_matmuls(at: Place) -> str:
    """Replace the {op} with a MatMul by an interpolation matrix for each axis."""
    x = at.input(0)
    require(is_float(at, x))
    for axis, indices, weights in mixtures(at):
        matrix = np.zeros((static(at, x, axis), len(indices)))
        np.add.at(matrix, (indices, np.arange(len(indices))[:, None]), weights)
        x = times_matrix(at, x, axis, matrix)
    return x

"""For backends with neither a working Split nor Slice. Only along the channels of a floating-point image."""

import numpy as np

from workers.rewrites.editing import Place, at_places, require
from workers.rewrites.idioms import is_float, rank, split_sizes

FAMILY = "decomposition"
OPS = "Split"
COST = "a NaN or infinity in one channel spreads to the others"
SPREADS_NAN = True


@at_places
def split_as_convs(at: Place) -> list[str]:
    """Replace the Split with one-hot 1x1 Convs."""
    x, lengths = at.input(0), split_sizes(at)
    spatial = rank(at, x) - 2
    require(spatial > 0 and at.get("axis", 0) % rank(at, x) == 1 and is_float(at, x) and all(lengths))
    selectors = np.eye(sum(lengths)).reshape(sum(lengths), sum(lengths), *[1] * spatial)
    parts = np.split(selectors, np.cumsum(lengths)[:-1])
    return [at.Conv(x, weights, kernel_shape=[1] * spatial) for weights in parts]

"""Keep a tensor of rank above 5 flat, and merge the axes that each later step leaves alone."""

import math

_MOST_AXES = 5


def _sizes(given):
    return list(given[0]) if len(given) == 1 and isinstance(given[0], (list, tuple)) else list(given)


def _shaped(flat, shape):
    return flat.reshape(shape) if len(shape) <= _MOST_AXES else _Flat(flat, shape)


class _Flat:
    """Stands for a tensor of this shape, until a step brings it back to rank 5 or less."""

    def __init__(self, flat, shape):
        known = math.prod(size for size in shape if size != -1)
        self.flat, self.shape = flat, [flat.numel() // known if size == -1 else size for size in shape]

    def _merged(self, *cuts):
        edges = [0, *cuts, len(self.shape)]
        return self.flat.reshape([math.prod(self.shape[a:b]) for a, b in zip(edges, edges[1:])])

    def _reduced(self, name, dim, keepdim):
        result = self
        for axis in sorted((axis % len(self.shape) for axis in _sizes([dim])), reverse=True):
            shape = result.shape[:axis] + [1] * keepdim + result.shape[axis + 1 :]
            result = _Flat(getattr(result._merged(axis, axis + 1), name)(1), shape)
        return _shaped(result.flat, result.shape)

    def amax(self, dim, keepdim=False):
        return self._reduced("amax", dim, keepdim)

    def amin(self, dim, keepdim=False):
        return self._reduced("amin", dim, keepdim)

    def mean(self, dim, keepdim=False):
        return self._reduced("mean", dim, keepdim)

    def sum(self, dim, keepdim=False):
        return self._reduced("sum", dim, keepdim)

    def permute(self, *dims):
        result, order = self, list(range(len(self.shape)))
        for place, axis in enumerate(_sizes(dims)):
            at = order.index(axis % len(order))
            if at != place:  # Swap that axis with the block of those before it.
                flat = result._merged(place, at, at + 1).transpose(1, 2)
                order.insert(place, order.pop(at))
                result = _Flat(flat, [self.shape[one] for one in order])
        return result

    def transpose(self, dim0, dim1):
        order = list(range(len(self.shape)))
        order[dim0], order[dim1] = order[dim1], order[dim0]
        return self.permute(order)

    def contiguous(self):
        return self

    def reshape(self, *shape):
        return _shaped(self.flat, _sizes(shape))

    view = reshape


def reshape(input, *shape):
    return _Flat(input, _sizes(shape)) if len(_sizes(shape)) > _MOST_AXES else NotImplemented


def view(input, *shape):
    return _Flat(input, _sizes(shape)) if len(_sizes(shape)) > _MOST_AXES else NotImplemented

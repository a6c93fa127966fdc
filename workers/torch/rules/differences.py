"""Differences of neighbours, as two slices."""

import torch


def _neighbours(x, dim):
    return x.narrow(dim, 0, x.shape[dim] - 1), x.narrow(dim, 1, x.shape[dim] - 1)


def diff(input, n=1, dim=-1, prepend=None, append=None):
    if n > input.shape[dim] - 1 or input.dtype == torch.bool:
        return NotImplemented
    if n and (prepend is not None or append is not None):
        input = torch.cat([part for part in (prepend, input, append) if part is not None], dim)
    for _ in range(n):
        earlier, later = _neighbours(input, dim)
        input = later - earlier
    return input


def trapezoid(y, x=None, *, dx=1.0, dim=-1):
    if not y.shape[dim]:
        return NotImplemented
    if x is not None:
        shape = [-1 if axis == dim % y.dim() else 1 for axis in range(y.dim())]
        x = x.reshape(shape if x.dim() == 1 else [1] * (y.dim() - x.dim()) + list(x.shape))
        starts, ends = _neighbours(x, dim)
        dx = ends - starts
    earlier, later = _neighbours(y, dim)
    return ((earlier + later) * dx).sum(dim) / 2


trapz = trapezoid

"""Minima, and maxima over several axes, from `max` and `argmax` along one."""

import torch


def amax(input, dim=(), keepdim=False):
    axes = [dim] if isinstance(dim, int) else dim or range(input.dim())
    for axis in sorted((axis % input.dim() for axis in axes if input.dim()), reverse=True):
        input = input.max(axis, keepdim)[0]
    return input


def amin(input, dim=(), keepdim=False):
    return -amax(-input, dim, keepdim)


def aminmax(input, *, dim=None, keepdim=False):
    dim = () if dim is None else dim
    return torch.return_types.aminmax((amin(input, dim, keepdim), amax(input, dim, keepdim)))


def min(input, dim=None, keepdim=False):
    if not isinstance(dim, int):
        return NotImplemented
    values, indices = (-input).max(dim, keepdim)
    return torch.return_types.min((-values, indices))


def argmin(input, dim=None, keepdim=False):
    if dim is None:
        return (-input).reshape(-1).argmax(0).reshape([1] * input.dim() if keepdim else [])
    return (-input).argmax(dim, keepdim)

"""Indexed updates, by comparing each place with every index. It takes memory for places times indices."""

import functools
import math

import torch
import torch.nn.functional as F


def _hits(input, dim, index):
    return torch.arange(input.shape[dim]).unsqueeze(1) == index.reshape(-1)


def _where_hit(input, dim, hits, changed):
    shape = [-1 if axis == dim % input.dim() else 1 for axis in range(input.dim())]
    return torch.where(hits.float().sum(1).reshape(shape) > 0, changed, input)


def _summed(hits, dim, source):
    moved = source.transpose(dim, -1).unsqueeze(-2)
    return torch.where(hits, moved, torch.zeros_like(moved)).sum(-1).transpose(dim, -1)


def index_add(input, dim, index, source, *, alpha=1):
    return input + _summed(_hits(input, dim, index), dim, source) * alpha if input.dim() else NotImplemented


def index_fill(input, dim, index, value):
    if not input.dim():
        return NotImplemented
    index = torch.where(index < 0, index + input.shape[dim], index)
    return _where_hit(input, dim, _hits(input, dim, index), torch.zeros_like(input) + value)


def index_copy(input, dim, index, source):
    if not (input.dim() and source.dim()):
        return NotImplemented
    hits = _hits(input, dim, index)
    return _where_hit(input, dim, hits, source.index_select(dim, hits.float().argmax(1)))


def index_reduce(input, dim, index, source, reduce, *, include_self=True):
    if not (input.dim() and index.numel()):
        return NotImplemented
    hits = _hits(input, dim, index)
    if include_self:
        index = torch.cat([index.reshape(-1).long(), torch.arange(input.shape[dim])])
        return index_reduce(input, dim, index, torch.cat([source, input], dim), reduce, include_self=False)
    moved = source.transpose(dim, -1).unsqueeze(-2) * (-1 if reduce == "amin" else 1)
    met = torch.where(hits, moved, torch.zeros_like(moved) + {"mean": 0, "prod": 1}.get(reduce, -math.inf))
    if reduce == "mean":
        joined = met.sum(-1) / hits.to(met.dtype).sum(1)
    elif reduce == "prod":
        joined = functools.reduce(torch.mul, met.unbind(-1))
    else:
        joined = met.max(-1)[0] * (-1 if reduce == "amin" else 1)
    return _where_hit(input, dim, hits, joined.transpose(dim, -1))


def put(input, index, source, accumulate=False):
    if not index.numel():
        return NotImplemented
    flat, update = input.reshape(-1), index_add if accumulate else index_copy
    index = torch.where(index < 0, index + flat.shape[0], index)
    return update(flat, 0, index, source.reshape(-1)).reshape(input.shape)


def scatter_add(input, dim, index, src):
    if not (input.dim() and index.numel()):
        return NotImplemented
    src = src[tuple(slice(int(size)) for size in index.shape)].transpose(dim, -1).unsqueeze(-2)
    hits = torch.arange(input.shape[dim]).unsqueeze(1) == index.transpose(dim, -1).unsqueeze(-2)
    sums = torch.where(hits, src, torch.zeros_like(src)).sum(-1).transpose(dim, -1)
    lacking = [int(input.shape[axis] - sums.shape[axis]) for axis in reversed(range(input.dim()))]
    return input + F.pad(sums, [end for size in lacking for end in (0, size)])

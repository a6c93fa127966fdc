"""Strided views, as a gather of the places that they see."""

import itertools

import torch


def _gathered(x, dim, places):
    shape = [*x.shape[:dim], *places.shape, *x.shape[dim + 1 :]]
    return x.index_select(dim, places.reshape(-1)).reshape(shape)


def unfold(input, dimension, size=None, step=None, **of_images):
    if not input.dim() or of_images:
        return NotImplemented
    dim = dimension % input.dim()
    places = torch.arange(0, input.shape[dim] - size + 1, step).unsqueeze(1) + torch.arange(size)
    order = [axis for axis in range(input.dim() + 1) if axis != dim + 1]
    return _gathered(input, dim, places).permute([*order, dim + 1])


def as_strided(input, size, stride, storage_offset=None):
    if not input.is_contiguous() or input.storage_offset():
        return NotImplemented
    places = torch.tensor(storage_offset or 0)
    for count, step in zip(size, stride):
        places = places.unsqueeze(-1) + torch.arange(count) * step
    return _gathered(input.reshape(-1), 0, places)


def take(input, index):
    flat = input.reshape(-1)
    return _gathered(flat, 0, torch.where(index < 0, index + flat.shape[0], index))


def take_along_dim(input, indices, dim=None):
    if dim is None:
        return take(input, indices.reshape(-1))
    sizes = [int(a if b == 1 else b) for a, b in zip(input.shape, indices.shape)]
    sizes[dim] = -1
    indices = torch.where(indices < 0, indices + input.shape[dim], indices)
    return input.expand(sizes).gather(dim, indices.expand(sizes))


def combinations(input, r=2, with_replacement=False):
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    places = list(choose(range(len(input)), r))
    return _gathered(input, 0, torch.tensor(places)) if places and r else NotImplemented


unfold_copy = unfold
as_strided_copy = as_strided

"""Ways to join tensors, as `cat` and `stack`."""

import itertools

import torch
import torch.nn.functional as F


def vstack(tensors):
    return torch.cat([x if x.dim() > 1 else x.reshape(1, -1) for x in tensors], 0)


def column_stack(tensors):
    return torch.cat([x if x.dim() > 1 else x.reshape(-1, 1) for x in tensors], 1)


def dstack(tensors):
    planes = [x if x.dim() > 1 else x.reshape(1, -1) for x in tensors]
    return torch.cat([x if x.dim() > 2 else x.unsqueeze(2) for x in planes], 2)


def block_diag(*tensors):
    blocks = [x if x.dim() > 1 else x.reshape(1, -1) for x in tensors]
    edges = [0, *itertools.accumulate(int(x.shape[1]) for x in blocks)]
    return torch.cat([F.pad(x, (edges[at], edges[-1] - edges[at + 1])) for at, x in enumerate(blocks)], 0)


def meshgrid(*tensors, indexing=None):
    tensors = tensors[0] if isinstance(tensors[0], (list, tuple)) else tensors
    axes = list(range(len(tensors)))
    axes[:2] = axes[:2][::-1] if indexing == "xy" else axes[:2]
    sizes = [tensors[axis].reshape(-1).shape[0] for axis in axes]
    shapes = [[-1 if other == axis else 1 for other in range(len(axes))] for axis in axes]
    return tuple(x.reshape(shape).expand(sizes) for x, shape in zip(tensors, shapes))


def cartesian_prod(*tensors):
    return torch.stack([x.reshape(-1) for x in meshgrid(*tensors)], 1) if len(tensors) > 1 else tensors[0]


row_stack = vstack

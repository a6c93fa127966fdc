"""Diagonals, read by a gather and written through a mask."""

import math

import torch
import torch.nn.functional as F


def _last(x, dim1, dim2):
    dim1, dim2 = dim1 % x.dim(), dim2 % x.dim()
    return [*(axis for axis in range(x.dim()) if axis not in (dim1, dim2)), dim1, dim2]


def diagonal(input, offset=0, dim1=0, dim2=1):
    x = input.permute(_last(input, dim1, dim2))
    rows, columns = int(x.shape[-2]), int(x.shape[-1])
    places = [row * columns + row + offset for row in range(rows) if 0 <= row + offset < columns]
    return x.flatten(-2).index_select(x.dim() - 2, torch.tensor(places, dtype=torch.int64))


def linalg_diagonal(A, *, offset=0, dim1=-2, dim2=-1):
    return diagonal(A, offset, dim1, dim2)


def diagonal_scatter(input, src, offset=0, dim1=0, dim2=1):
    order = _last(input, dim1, dim2)
    x = input.permute(order)
    on = torch.arange(x.shape[-1]) - torch.arange(x.shape[-2]).unsqueeze(1) == offset
    if offset >= 0:
        values = F.pad(src, (0, int(x.shape[-2] - src.shape[-1]))).unsqueeze(-1)
    else:
        values = F.pad(src, (0, int(x.shape[-1] - src.shape[-1]))).unsqueeze(-2)
    return torch.where(on, values, x).permute([order.index(axis) for axis in range(x.dim())])


def diag_embed(input, offset=0, dim1=-2, dim2=-1):
    size = int(input.shape[-1] + math.fabs(offset))
    x = diagonal_scatter(input.new_zeros([*input.shape[:-1], size, size]), input, offset, -2, -1)
    return x.permute([_last(x, dim1, dim2).index(axis) for axis in range(x.dim())])


def diag(input, diagonal=0):
    return diag_embed(input, diagonal) if input.dim() == 1 else linalg_diagonal(input, offset=diagonal)


def trace(input):
    return diagonal(input).sum()


def diagflat(input, offset=0):
    return diag_embed(input.reshape(-1), offset)


diagonal_copy = diagonal

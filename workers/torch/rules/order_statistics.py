"""The k-th, the middle and the commonest value, from a sort."""

import math

import torch


def msort(input):
    return input.sort(0)[0]


def kthvalue(input, k, dim=-1, keepdim=False):
    if not input.dim():
        return NotImplemented
    found = [part.narrow(dim, k - 1, 1) for part in input.sort(dim)]
    return torch.return_types.kthvalue([part if keepdim else part.squeeze(dim) for part in found])


def _at(parts, dim, place, keepdim):
    found = [part.gather(dim, place) for part in parts]
    return [part if keepdim else part.squeeze(dim) for part in found]


def nanmedian(input, dim=None, keepdim=False):
    if dim is None:
        return nanmedian(input.reshape(-1), 0)[0]
    if not input.dim():
        return NotImplemented
    order = torch.where(input.isnan(), torch.zeros_like(input) + math.inf, input).sort(dim)[1]
    middle = (((1 - input.isnan().float()).sum(dim, keepdim=True) - 1) / 2).floor().relu().long()
    return torch.return_types.nanmedian(_at((input.gather(dim, order), order), dim, middle, keepdim))


def mode(input, dim=-1, keepdim=False):
    if not input.dim():
        return NotImplemented
    values, order = input.sort(dim)
    last = values.transpose(dim, -1)
    counts = (last.unsqueeze(-1) == last.unsqueeze(-2)).float().sum(-1).transpose(dim, -1)
    most, first = counts.max(dim, keepdim=True)
    return torch.return_types.mode(_at((values, order), dim, first + most.long() - 1, keepdim))


def quantile(input, q, dim=None, keepdim=False, *, interpolation="linear"):
    if torch.is_tensor(q) or interpolation != "linear" or not input.dim():
        return NotImplemented
    if dim is None:
        return quantile(input.reshape(-1), q, 0).reshape([1] * input.dim() if keepdim else [])
    point, values = q * (int(input.shape[dim]) - 1), input.sort(dim)[0]
    below, above = values.narrow(dim, math.floor(point), 1), values.narrow(dim, math.ceil(point), 1)
    between = below + (above - below) * (point % 1)
    return between if keepdim else between.squeeze(dim)

"""Sorts, and places in sorted data, by counting comparisons. The cost is the square of the axis's length."""

import torch


def _order(x, dim, descending):
    x = x.transpose(dim, -1)
    steps = torch.arange(x.shape[-1]).float()
    ours, theirs = x.unsqueeze(-1), x.unsqueeze(-2)
    earlier = (ours == theirs).float() * (steps < steps.unsqueeze(-1)).float()
    ranks = ((theirs > ours if descending else theirs < ours).float() + earlier).sum(-1)
    return ((ranks.unsqueeze(-2) == steps.unsqueeze(-1)).float() * steps).sum(-1).long().transpose(dim, -1)


def argsort(input, dim=-1, descending=False, *, stable=False):
    return _order(input, dim, descending) if input.dim() else NotImplemented


def sort(input, dim=-1, descending=False, *, stable=False):
    if not input.dim():
        return NotImplemented
    order = _order(input, dim, descending)
    return torch.return_types.sort((input.gather(dim, order), order))


def searchsorted(sorted_sequence, input, *, out_int32=False, right=False, side=None, sorter=None):
    input = input if torch.is_tensor(input) else torch.tensor(input)
    bounds = sorted_sequence.unsqueeze(-2) if sorted_sequence.dim() > 1 else sorted_sequence
    passed = bounds <= input.unsqueeze(-1) if right or side == "right" else bounds < input.unsqueeze(-1)
    return passed.float().sum(-1).to(torch.int32 if out_int32 else torch.int64)


def bucketize(input, boundaries, *, out_int32=False, right=False):
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)

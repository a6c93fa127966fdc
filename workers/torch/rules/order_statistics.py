"""The k-th value, from a sort."""

import torch


def msort(input):
    return input.sort(0)[0]


def kthvalue(input, k, dim=-1, keepdim=False):
    if not input.dim():
        return NotImplemented
    found = [part.narrow(dim, k - 1, 1) for part in input.sort(dim)]
    return torch.return_types.kthvalue([part if keepdim else part.squeeze(dim) for part in found])

"""Masked reads and writes, as gathers and `where`."""

import torch


def masked_scatter(input, mask, source):
    counts = (torch.zeros_like(input) + mask.to(input.dtype)).float()
    places = (counts.reshape(-1).cumsum(0) - 1).clamp(min=0).long()
    return torch.where(counts > 0, source.reshape(-1).index_select(0, places).reshape(counts.shape), input)


def masked_select(input, mask):
    counts = (torch.zeros_like(input) + mask.to(input.dtype)).float()
    return input.expand(counts.shape).reshape(-1).index_select(0, counts.reshape(-1).nonzero().reshape(-1))


def index_put(input, indices, values, accumulate=False):
    mask = indices[0]
    if len(indices) > 1 or mask.dtype != torch.bool or values.dim() > input.dim() - mask.dim():
        return NotImplemented
    mask = mask.reshape([*mask.shape] + [1] * (input.dim() - mask.dim()))
    return torch.where(mask, input + values if accumulate else values, input)

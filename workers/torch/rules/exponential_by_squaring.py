"""A matrix's exponential: halve it until it is small, sum the series, and square it as often."""

import math

import torch

_MOST_HALVINGS = 16


def linalg_matrix_exp(input):
    norm = input.abs().sum(-1, keepdim=True).max(-2, keepdim=True)[0]
    halvings = ((norm + 1).log() / math.log(2)).floor()
    steps, small = torch.arange(input.shape[-1]), input * torch.pow(2.0, -halvings)
    total = identity = (steps == steps.unsqueeze(1)).to(input.dtype) + torch.zeros_like(input)
    for term in range(10, 0, -1):
        total = identity + small @ total / term
    for done in range(_MOST_HALVINGS):
        total = torch.where(halvings > done, total @ total, total)
    return torch.where(halvings > _MOST_HALVINGS, total * math.nan, total)


matrix_exp = linalg_matrix_exp

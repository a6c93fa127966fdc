"""Distances as norms of differences."""

import itertools
import math

import torch


def _norm(gap, p):
    if p == 0:
        return (gap != 0).to(gap.dtype).sum(-1)
    if math.isinf(p):
        return gap.abs().max(-1)[0] if p > 0 else -(-gap.abs()).max(-1)[0]
    return (gap.abs() ** p).sum(-1) ** (1 / p)


def dist(input, other, p=2):
    return _norm((input - other).reshape(-1), p)


def cdist(x1, x2, p=2.0, compute_mode=None):
    return _norm(x1.unsqueeze(-2) - x2.unsqueeze(-3), p)


def pdist(input, p=2):
    pairs = list(itertools.combinations(range(len(input)), 2))
    first, second = (torch.tensor([pair[side] for pair in pairs], dtype=torch.int64) for side in (0, 1))
    return _norm(input.index_select(0, first) - input.index_select(0, second), p)


def pairwise_distance(x1, x2, p=2.0, eps=1e-6, keepdim=False):
    distance = _norm(x1 - x2 + eps, p)
    return distance.unsqueeze(-1) if keepdim else distance

"""Variances and covariances from means."""

import torch


def var_mean(input, dim=None, unbiased=True, keepdim=False, *, correction=None):
    dim, unbiased = (None, dim) if isinstance(dim, bool) else (dim, unbiased)
    dim = list(range(input.dim())) if dim in (None, (), []) else dim
    squares = ((input - input.mean(dim, keepdim=True)) ** 2).sum(dim, keepdim)
    count = torch.ones_like(input).sum(dim, keepdim) - float(unbiased if correction is None else correction)
    return squares / count.clamp(min=0), input.mean(dim, keepdim)


def std_mean(input, *args, **kwargs):
    variance, mean = var_mean(input, *args, **kwargs)
    return variance.sqrt(), mean


def var(input, *args, **kwargs):
    return var_mean(input, *args, **kwargs)[0]


def std(input, *args, **kwargs):
    return var_mean(input, *args, **kwargs)[0].sqrt()


def cov(input, *, correction=1, fweights=None, aweights=None):
    if not input.dim():
        return NotImplemented
    rows = input if input.dim() == 2 else input.unsqueeze(0)
    often, trusted = (
        torch.ones_like(rows[0]) if one is None else one.to(rows.dtype) for one in (fweights, aweights)
    )
    weights = often * trusted
    rows = rows - (rows * weights).sum(1, keepdim=True) / weights.sum()
    count = weights.sum() - (weights * trusted).sum() / weights.sum() * correction
    return ((rows * weights) @ rows.transpose(0, 1) / count.clamp(min=0)).squeeze()

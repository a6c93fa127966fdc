"""Tests for infinity and NaN, as comparisons."""

import math

import torch


def isposinf(input):
    return input == math.inf


def isneginf(input):
    return input == -math.inf


def isinf(input):
    return input.abs() == math.inf


def isfinite(input):
    return input.abs() < math.inf


def isreal(input):
    return NotImplemented if input.is_complex() else torch.ones_like(input) > 0


def isclose(input, other, rtol=1e-5, atol=1e-8, equal_nan=False):
    near = torch.logical_and((input - other).abs() <= other.abs() * rtol + atol, other.abs() < math.inf)
    near = torch.logical_or(near, input == other)
    return torch.logical_or(near, torch.logical_and(input.isnan(), other.isnan())) if equal_nan else near


def fmax(input, other):
    return torch.where(torch.logical_or(input > other, other.isnan()), input, other)


def fmin(input, other):
    return torch.where(torch.logical_or(input < other, other.isnan()), input, other)


def nansum(input, dim=None, keepdim=False):
    return torch.where(input.isnan(), torch.zeros_like(input), input).sum(dim, keepdim)


def nanmean(input, dim=None, keepdim=False):
    return nansum(input, dim, keepdim) / (1 - input.isnan().to(input.dtype)).sum(dim, keepdim)

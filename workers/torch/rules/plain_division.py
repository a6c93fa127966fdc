"""Divide rather than invert: Core ML's `inverse` takes no integer, and adds 1e-4 to what it inverts."""

import torch


def reciprocal(input):
    input = input if input.is_floating_point() else input.float()
    return torch.ones_like(input) / input


def rdiv(input, other):
    return torch.ones_like(input) * other / input if input.is_floating_point() else NotImplemented

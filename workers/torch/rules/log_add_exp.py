"""Take the larger operand out, so that the exponential cannot overflow."""

import torch


def logaddexp(input, other):
    return torch.maximum(input, other) + torch.log(1 + torch.exp(-(input - other).abs()))

"""The angle from `atan`, quadrant by quadrant, and 0 at the origin, where a plain quotient is NaN."""

import math

import torch


def atan2(input, other):
    upright = other == 0
    angle = torch.atan(input / torch.where(upright, torch.ones_like(other), other))
    behind = torch.where(input < 0, angle - math.pi, angle + math.pi)
    return torch.where(upright, torch.sign(input) * (math.pi / 2), torch.where(other < 0, behind, angle))

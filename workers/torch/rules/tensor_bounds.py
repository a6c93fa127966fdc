"""Bounds that are tensors, as a minimum that broadcasts both ways."""

import torch


def clamp_max(input, max):
    return torch.minimum(input, max) if torch.is_tensor(max) else NotImplemented

"""What is left after taking away whole multiples of the divisor. Integers would lose digits."""

import torch


def remainder(input, other):
    floats = torch.is_tensor(input) and input.is_floating_point()
    return input - torch.floor(input / other) * other if floats else NotImplemented

"""Convolutions as a matrix product for each place in the kernel. For kernels of up to 128 places."""

import itertools
import math

import torch

_MOST_PLACES = 128


def _each(value, count):
    values = [value] if isinstance(value, int) else list(value)
    return values * count if len(values) == 1 else values


def _taken(x, dim, places):
    """Zero where a place is not one of `x`."""
    size = int(x.shape[dim])
    places = [int(place) if place % 1 == 0 and 0 <= place < size else size for place in places]
    return torch.cat([x, torch.zeros_like(x.narrow(dim, 0, 1))], dim).index_select(dim, torch.tensor(places))


def _convolved(input, weight, bias, groups, places):
    """`weight` is by group, output, input and place. `places` has what each axis reads, by tap."""
    x = input if input.dim() == len(places) + 2 else input.unsqueeze(0)
    total = 0
    for at, reads in enumerate(itertools.product(*places)):
        met = x
        for axis, read in enumerate(reads):
            met = _taken(met, axis + 2, read)
        total = total + weight[..., at] @ met.reshape(x.shape[0], groups, x.shape[1] // groups, -1)
    total = total.reshape(*input.shape[: -len(places) - 1], -1, *(len(axis[0]) for axis in places))
    return total if bias is None else total + bias.reshape([-1] + [1] * len(places))


def _transposed(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1):
    kernel, places = [int(size) for size in weight.shape[2:]], []
    if math.prod(kernel) > _MOST_PLACES:
        return NotImplemented
    settings = [_each(one, len(kernel)) for one in (stride, padding, output_padding, dilation)]
    for size, taps, step, pad, more, gap in zip(input.shape[-len(kernel) :], kernel, *settings):
        count = (int(size) - 1) * step - 2 * pad + gap * (taps - 1) + more + 1
        places.append([[(at + pad - tap * gap) / step for at in range(count)] for tap in range(taps)])
    weight = weight.reshape(groups, -1, weight.shape[1], math.prod(kernel)).transpose(1, 2)
    return _convolved(input, weight, bias, groups, places)


conv_transpose2d = _transposed
conv_transpose3d = _transposed
conv_transpose1d = _transposed

"""Unpooling, as a scatter into zeros."""

import math


def _unpooled(rank, input, indices, kernel_size, stride=None, padding=0, output_size=None):
    settings = [
        [one] * rank if isinstance(one, int) else one for one in (kernel_size, stride or kernel_size, padding)
    ]
    sizes = zip(input.shape[-rank:], *settings)
    sizes = [(int(size) - 1) * step + width - 2 * pad for size, width, step, pad in sizes]
    sizes = sizes if output_size is None else [int(size) for size in output_size[-rank:]]
    flat = input.flatten(-rank)
    zeros = flat.new_zeros([*flat.shape[:-1], math.prod(sizes)])
    return zeros.scatter(-1, indices.flatten(-rank), flat).reshape(*flat.shape[:-1], *sizes)


def max_unpool2d(*args, **kwargs):
    return _unpooled(2, *args, **kwargs)


def max_unpool3d(*args, **kwargs):
    return _unpooled(3, *args, **kwargs)


def max_unpool1d(*args, **kwargs):
    return _unpooled(1, *args, **kwargs)

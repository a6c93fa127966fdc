"""An adaptive max pool, as a gather of its windows and a maximum over each."""

import math

import torch


def _windows(size, count):
    return [range(at * size // count, -(-(at + 1) * size // count)) for at in range(count)]


def _largest(rank, input, output_size):
    sizes = [int(size) for size in input.shape[-rank:]]
    counts = [output_size] * rank if isinstance(output_size, int) else list(output_size)
    counts = [count or size for count, size in zip(counts, sizes)]
    strides = [math.prod(sizes[axis + 1 :]) for axis in range(rank)]
    windows = [[0]]
    for size, count, stride in zip(sizes, counts, strides):
        windows = [
            [at + more * stride for at in one for more in new]
            for one in windows
            for new in _windows(size, count)
        ]
    longest = sorted(map(len, windows))[-1]
    places = torch.tensor([one + one[:1] * (longest - len(one)) for one in windows])
    flat = input.reshape(-1, math.prod(sizes))
    values, chosen = flat.index_select(1, places.reshape(-1)).reshape(-1, *places.shape).max(2)
    indices = places.reshape(-1).index_select(0, (chosen + torch.arange(len(windows)) * longest).reshape(-1))
    return values.reshape(*input.shape[:-rank], *counts), indices.reshape(*input.shape[:-rank], *counts)


def adaptive_max_pool1d(input, output_size, return_indices=False):
    return _largest(1, input, output_size)[0]


def adaptive_max_pool2d(input, output_size, return_indices=False):
    return _largest(2, input, output_size)[0]


def adaptive_max_pool1d_with_indices(input, output_size, return_indices=True):
    return _largest(1, input, output_size)


def adaptive_max_pool2d_with_indices(input, output_size, return_indices=True):
    return _largest(2, input, output_size)


def adaptive_max_pool3d(input, output_size, return_indices=False):
    return _largest(3, input, output_size)[0]

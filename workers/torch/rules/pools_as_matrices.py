"""Average pools as a constant matrix for each axis."""

import torch


def _each(value, count):
    values = [value] if isinstance(value, int) else list(value)
    return values * count if len(values) == 1 else values


def _along(x, dim, rows):
    """Each of `rows` has a weight for every place on the axis."""
    matrix = torch.tensor(rows, dtype=x.dtype).transpose(0, 1)
    return x @ matrix if dim == -1 else (x.transpose(dim, -1) @ matrix).transpose(dim, -1)


def _averaged(
    rank,
    input,
    kernel_size,
    stride=None,
    padding=0,
    ceil_mode=False,
    count_include_pad=True,
    divisor_override=None,
):
    settings = [_each(one, rank) for one in (kernel_size, stride or kernel_size, padding)]
    for dim, width, step, pad in zip(range(-rank, 0), *settings):
        size, rows = int(input.shape[dim]), []
        last = size + pad - width + (step - 1 if ceil_mode else 0)
        for start in (start for start in range(-pad, last + 1, step) if start < size):
            window = range(start, start + width)
            edge = pad if count_include_pad else 0
            count = 1 if divisor_override else len([at for at in window if -edge <= at < size + edge])
            rows.append([(at in window) / count for at in range(size)])
        input = _along(input, dim, rows)
    return input / divisor_override if divisor_override else input


def _adapted(rank, input, output_size):
    for dim, count in zip(range(-rank, 0), _each(output_size, rank)):
        size = int(input.shape[dim])
        count = size if count is None else int(count)
        windows = [range(at * size // count, -(-(at + 1) * size // count)) for at in range(count)]
        input = _along(input, dim, [[(at in one) / len(one) for at in range(size)] for one in windows])
    return input


def avg_pool1d(*args, **kwargs):
    return _averaged(1, *args, **kwargs)


def avg_pool2d(*args, **kwargs):
    return _averaged(2, *args, **kwargs)


def adaptive_avg_pool1d(input, output_size):
    return _adapted(1, input, output_size)


def adaptive_avg_pool2d(input, output_size):
    return _adapted(2, input, output_size)


def adaptive_avg_pool3d(input, output_size):
    return _adapted(3, input, output_size)


def avg_pool3d(*args, **kwargs):
    return _averaged(3, *args, **kwargs)

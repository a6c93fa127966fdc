"""An image's patches, as a gather of rows and then of columns."""

import torch
import torch.nn.functional as F


def unfold(input, kernel_size, *of_one_axis, dilation=1, padding=0, stride=1, **named):
    if of_one_axis or named:  # `Tensor.unfold` has the same name.
        return NotImplemented
    settings = (
        [one] * 2 if isinstance(one, int) else one for one in (kernel_size, dilation, padding, stride)
    )
    x, shape = input, []
    for dim, width, gap, pad, step in zip((-2, -1), *settings):
        x = F.pad(x, (pad, pad) if dim == -1 else (0, 0, pad, pad))
        starts = range(0, int(x.shape[dim]) - gap * (width - 1), step)
        x = x.index_select(
            x.dim() + dim, torch.tensor([at + tap * gap for tap in range(width) for at in starts])
        )
        shape += [width, len(starts)]
    x = x.reshape(-1, *shape).transpose(2, 3)
    return x.reshape(*input.shape[:-3], -1, shape[1] * shape[3])

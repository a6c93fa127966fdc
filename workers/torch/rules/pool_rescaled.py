"""An average with another divisor, as the usual average times a constant."""

import torch.nn.functional as F


def avg_pool2d(
    input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None
):
    if not divisor_override or ceil_mode:
        return NotImplemented
    area = kernel_size**2 if isinstance(kernel_size, int) else kernel_size[0] * kernel_size[-1]
    return F.avg_pool2d(input, kernel_size, stride or kernel_size, padding) * (area / divisor_override)

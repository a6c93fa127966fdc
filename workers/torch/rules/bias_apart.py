"""Add a convolution's bias afterwards, so that it need not be a constant."""

import torch.nn.functional as F


def _biased(convolve, input, weight, bias=None, *args, **kwargs):
    if bias is None:
        return NotImplemented
    return convolve(input, weight, None, *args, **kwargs) + bias.reshape([-1] + [1] * (weight.dim() - 2))


def conv2d(*args, **kwargs):
    return _biased(F.conv2d, *args, **kwargs)


def conv3d(*args, **kwargs):
    return _biased(F.conv3d, *args, **kwargs)


def conv1d(*args, **kwargs):
    return _biased(F.conv1d, *args, **kwargs)

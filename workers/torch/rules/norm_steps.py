"""Normalizations as means and variances, so that their weights need not be constants."""

import torch


def _standardized(x, axes, eps):
    mean = x.mean(axes, keepdim=True)
    scale = (((x - mean) ** 2).mean(axes, keepdim=True) + eps) ** -0.5
    return (x - mean) * scale, mean, scale


def _affine(x, weight, bias, shape):
    x = x if weight is None else x * weight.reshape(shape)
    return x if bias is None else x + bias.reshape(shape)


def native_layer_norm(input, normalized_shape, weight, bias, eps):
    x, mean, scale = _standardized(input, list(range(-len(normalized_shape), 0)), eps)
    return _affine(x, weight, bias, normalized_shape), mean, scale


def group_norm(input, num_groups, weight=None, bias=None, eps=1e-5):
    x = _standardized(input.reshape(input.shape[0], num_groups, -1), [2], eps)[0].reshape(input.shape)
    return _affine(x, weight, bias, [-1] + [1] * (input.dim() - 2))


def instance_norm(
    input,
    running_mean=None,
    running_var=None,
    weight=None,
    bias=None,
    use_input_stats=True,
    momentum=0.1,
    eps=1e-5,
):
    shape = [-1] + [1] * (input.dim() - 2)
    if not use_input_stats:
        x = (input - running_mean.reshape(shape)) / (running_var.reshape(shape) + eps).sqrt()
    elif running_mean is None or not momentum:
        x = _standardized(input, list(range(2, input.dim())), eps)[0]
    else:
        return NotImplemented  # It updates its running figures.
    return _affine(x, weight, bias, shape)


def layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-5):
    return native_layer_norm(input, normalized_shape, weight, bias, eps)[0]


def rms_norm(input, normalized_shape, weight=None, eps=None):
    squares = (input * input).mean(list(range(-len(normalized_shape), 0)), keepdim=True)
    scaled = input / (squares + (torch.finfo(input.dtype).eps if eps is None else eps)).sqrt()
    return scaled if weight is None else scaled * weight

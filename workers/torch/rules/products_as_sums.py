"""Products of tensors, as multiplications and sums."""

import functools
import math

import torch


def matmul(input, other):
    if input.dim() > 1 and other.dim() > 1:
        return NotImplemented
    return (input * other).sum(-1) if other.dim() == 1 else (input.unsqueeze(-1) * other).sum(-2)


def linalg_multi_dot(tensors):
    return functools.reduce(torch.matmul, tensors)


def bilinear(input1, input2, weight, bias=None):
    halves = input1 @ weight.transpose(0, 1).flatten(1)
    result = (halves.reshape(*input1.shape[:-1], len(weight), -1) * input2.unsqueeze(-2)).sum(-1)
    return result if bias is None else result + bias


def tensordot(a, b, dims=2, out=None):
    ours, theirs = (range(-dims, 0), range(dims)) if isinstance(dims, int) else dims
    ours, theirs = [axis % a.dim() for axis in ours], [axis % b.dim() for axis in theirs]
    if [a.shape[axis] for axis in ours] != [b.shape[axis] for axis in theirs]:
        return NotImplemented
    left = [axis for axis in range(a.dim()) if axis not in ours]
    right = [axis for axis in range(b.dim()) if axis not in theirs]
    inner = math.prod(a.shape[axis] for axis in ours)
    product = a.permute(left + ours).reshape(-1, inner) @ b.permute(theirs + right).reshape(inner, -1)
    return product.reshape([a.shape[axis] for axis in left] + [b.shape[axis] for axis in right])


def linalg_vander(x, *, N=None):
    x = x if x.dim() else x.unsqueeze(0)
    powers = [torch.ones_like(x)]
    for _ in range((N or int(x.shape[-1])) - 1):
        powers.append(powers[-1] * x)
    return torch.stack(powers, -1)


def vdot(input, other):
    return NotImplemented if input.is_complex() else (input * other).sum()


def inner(input, other):
    return tensordot(input, other, ([-1], [-1])) if input.dim() and other.dim() else input * other

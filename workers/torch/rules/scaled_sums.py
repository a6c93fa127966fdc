"""Fused products and sums, written out."""

import math

import torch


def addcmul(input, tensor1, tensor2, *, value=1):
    return input + tensor1 * tensor2 * value


def addcdiv(input, tensor1, tensor2, *, value=1):
    return input + tensor1 / tensor2 * value


def addbmm(input, batch1, batch2, *, beta=1, alpha=1):
    return input * beta + torch.matmul(batch1, batch2).sum(0) * alpha


def baddbmm(input, batch1, batch2, *, beta=1, alpha=1):
    return input * beta + torch.matmul(batch1, batch2) * alpha


def lerp(input, end, weight):
    return input + (end - input) * weight


def deg2rad(input):
    return input * (math.pi / 180)


def ldexp(input, other):
    return input * torch.pow(2.0, other.float())


def addmv(input, mat, vec, *, beta=1, alpha=1):
    return input * beta + (mat * vec).sum(1) * alpha


def addr(input, vec1, vec2, *, beta=1, alpha=1):
    product = vec1.unsqueeze(1) * vec2 * alpha
    return input * beta + product if beta else product


def rad2deg(input):
    return input * (180 / math.pi)

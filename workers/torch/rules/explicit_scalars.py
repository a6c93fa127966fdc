"""Multiply first: converters drop a scalar that scales an operand."""

import torch


def sub(input, other, *, alpha=1):
    return input - other * alpha if alpha != 1 else NotImplemented


def add(input, other, *, alpha=1):
    return input + other * alpha if alpha != 1 else NotImplemented


def rsub(input, other, *, alpha=1):
    return other - input * alpha if alpha != 1 else NotImplemented


def addmm(input, mat1, mat2, *, beta=1, alpha=1):
    return input * beta + torch.matmul(mat1, mat2) * alpha

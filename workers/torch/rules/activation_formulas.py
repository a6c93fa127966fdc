"""Activations as their formulas."""

import torch


def celu(input, alpha=1.0, inplace=False):
    return NotImplemented if inplace else torch.where(input > 0, input, ((input / alpha).exp() - 1) * alpha)


def log_sigmoid(input):
    return input.clamp(max=0) - (1 + (-input.abs()).exp()).log()


def softplus(input, beta=1.0, threshold=20.0):
    return torch.where(input * beta > threshold, input, log_sigmoid(input * -beta) / -beta)


def softshrink(input, lambd=0.5):
    return input - input.clamp(-lambd, lambd)


def hardshrink(input, lambd=0.5):
    return torch.where(input.abs() <= lambd, torch.zeros_like(input), input)


def selu(input, inplace=False):
    below = (input.exp() - 1) * 1.6732632423543772
    return NotImplemented if inplace else torch.where(input > 0, input, below) * 1.0507009873554805


def prelu(input, weight):
    slope = weight.reshape([-1] + [1] * (input.dim() - 2))
    return torch.where(input > 0, input, input * slope) if input.dim() else NotImplemented


def tanhshrink(input):
    return input - input.tanh()

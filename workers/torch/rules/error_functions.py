"""The error function's relatives, from `erf` and Newton's method."""

import math

import torch


def erfc(input):
    return 1 - input.erf()


def special_ndtr(input):
    return (1 + (input / math.sqrt(2)).erf()) / 2


def erfinv(input):
    log = ((1 - input) * (1 + input)).log()
    middle = log / 2 + 2 / (math.pi * 0.147)
    root = ((middle * middle - log / 0.147).sqrt() - middle).clamp(min=0).sqrt() * input.sign()
    for _ in range(2):
        root = root - (root.erf() - input) * (root * root).exp() * (math.sqrt(math.pi) / 2)
    return torch.where(input.abs() == 1, input * math.inf, root)


def special_ndtri(input):
    return erfinv(input * 2 - 1) * math.sqrt(2)


def special_erfcx(input):
    far = input
    for step in range(24, 0, -1):  # Laplace's continued fraction, where `1 - erf` would cancel.
        far = input + far**-1.0 * (step / 2)
    return torch.where(input > 1.5, far**-1.0 / math.sqrt(math.pi), (input * input).exp() * erfc(input))


special_erfc = erfc
special_erfinv = erfinv

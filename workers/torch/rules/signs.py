"""Signs and rounding, from comparisons and `floor`."""

import math

import torch


def _is_negative(x):
    return torch.logical_or(x < 0, x.pow(-1.0) < 0)  # The second finds -0.


def signbit(input):
    return _is_negative(input.float())


def copysign(input, other):
    if not torch.is_tensor(other):
        return input.abs() * math.copysign(1, other)
    return torch.where(_is_negative(other), -input.abs(), input.abs())


def sgn(input):
    return NotImplemented if input.is_complex() else input.sign()


def angle(input):
    return NotImplemented if input.is_complex() else (input < 0).float() * math.pi


def trunc(input):
    return input.abs().floor() * input.sign()


def fmod(input, other):
    quotient = input / other
    return input - (quotient.abs().floor() * quotient.sign()).to(input.dtype) * other


def round(input, *, decimals=None):
    if decimals is None:
        return NotImplemented
    scale = 10.0 ** math.fabs(decimals)
    return (input * scale).round() / scale if decimals >= 0 else (input / scale).round() * scale


def heaviside(input, values):
    return torch.where(input == 0, values, (input > 0).to(input.dtype))


fix = trunc

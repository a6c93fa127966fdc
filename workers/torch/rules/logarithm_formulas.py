"""Functions that are short formulas in `log` and `sqrt`."""

import math

import torch


def asinh(input):
    size = input.abs()
    far = size.log() + math.log(2)  # where the square would overflow
    return torch.where(size > 1e9, far, (size + (size * size + 1).sqrt()).log()) * input.sign()


def hypot(input, other):
    larger = torch.maximum(input.abs(), other.abs()).clamp(min=1e-30)
    return larger * ((input / larger) ** 2 + (other / larger) ** 2).sqrt()


def logit(input, eps=None):
    input = input if eps is None else input.clamp(eps, 1 - eps)
    return (input / (1 - input)).log()


def xlogy(input, other):
    product = input * torch.as_tensor(other).log()
    return torch.where(torch.as_tensor(input) == 0, torch.zeros_like(product), product)


def special_entr(input):
    return torch.where(input > 0, -input * input.log(), input / (input == 0).to(input.dtype))


def frexp(input):
    size = torch.where(input == 0, torch.full_like(input, 0.5), input.abs())
    exponent = (size.log() / math.log(2)).round()
    exponent = exponent + (size >= torch.pow(2.0, exponent)).to(input.dtype)
    return torch.return_types.frexp((input / torch.pow(2.0, exponent), exponent.int()))


def acosh(input):
    return (input + (input - 1).sqrt() * (input + 1).sqrt()).log()


def logaddexp2(input, other):
    return torch.maximum(input, other) + (1 + torch.pow(2.0, -(input - other).abs())).log() / math.log(2)


def sinc(input):
    return torch.where(input == 0, torch.ones_like(input), (input * math.pi).sin() / (input * math.pi))


arcsinh = asinh
special_logit = logit
special_xlogy = xlogy

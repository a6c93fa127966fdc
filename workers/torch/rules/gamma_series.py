"""The gamma function's logarithm and its derivatives, by Stirling's series eight steps further on."""

import math

import torch

_STEPS = 8
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42}


def _log_gamma(input):
    x = torch.where(input < 0, -input, input)
    far = x + _STEPS
    total = (far - 0.5) * far.log() - far + math.log(2 * math.pi) / 2 + far**-1.0 / 12 - far**-3.0 / 360
    total = total - (x.unsqueeze(-1) + torch.arange(_STEPS).to(x.dtype)).log().sum(-1)
    sine = ((x - x.round()) * math.pi).sin().abs()
    return torch.where(input < 0, -total - (x * sine / math.pi).log(), total)


def mvlgamma(input, p):
    terms = _log_gamma(input.unsqueeze(-1) - torch.arange(p).to(input.dtype) / 2)
    return terms.sum(-1) + p * (p - 1) / 4 * math.log(math.pi)


def polygamma(n, input):
    n, input = (input, n) if isinstance(input, int) else (n, input)  # The method takes them the other way.
    x = torch.where(input < 0, 1 - input, input)
    far, near = x + _STEPS, x.unsqueeze(-1) + torch.arange(_STEPS).to(x.dtype)
    total = far**-n * math.factorial(n - 1) if n else -far.log()
    total = total + (far ** (-1.0 - n) / 2 + (near ** (-1.0 - n)).sum(-1)) * math.factorial(n)
    for k, number in _BERNOULLI.items():
        total = total + far ** float(-k - n) * (number * math.factorial(k + n - 1) / math.factorial(k))
    powers = [0, 1]  # of the cotangent, in its nth derivative
    for _ in range(n):
        slopes = [at * one for at, one in enumerate(powers)][1:]
        powers = [-a - b for a, b in zip([*slopes, 0, 0], [0, 0, *slopes])]
    angle, derivative = (input - input.round()) * math.pi, 0.0
    for one in reversed(powers):
        derivative = angle.cos() / angle.sin() * derivative + float(one)
    return torch.where(input < 0, -total - derivative * math.pi ** (n + 1), total * (-1.0) ** (n + 1))


def lgamma(input):
    return _log_gamma(input)


def digamma(input):
    return polygamma(0, input)


special_gammaln = lgamma
special_digamma = digamma
special_polygamma = polygamma

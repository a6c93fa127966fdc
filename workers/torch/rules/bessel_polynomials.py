"""Bessel functions by Abramowitz and Stegun's polynomials: one near zero, and one far from it."""

import math

import torch

_I0 = (1, 3.5156229, 3.0899424, 1.2067492, 0.2659732, 0.0360768, 0.0045813)
_I0_FAR = (
    0.39894228,
    0.01328592,
    0.00225319,
    -0.00157565,
    0.00916281,
    -0.02057706,
    0.02635537,
    -0.01647633,
    0.00392377,
)
_I1 = (0.5, 0.87890594, 0.51498869, 0.15084934, 0.02658733, 0.00301532, 0.00032411)
_I1_FAR = (
    0.39894228,
    -0.03988024,
    -0.00362018,
    0.00163801,
    -0.01031555,
    0.02282967,
    -0.02895312,
    0.01787654,
    -0.00420059,
)
_J0 = (1, -2.2499997, 1.2656208, -0.3163866, 0.0444479, -0.0039444, 0.00021)
_J1 = (0.5, -0.56249985, 0.21093573, -0.03954289, 0.00443319, -0.00031761, 0.00001109)
_Y0 = (0.36746691, 0.60559366, -0.74350384, 0.25300117, -0.04261214, 0.00427916, -0.00024846)
_Y1 = (-0.6366198, 0.2212091, 2.1682709, -1.3164827, 0.3123951, -0.0400976, 0.0027873)
_HEIGHT_0 = (0.79788456, -0.00000077, -0.0055274, -0.00009512, 0.00137237, -0.00072805, 0.00014476)
_PHASE_0 = (-0.78539816, -0.04166397, -0.00003954, 0.00262573, -0.00054125, -0.00029333, 0.00013558)
_HEIGHT_1 = (0.79788456, 0.00000156, 0.01659667, 0.00017105, -0.00249511, 0.00113653, -0.00020033)
_PHASE_1 = (-2.35619449, 0.12499612, 0.0000565, -0.00637879, 0.00074348, 0.00079824, -0.00029166)
_K0 = (-0.57721566, 0.4227842, 0.23069756, 0.0348859, 0.00262698, 0.0001075, 0.0000074)
_K0_FAR = (1.25331414, -0.07832358, 0.02189568, -0.01062446, 0.00587872, -0.0025154, 0.00053208)
_K1 = (1, 0.15443144, -0.67278579, -0.18156897, -0.01919402, -0.00110404, -0.00004686)
_K1_FAR = (1.25331414, 0.23498619, -0.0365562, 0.01504268, -0.00780353, 0.00325614, -0.00068245)


def _polynomial(coefficients, x):
    total = float(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = x * total + float(coefficient)
    return total


def _far(coefficients, x, start):
    return _polynomial(coefficients, (x / start).pow(-1.0)) / x.sqrt()


def _wave(function, height, phase, x):
    return _far(height, x, 3) * function(x + _polynomial(phase, (x / 3).pow(-1.0)))


def special_i0e(input):
    x = input.abs()
    return torch.where(x < 3.75, _polynomial(_I0, (x / 3.75) ** 2) / x.exp(), _far(_I0_FAR, x, 3.75))


def special_i1e(input):
    x = input.abs()
    near = x * _polynomial(_I1, (x / 3.75) ** 2) / x.exp()
    return torch.where(x < 3.75, near, _far(_I1_FAR, x, 3.75)) * input.sign()


def i0(input):
    return special_i0e(input) * input.abs().exp()


def special_i1(input):
    return special_i1e(input) * input.abs().exp()


def special_bessel_j0(input):
    x = input.abs()
    return torch.where(x < 3, _polynomial(_J0, (x / 3) ** 2), _wave(torch.cos, _HEIGHT_0, _PHASE_0, x))


def special_bessel_j1(input):
    x = input.abs()
    far = _wave(torch.cos, _HEIGHT_1, _PHASE_1, x)
    return torch.where(x < 3, x * _polynomial(_J1, (x / 3) ** 2), far) * input.sign()


def special_bessel_y0(x):
    near = (x / 2).log() * _polynomial(_J0, (x / 3) ** 2) * (2 / math.pi) + _polynomial(_Y0, (x / 3) ** 2)
    return torch.where(x < 3, near, _wave(torch.sin, _HEIGHT_0, _PHASE_0, x))


def special_bessel_y1(x):
    near = (x / 2).log() * x * _polynomial(_J1, (x / 3) ** 2) * (2 / math.pi) + _polynomial(
        _Y1, (x / 3) ** 2
    ) / x
    return torch.where(x < 3, near, _wave(torch.sin, _HEIGHT_1, _PHASE_1, x))


def special_scaled_modified_bessel_k0(x):
    near = _polynomial(_K0, (x / 2) ** 2) - (x / 2).log() * _polynomial(_I0, (x / 3.75) ** 2)
    return torch.where(x < 2, near * x.exp(), _far(_K0_FAR, x, 2))


def special_scaled_modified_bessel_k1(x):
    near = _polynomial(_K1, (x / 2) ** 2) / x + (x / 2).log() * x * _polynomial(_I1, (x / 3.75) ** 2)
    return torch.where(x < 2, near * x.exp(), _far(_K1_FAR, x, 2))


def special_modified_bessel_k1(x):
    return special_scaled_modified_bessel_k1(x) / x.exp()


def special_spherical_bessel_j0(x):
    return torch.where(x == 0, torch.ones_like(x), x.sin() / x)


special_i0 = i0
special_modified_bessel_i0 = i0
special_modified_bessel_i1 = special_i1

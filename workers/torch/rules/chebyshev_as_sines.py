"""Chebyshev polynomials of any degree, as a quotient of sines, or of hyperbolic sines outside [-1, 1]."""

import torch


def _second_kind(x, n):
    size, count = x.abs(), n + 1
    angle, spread = size.clamp(max=1).acos(), (size + ((size - 1) * (size + 1)).relu().sqrt()).log()
    outside = (n * spread).exp() * (1 - (-2 * count * spread).exp()) / (1 - (-2 * spread).exp())
    value = torch.where(size < 1, (count * angle).sin() / angle.sin(), outside)
    value = torch.where(size == 1, count + torch.zeros_like(x), value)
    flipped = torch.logical_and(x < 0, (n / 2).floor() * 2 != n)
    return torch.where(n < 0, torch.zeros_like(value), torch.where(flipped, -value, value))


def _degrees(x, n):
    """The second kind at this degree and at the one before."""
    n = n.to(x.dtype) if torch.is_tensor(n) else torch.full_like(x, n)
    n = n.abs().floor() * n.sign()
    return _second_kind(x, n), _second_kind(x, n - 1)


def special_chebyshev_polynomial_t(x, n):
    this, before = _degrees(x, n)
    return this - x * before


def special_chebyshev_polynomial_u(x, n):
    return _degrees(x, n)[0]


def special_chebyshev_polynomial_v(x, n):
    return torch.sub(*_degrees(x, n))


def special_chebyshev_polynomial_w(x, n):
    return torch.add(*_degrees(x, n))


def special_shifted_chebyshev_polynomial_t(x, n):
    return special_chebyshev_polynomial_t(x * 2 - 1, n)


def special_shifted_chebyshev_polynomial_u(x, n):
    return special_chebyshev_polynomial_u(x * 2 - 1, n)


def special_shifted_chebyshev_polynomial_v(x, n):
    return special_chebyshev_polynomial_v(x * 2 - 1, n)


def special_shifted_chebyshev_polynomial_w(x, n):
    return special_chebyshev_polynomial_w(x * 2 - 1, n)

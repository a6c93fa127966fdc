"""Running results in a few steps, each of which looks twice as far back as the last."""

import torch


def _steps(x, dim):
    length = int(x.shape[dim]) if x.dim() else 1
    for bit in range((length - 1).bit_length()):
        yield 2**bit, length - 2**bit


def _running_max(input, dim):
    if not input.dim():
        return input, torch.zeros_like(input).long()
    places = torch.ones_like(input, dtype=torch.float32).cumsum(dim) - 1
    for gap, rest in _steps(input, dim):
        back, before = (
            torch.cat([x.narrow(dim, 0, gap), x.narrow(dim, 0, rest)], dim) for x in (input, places)
        )
        input, places = torch.maximum(input, back), torch.where(back > input, before, places)
    return input, places.long()


def cummax(input, dim):
    return torch.return_types.cummax(_running_max(input, dim))


def cummin(input, dim):
    values, places = _running_max(-input, dim)
    return torch.return_types.cummin((-values, places))


def cumprod(input, dim, *, dtype=None):
    input = input.to(dtype) if dtype else input
    for gap, rest in _steps(input, dim):
        input = torch.cat(
            [input.narrow(dim, 0, gap), input.narrow(dim, 0, rest) * input.narrow(dim, gap, rest)], dim
        )
    return input


def logcumsumexp(input, dim):
    for gap, rest in _steps(input, dim):
        back, here = input.narrow(dim, 0, rest), input.narrow(dim, gap, rest)
        apart = torch.where(back == here, torch.zeros_like(here), (back - here).abs())  # Both may be -inf.
        joined = torch.maximum(back, here) + (1 + (-apart).exp()).log()
        input = torch.cat([input.narrow(dim, 0, gap), joined], dim)
    return input


def prod(input, dim=None, keepdim=False, *, dtype=None):
    input = input.to(dtype) if dtype else input
    if dim is None or not input.dim():
        return cumprod(input.reshape(-1), 0)[-1]
    last = cumprod(input, dim).narrow(dim, input.shape[dim] - 1, 1)
    return last if keepdim else last.squeeze(dim)

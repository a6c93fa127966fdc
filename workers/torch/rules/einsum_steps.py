"""`einsum` as diagonals, one broadcast product and a sum. It takes memory for all of its letters at once."""

import functools

import torch


def _aligned(x, letters, order):
    for letter in [one for at, one in enumerate(letters) if one in letters[:at]]:
        first, second = [at for at, one in enumerate(letters) if one == letter][:2]
        steps = torch.arange(x.shape[first])
        rows, columns = (steps.reshape([-1] + [1] * (x.dim() - 1 - at)) for at in (first, second))
        x = torch.where(rows == columns, x, torch.zeros_like(x)).sum(second)
        letters = letters[:second] + letters[second + 1 :]
    x = x.permute([letters.index(one) for one in order if one in letters])
    for at, letter in enumerate(order):
        x = x if letter in letters else x.unsqueeze(at)
    return x


def einsum(equation, *operands):
    operands = operands[0] if isinstance(operands[0], (list, tuple)) else operands
    given, arrow, result = equation.replace(" ", "").partition("->")
    terms = [
        term.replace("...", "9876543210"[10 + len(term) - 3 - x.dim() :])
        for term, x in zip(given.split(","), operands)
    ]
    letters = sorted(set("".join(terms)))
    batch = "".join(one for one in reversed(letters) if one.isdigit())
    once = "".join(one for one in letters if given.count(one) == 1)
    result = result.replace("...", batch) if arrow else batch + once
    order = [*result, *(one for one in letters if one not in result)]
    factors = [_aligned(x, term, order) for x, term in zip(operands, terms)]
    product = functools.reduce(torch.mul, factors)
    return product.sum(list(range(len(result), len(order)))) if len(order) > len(result) else product

"""Ways to split a tensor, as slices."""

import itertools

import torch


def tensor_split(input, indices_or_sections, dim=0):
    if torch.is_tensor(indices_or_sections):
        return NotImplemented
    length, cuts = int(input.shape[dim]), indices_or_sections
    if isinstance(cuts, int):
        size, longer = divmod(length, cuts)
        cuts = list(itertools.accumulate(size + (at < longer) for at in range(cuts - 1)))
    before = (slice(None),) * (dim % input.dim())
    return tuple(input[(*before, slice(*ends))] for ends in zip([0, *cuts], [*cuts, length]))


def vsplit(input, indices_or_sections):
    return tensor_split(input, indices_or_sections, 0)


def hsplit(input, indices_or_sections):
    return tensor_split(input, indices_or_sections, 1 if input.dim() > 1 else 0)


def dsplit(input, indices_or_sections):
    return tensor_split(input, indices_or_sections, 2)

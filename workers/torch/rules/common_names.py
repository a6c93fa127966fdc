"""The same op under the name that converters know."""

import torch


def _itself(input):
    return NotImplemented if input.is_complex() else input


def broadcast_to(input, *size, **named):
    return input.expand(*size, *named.values())


def ravel(input):
    return input.reshape(-1)


def view_as(input, other):
    return input.reshape(other.shape)


def narrow_copy(input, dim, start, length):
    return input.narrow(dim, start, length).clone()


def permute_copy(input, dims):
    return input.permute(dims).clone()


def transpose_copy(input, dim0, dim1):
    return input.transpose(dim0, dim1).clone()


def squeeze_copy(input, *args, **kwargs):
    return input.squeeze(*args, **kwargs).clone()


def unsqueeze_copy(input, dim):
    return input.unsqueeze(dim).clone()


def unbind_copy(input, dim=0):
    return input.clone().unbind(dim)


def unsafe_chunk(input, chunks, dim=0):
    return input.chunk(chunks, dim)


def unsafe_split(input, split_size, dim=0):
    return input.split(split_size, dim)


def argwhere(input):
    return input.nonzero()


def new_ones(input, *size, dtype=None, device=None, requires_grad=False):
    return torch.ones(*size, dtype=dtype or input.dtype)


def tile(input, *dims):
    dims = list(dims[0] if isinstance(dims[0], (list, tuple)) else dims)
    return input.repeat([1] * (input.dim() - len(dims)) + dims)


def reshape_as(input, other):
    return input.reshape(other.shape)


def count_nonzero(input, dim=None):
    return (input != 0).float().sum(dim).long()


positive = _itself
conj_physical = _itself
resolve_conj = _itself

"""Inverses, determinants and factors of matrices up to 16 wide, by elimination, step by step."""

import math

import torch

_WIDEST = 16


def _eliminated(A, B):
    """The solution of `A @ X = B` and the determinant, by Gauss and Jordan with row exchanges."""
    size = int(A.shape[-1])
    rows = torch.arange(size).unsqueeze(1)
    both = torch.cat([A + torch.zeros_like(B[..., :1]), B + torch.zeros_like(A[..., :1])], -1)
    determinant = 1.0
    for at in range(size):
        sizes = both[..., at : at + 1].abs() * (rows >= at).to(A.dtype) - (rows < at).to(A.dtype)
        best = (rows == sizes.argmax(-2, keepdim=True)).to(A.dtype)
        chosen, displaced = (both * best).sum(-2, keepdim=True), both[..., at : at + 1, :]
        pivot = chosen[..., at : at + 1]
        determinant = pivot * (best[..., at : at + 1, :] * 2 - 1) * determinant
        chosen = chosen / torch.where(pivot == 0, torch.ones_like(pivot), pivot)
        both = torch.where(best > 0, displaced, both)
        both = torch.where(rows == at, chosen, both - both[..., at : at + 1] * chosen)
    return both[..., size:], determinant[..., 0, 0]


def _is_small(A):
    return 0 < A.shape[-1] <= _WIDEST and not A.is_complex()


def _identity(A):
    steps = torch.arange(A.shape[-1])
    return (steps == steps.unsqueeze(1)).to(A.dtype)


def linalg_inv(A):
    return _eliminated(A, _identity(A))[0] if _is_small(A) else NotImplemented


def linalg_det(A):
    return _eliminated(A, A[..., :1])[1] if _is_small(A) else NotImplemented


def linalg_tensorinv(A, ind=2):
    inverse = linalg_inv(A.reshape(math.prod(A.shape[:ind]), -1))
    return inverse if inverse is NotImplemented else inverse.reshape(*A.shape[ind:], *A.shape[:ind])


def linalg_cholesky(A, *, upper=False):
    if not _is_small(A):
        return NotImplemented
    A, rows, columns = A.transpose(-2, -1) if upper else A, torch.arange(A.shape[-1]).unsqueeze(1), []
    for at in range(int(A.shape[-1])):
        column = A[..., at : at + 1] * (rows >= at).to(A.dtype) / A[..., at : at + 1, at : at + 1].sqrt()
        A = A - column * column.transpose(-2, -1)
        columns.append(column)
    return torch.cat(columns, -1).transpose(-2, -1) if upper else torch.cat(columns, -1)


def cholesky(input, upper=False):
    return linalg_cholesky(input, upper=upper)


def cholesky_solve(input, input2, upper=False):
    if not _is_small(input2):
        return NotImplemented
    lower = input2.triu().transpose(-2, -1) if upper else input2.tril()
    return _eliminated(lower.transpose(-2, -1), _eliminated(lower, input)[0])[0]


def triangular_solve(input, A, upper=True, transpose=False, unitriangular=False):
    if not _is_small(A):
        return NotImplemented
    part = A.triu() if upper else A.tril()
    part = torch.where(_identity(A) > 0, _identity(A), part) if unitriangular else part
    solution = _eliminated(part.transpose(-2, -1) if transpose else part, input)[0]
    return torch.return_types.triangular_solve((solution, A + torch.zeros_like(solution[..., :1])))


def linalg_solve(A, B):
    if not _is_small(A):
        return NotImplemented
    is_vector = B.dim() == 1 or B.shape == A.shape[:-1]
    return _eliminated(A, B.unsqueeze(-1))[0].squeeze(-1) if is_vector else _eliminated(A, B)[0]


inverse = linalg_inv
det = linalg_det

"""MIL's arithmetic, logic and activations."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy as np


def erf(x: Any) -> Any:
    return np.asarray(np.frompyfunc(math.erf, 1, 1)(x), dtype=np.float64)


def sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x.astype(np.float64)))


def gelu(x: Any, mode: str = "EXACT") -> Any:
    x = x.astype(np.float64)
    if mode == "TANH_APPROXIMATION":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    if mode == "SIGMOID_APPROXIMATION":
        return x * sigmoid(1.702 * x)
    return x / 2 * (1 + erf(x / math.sqrt(2)))


def by_channel(values: Any, x: Any) -> Any:
    return np.reshape(values, (-1,) + (1,) * (x.ndim - 2))


def cast(x: Any, dtype: str) -> Any:
    if "int" in dtype and x.dtype.kind == "f":
        limits, whole = np.iinfo(dtype), np.trunc(x.astype(np.float64))
        if not np.all((whole >= limits.min) & (whole <= limits.max)):
            raise NotImplementedError(f"a value does not fit {dtype}")
    return x  # Every result is then given its output's type.


def _divisor(y: Any) -> Any:
    if y.dtype.kind != "f" and not np.all(y):
        raise NotImplementedError("an integer is divided by zero")
    return y


def mod(x: Any, y: Any) -> Any:
    floored = np.mod(x, _divisor(y))
    if not np.array_equal(floored, np.fmod(x, y), equal_nan=True):
        raise NotImplementedError("MIL does not say which sign a remainder has")
    return floored


def real_div(x: Any, y: Any) -> Any:
    if x.dtype.kind != "f" and np.any(np.mod(x, _divisor(y))):
        raise NotImplementedError("MIL does not say how a quotient of integers is rounded")
    return x / y


def _unary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: function(x)


def _binary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, y: function(x, y)


_UNARY = "abs ceil cos cosh exp exp2 floor logical_not round sign sin sinh sqrt square tan tanh"
_BINARY = """
    add equal greater greater_equal less less_equal logical_and logical_or
    logical_xor maximum minimum not_equal
"""

OPS: dict[str, Callable[..., Any]] = {
    **{name: _unary(getattr(np, name)) for name in _UNARY.split()},
    **{name: _binary(getattr(np, name)) for name in _BINARY.split()},
    **{function.__name__: function for function in (erf, sigmoid, gelu, cast, mod, real_div)},
    "acos": _unary(np.arccos),
    "asin": _unary(np.arcsin),
    "atan": _unary(np.arctan),
    "atanh": _unary(np.arctanh),
    "sub": _binary(np.subtract),
    "mul": _binary(np.multiply),
    "pow": _binary(np.power),
    "floor_div": lambda x, y: np.floor_divide(x, _divisor(y)),
    "select": lambda cond, a, b: np.where(cond, a, b),
    "inverse": lambda x, epsilon: 1 / (x + epsilon),
    "log": lambda x, epsilon: np.log(x + epsilon),
    "rsqrt": lambda x, epsilon: 1 / np.sqrt(x + epsilon),
    "clip": lambda x, alpha, beta: np.minimum(np.maximum(x, alpha), beta),
    "threshold": lambda x, alpha: np.maximum(x, alpha),
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x, alpha: np.where(x < 0, x * alpha, x),
    "prelu": lambda x, alpha: np.where(x < 0, x * by_channel(alpha, x), x),
    "elu": lambda x, alpha: np.where(x < 0, alpha * np.expm1(x), x),
    "thresholded_relu": lambda x, alpha: np.where(x < alpha, 0, x),
    "linear_activation": lambda x, alpha, beta: alpha * x + beta,
    "sigmoid_hard": lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    "silu": lambda x: x * sigmoid(x),
    "softsign": lambda x: x / (1 + np.abs(x)),
    "softplus": lambda x: np.logaddexp(x, 0),
    "softplus_parametric": lambda x, alpha, beta: (
        by_channel(alpha, x) * np.logaddexp(x * by_channel(beta, x), 0)
    ),
}

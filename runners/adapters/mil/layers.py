"""MIL's products, normalizations, attention and recurrences."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from runners.adapters.mil import elementwise
from runners.adapters.mil.elementwise import by_channel
from runners.adapters.mil.reductions import softmax


def matmul(x: Any, y: Any, transpose_x: Any = False, transpose_y: Any = False) -> Any:
    return (np.swapaxes(x, -1, -2) if transpose_x else x) @ (np.swapaxes(y, -1, -2) if transpose_y else y)


def scaled_dot_product_attention(query: Any, key: Any, value: Any, attn_mask: Any = None) -> Any:
    scores = matmul(query, key, transpose_y=True) / np.sqrt(query.shape[-1])
    if attn_mask is not None:
        scores = np.where(attn_mask, scores, -np.inf) if attn_mask.dtype == bool else scores + attn_mask
    if np.isneginf(scores).all(-1).any():
        raise NotImplementedError("a whole row is masked")
    return softmax(scores) @ value


def _standardized(x: Any, axes: tuple[int, ...], epsilon: Any) -> Any:
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def batch_norm(x: Any, mean: Any, variance: Any, epsilon: Any, gamma: Any = 1, beta: Any = 0) -> Any:
    return (x - by_channel(mean, x)) * by_channel(gamma / np.sqrt(variance + epsilon), x) + by_channel(
        beta, x
    )


def instance_norm(x: Any, epsilon: Any, gamma: Any = 1, beta: Any = 0) -> Any:
    return _standardized(x, tuple(range(2, x.ndim)), epsilon) * by_channel(gamma, x) + by_channel(beta, x)


def layer_norm(x: Any, axes: Any, epsilon: Any, gamma: Any = None, beta: Any = None) -> Any:
    axes = tuple(axes % x.ndim)
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
    scaled = _standardized(x, axes, epsilon) * (1 if gamma is None else gamma.reshape(shape))
    return scaled + (0 if beta is None else beta.reshape(shape))


def local_response_norm(x: Any, size: Any, alpha: Any, beta: Any, k: Any) -> Any:
    if size % 2 == 0:
        raise NotImplementedError("MIL does not say where a window of even size is centred")
    squares = np.pad(x * x, [(0, 0), (size // 2, size // 2)] + [(0, 0)] * (x.ndim - 2))
    return x / (k + alpha / size * sum(squares[:, at : at + x.shape[1]] for at in range(size))) ** beta


def rnn(
    x: Any,
    initial_h: Any,
    weight_ih: Any,
    weight_hh: Any,
    direction: str,
    output_sequence: Any,
    activation: str,
    bias: Any = 0,
) -> list[Any]:
    if direction != "forward" or not output_sequence:
        raise NotImplementedError("it runs backwards, or keeps only its last step")
    states = [initial_h]
    for step in x:
        states.append(elementwise.OPS[activation](step @ weight_ih.T + states[-1] @ weight_hh.T + bias))
    return [np.stack(states[1:]), states[-1]]


def lstm(
    x: Any,
    initial_h: Any,
    initial_c: Any,
    weight_ih: Any,
    weight_hh: Any,
    direction: str,
    output_sequence: Any,
    recurrent_activation: str,
    cell_activation: str,
    activation: str,
    bias: Any = 0,
    weight_ih_back: Any = None,
    weight_hh_back: Any = None,
    bias_back: Any = 0,
) -> list[Any]:
    if direction == "reverse" or not output_sequence:
        raise NotImplementedError("it runs backwards, or keeps only its last step")
    gate, cell, out = (elementwise.OPS[name] for name in (recurrent_activation, cell_activation, activation))

    def run(order: int, h: Any, c: Any, of_input: Any, of_state: Any, offset: Any) -> list[Any]:
        states = []
        for step in x[::order]:
            i, f, o, z = np.split(step @ of_input.T + h @ of_state.T + offset, 4, -1)
            c = gate(f) * c + gate(i) * cell(z)
            h = gate(o) * out(c)
            states.append(h)
        return [np.stack(states[::order]), h, c]

    size = weight_hh.shape[1]
    forward = run(1, initial_h[:, :size], initial_c[:, :size], weight_ih, weight_hh, bias)
    if direction == "forward":
        return forward
    back = run(-1, initial_h[:, size:], initial_c[:, size:], weight_ih_back, weight_hh_back, bias_back)
    return [np.concatenate(pair, -1) for pair in zip(forward, back)]


_NORMS = (batch_norm, instance_norm, layer_norm, local_response_norm)

OPS: dict[str, Callable[..., Any]] = {
    **{
        function.__name__: function for function in (matmul, scaled_dot_product_attention, rnn, lstm, *_NORMS)
    },
    "linear": lambda x, weight, bias=0: x @ weight.T + bias,
    "einsum": lambda values, equation: np.einsum(equation, *values),
}

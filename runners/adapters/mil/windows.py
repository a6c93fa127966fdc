"""MIL's convolutions and pools, in one to three dimensions."""

from __future__ import annotations

from typing import Any, Callable, Iterator

import numpy as np

from runners.adapters.mil.elementwise import by_channel


def _padding(pad_type: str, pad: Any, sizes: Any, spans: Any, strides: Any) -> Any:
    """Before and after each spatial axis."""
    if pad_type == "custom":
        return pad.reshape(-1, 2)
    if pad_type == "valid":
        return np.zeros((len(sizes), 2), int)
    total = np.maximum((-(-np.array(sizes) // strides) - 1) * strides + spans - sizes, 0)
    before = {"same": total // 2, "same_lower": total - total // 2}[pad_type]
    return np.stack([before, total - before], 1)


def _padded(x: Any, widths: Any, value: float = 0) -> Any:
    return np.pad(x, [(0, 0), (0, 0), *widths], constant_values=value)


def _taps(kernel: Any, counts: Any, strides: Any, dilations: Any = 1) -> Iterator[tuple[Any, Any]]:
    """For each place in the kernel: its index, and the slice of the tensor that it meets."""
    if min(counts) < 1:
        raise ValueError("its window is larger than its input")
    for tap in np.ndindex(*kernel):
        starts = np.multiply(tap, dilations)
        yield (..., *tap), (..., *map(slice, starts, starts + (counts - 1) * strides + 1, strides))


def conv(
    x: Any,
    weight: Any,
    strides: Any,
    pad_type: str,
    dilations: Any,
    groups: Any,
    pad: Any = None,
    bias: Any = 0,
) -> Any:
    kernel, batch, groups = weight.shape[2:], len(x), int(groups)
    spans = (np.array(kernel) - 1) * dilations + 1
    x = _padded(x, _padding(pad_type, pad, x.shape[2:], spans, strides))
    counts = (x.shape[2:] - spans) // strides + 1
    total: Any = 0
    for tap, met in _taps(kernel, counts, strides, dilations):
        matrices = np.ascontiguousarray(weight[tap]).reshape(groups, -1, weight.shape[1])
        total = total + matrices @ x[met].reshape(batch, groups, weight.shape[1], -1)
    return total.reshape(batch, len(weight), *counts) + by_channel(bias, x)


def conv_transpose(
    x: Any,
    weight: Any,
    strides: Any,
    pad_type: str,
    dilations: Any,
    groups: Any,
    pad: Any = None,
    bias: Any = 0,
    output_shape: Any = None,
) -> Any:
    if pad_type not in ("valid", "custom"):
        raise NotImplementedError(f"its padding is `{pad_type}`")
    kernel, batch, groups, counts = weight.shape[2:], len(x), int(groups), np.array(x.shape[2:])
    sizes = (counts - 1) * strides + (np.array(kernel) - 1) * dilations + 1
    total: Any = np.zeros((batch, weight.shape[1] * groups, *sizes), x.dtype)
    grouped = x.reshape(batch, groups, len(weight) // groups, -1)
    for tap, met in _taps(kernel, counts, strides, dilations):
        matrices = weight[tap].reshape(groups, -1, weight.shape[1]).swapaxes(1, 2)
        total[met] += (np.ascontiguousarray(matrices) @ grouped).reshape(batch, -1, *counts)
    before, after = _padding(pad_type, pad, counts, kernel, strides).T
    total = total[(..., *map(slice, before, sizes - after))]
    if output_shape is not None and tuple(output_shape) != total.shape:
        raise NotImplementedError("MIL does not say where a larger output is padded")
    return total + by_channel(bias, total)


def _windows(
    x: Any,
    padding: float,
    beyond: float,
    kernel_sizes: Any,
    strides: Any,
    pad_type: str,
    pad: Any,
    ceil_mode: Any,
) -> list[Any]:
    """What each place in the kernel meets. With `ceil_mode`, a last window may reach `beyond` the padding."""
    sizes = np.array(x.shape[2:])
    widths = _padding(pad_type, pad, sizes, kernel_sizes, strides)
    room = sizes + widths.sum(1) - kernel_sizes
    counts = room // strides + 1
    if ceil_mode:
        counts = -(-room // strides) + 1
        counts -= ((counts - 1) * strides >= sizes + widths[:, 0]) & (widths.sum(1) > 0)
    x = _padded(_padded(x, widths, padding), [(0, stride) for stride in strides], beyond)
    return [x[met] for _, met in _taps(kernel_sizes, counts, strides)]


def max_pool(x: Any, **window: Any) -> Any:
    return np.max(_windows(x, -np.inf, -np.inf, **window), 0)


def avg_pool(x: Any, exclude_padding_from_average: Any = False, **window: Any) -> Any:
    counted = _windows(np.ones_like(x[:1, :1]), 0 if exclude_padding_from_average else 1, 0, **window)
    return sum(_windows(x.astype(np.float64), 0, 0, **window)) / sum(counted)


OPS: dict[str, Callable[..., Any]] = {
    function.__name__: function for function in (conv, conv_transpose, max_pool, avg_pool)
}

"""Other inputs for a program: fresh, large and edge values, and other sizes of its dynamic axes."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

# Past the point where exp() overflows float32, and with squares that float32 still holds.
_LARGE = 200
# Zeros, signs, and ties for rounding.
_EDGES = (0.0, 1.0, -1.0, 0.5, -0.5, 2.5, -1.5, 2.0, 1e-6, 0.0)


def _each(inputs: list[Any], make: Callable[[Any], Any]) -> list[Any]:
    """Whole numbers may be indices or lengths, so they stay as they are."""
    return [np.asarray(make(one)).astype(one.dtype) if one.dtype.kind == "f" else one for one in inputs]


def varied(inputs: list[Any]) -> dict[str, list[Any]]:
    """By their names in a comment."""
    random = np.random.RandomState(0)
    return {
        "the report's inputs": inputs,
        "fresh inputs": _each(inputs, lambda one: random.standard_normal(one.shape)),
        "large inputs": _each(inputs, lambda one: random.standard_normal(one.shape) * _LARGE),
        "zeros": _each(inputs, np.zeros_like),
        "edge values": _each(inputs, lambda one: random.choice(_EDGES, one.shape)),
    }


def resized(inputs: list[Any], dynamic: list[list[int]]) -> list[list[Any]]:
    """Each dynamic size doubled in turn. Axes of one size grow together, since they may have to agree."""
    sizes = sorted({one.shape[axis] for one, axes in zip(inputs, dynamic) for axis in axes})
    found = []
    for size in sizes:
        grown = []
        for one, axes in zip(inputs, dynamic):
            for axis in axes:
                if one.shape[axis] == size:
                    # Other values than the first half's, or a mean over the axis would not show the change.
                    more = np.flip(one, axis) * one.dtype.type(0.5) if one.dtype.kind == "f" else one
                    one = np.concatenate([one, more], axis)
            grown.append(one)
        found.append(grown)
    return found

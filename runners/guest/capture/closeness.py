"""How far apart two results are, in units of what rounding can explain."""

from __future__ import annotations

from typing import Any

import numpy as np

# About a thousand units in the last place for float32, which a long sum stays well within.
_TOLERANCE = {"float64": 1e-9, "complex128": 1e-9, "float16": 1e-2, "bfloat16": 5e-2}
_FLOAT32 = 1e-4


def distance(got: Any, wanted: Any) -> float:
    """Over 1 is more than rounding."""
    got, wanted = np.asarray(got), np.asarray(wanted)
    if got.shape != wanted.shape:
        return float("inf")
    inexact = [array.dtype.name for array in (got, wanted) if array.dtype.kind not in "biuOUS"]
    if not inexact:
        return 0.0 if np.array_equal(got, wanted) else float("inf")
    wide = "complex128" if "complex" in "".join(inexact) else "float64"
    got, wanted = got.astype(wide), wanted.astype(wide)
    finite = np.isfinite(got) & np.isfinite(wanted)
    if not (finite | (got == wanted) | (np.isnan(got) & np.isnan(wanted))).all():
        return float("inf")
    error, size = np.abs(got[finite] - wanted[finite]), np.abs(wanted[finite])
    if not error.any():
        return 0.0
    # A sum that nearly cancels is only as exact as its terms, for which the largest value stands.
    scale = size + 0.1 * (size.max() or 1)
    return float((error / scale).max() / max(_TOLERANCE.get(name, _FLOAT32) for name in inexact))


def difference(got: Any, wanted: Any, witness: str) -> str:
    got, wanted = np.asarray(got), np.asarray(wanted)
    if got.shape != wanted.shape:
        return f"the output has shape {list(got.shape)}, and {witness}'s has {list(wanted.shape)}"
    worst = _worst(got, wanted)
    return (
        f"the output differs from {witness}'s: at {[int(index) for index in worst]} "
        f"it is {got[worst]!s}, not {wanted[worst]!s}"
    )


def largest_gap(first: Any, second: Any) -> str:
    first, second = np.asarray(first), np.asarray(second)
    if first.shape != second.shape:
        return f"it compares shape {list(first.shape)} with {list(second.shape)}"
    worst = _worst(first, second)
    return f"its largest difference is {first[worst]!s} against {second[worst]!s}"


def _worst(got: Any, wanted: Any) -> tuple[Any, ...]:
    with np.errstate(all="ignore"):
        gap = np.abs(got.astype("complex128") - wanted.astype("complex128"))
    same = (got == wanted) | ((got != got) & (wanted != wanted))
    return tuple(np.unravel_index(int(np.argmax(np.where(same, 0, gap))), gap.shape))

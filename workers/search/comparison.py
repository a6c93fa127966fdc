"""Whether two values differ by more than rounding."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from runners.spec import Values

# Relative and absolute bounds by element type. float32's relative one is the ONNX test suite's.
# Attributes are float32, so float64 results are rarely better than that.
BOUNDS = {"float64": (1e-5, 1e-6), "float32": (1e-3, 1e-4), "float16": (1e-2, 1e-2), "bfloat16": (5e-2, 5e-2)}
# Eight- and four-bit floats: one step.
NARROW_BOUNDS = (0.26, 5e-2)
# The absolute bound follows the tensor's magnitude down to here: activations are approximated to
# an absolute error, however small their result.
SMALLEST_SCALE = 0.1


@dataclass(frozen=True)
class Tolerance:
    coarsest: str = "float64"  # the least precise type that the values passed through
    growth: float = 1
    steps: int = 0

    def bounds(self, expected: np.ndarray[Any, Any]) -> tuple[float, float]:
        """(rtol, atol), as numpy's `allclose` takes them."""
        name = expected.dtype.name
        if "float" not in name and "complex" not in name:
            return 0, self.steps if name.endswith(("int2", "int4", "int8", "int16")) else 0
        name = {"complex64": "float32", "complex128": "float64"}.get(name, name)
        relative, absolute = max(BOUNDS.get(name, NARROW_BOUNDS), BOUNDS[self.coarsest])
        sizes = np.abs(_wide(expected))
        sizes = sizes[np.isfinite(sizes)]
        # The mean of the magnitudes, less outliers such as a mask's -3e38, which would excuse anything.
        sample = sizes[:: max(1, sizes.size >> 12)]
        typical = np.minimum(sample, 1e3 * np.percentile(sample, 25) + 1e3).mean() if sample.size else 0
        return relative * self.growth, absolute * self.growth * max(float(typical), SMALLEST_SCALE)


@dataclass(frozen=True)
class Difference:
    kind: Literal["type", "shape", "values"]
    text: str  # follows the tensor's name
    excess: float = math.inf  # how many times the tolerance


def _wide(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    with np.errstate(invalid="ignore"):
        return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def gaps(actual: np.ndarray[Any, Any], expected: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """Absolute differences: 0 where both hold the same NaN or infinity, and infinite where one does."""
    if expected.dtype.kind == "O":
        return np.where(actual == expected, 0, np.inf)
    with np.errstate(all="ignore"):
        ours, theirs = _wide(actual), _wide(expected)
        apart = np.nan_to_num(np.abs(ours - theirs), nan=np.inf, posinf=np.inf)
        if expected.dtype.kind in "iu":  # float64 cannot tell large integers apart.
            return np.where(actual == expected, 0, np.maximum(apart, 1))
        return np.where((ours == theirs) | (np.isnan(ours) & np.isnan(theirs)), 0, apart)


def _tensors(
    actual: np.ndarray[Any, Any], expected: np.ndarray[Any, Any], tolerance: Tolerance
) -> Difference | None:
    if actual.dtype != expected.dtype:
        return Difference("type", f"has type {actual.dtype.name} instead of {expected.dtype.name}")
    if actual.shape != expected.shape:
        return Difference("shape", f"has shape {list(actual.shape)} instead of {list(expected.shape)}")
    if np.array_equal(actual, expected):
        return None
    apart, (relative, absolute) = gaps(actual, expected), tolerance.bounds(expected)
    allowed = absolute + (relative * np.nan_to_num(np.abs(_wide(expected)), posinf=0) if relative else 0)
    wrong = apart > allowed
    if not wrong.any():
        return None
    at = np.unravel_index(np.argmax(np.where(wrong, apart, 0)), apart.shape)
    with np.errstate(all="ignore"):
        excess = float(np.max(np.where(wrong, apart / allowed, 0)))
    shown = [
        f"{float(v):.6g}" if relative and v.dtype.kind != "c" else str(v)[:60]
        for v in (actual[at], expected[at])
    ]
    text = f"differs in {int(wrong.sum())} of {wrong.size} values: {shown[0]} instead of {shown[1]}"
    return Difference("values", text + (f" at {[int(i) for i in at]}" if at else ""), excess)


def difference(actual: Any, expected: Any, tolerance: Tolerance) -> Difference | None:
    """For tensors, sequences, maps and empty optionals."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        if actual.keys() != expected.keys():
            return Difference("values", "has other keys than it should")
        actual, expected = (np.array([each[key] for key in expected]) for each in (actual, expected))
        actual, expected = (
            a.astype("float32" if a.dtype.kind == "f" else object) for a in (actual, expected)
        )
    if isinstance(expected, list) and isinstance(actual, list):
        if len(actual) != len(expected):
            return Difference("shape", f"has {len(actual)} elements instead of {len(expected)}")
        return next(filter(None, map(difference, actual, expected, [tolerance] * len(actual))), None)
    if isinstance(expected, np.ndarray) and isinstance(actual, np.ndarray):
        return _tensors(actual, expected, tolerance)
    if actual is None and expected is None:
        return None
    return Difference("type", f"is a {type(actual).__name__} instead of a {type(expected).__name__}")


def differences(actual: Values, expected: Values, tolerance: Tolerance) -> dict[str, Difference]:
    """By name, for every expected value."""
    found = {name: difference(actual.get(name), value, tolerance) for name, value in expected.items()}
    return {name: each for name, each in found.items() if each}

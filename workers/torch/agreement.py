"""Whether a backend's outputs are torch's, allowing for how far torch's own move by rounding."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct

from workers.search.comparison import Tolerance, difference, gaps

Array = np.ndarray[Any, Any]
# A difference is rounding up to this many times that between torch's own equally right outputs.
_MARGIN = 10


class Outputs(Struct, frozen=True):
    got: list[Any] | None
    wanted: list[Any]
    roundings: list[list[Any]]  # see `runners.guest.programs.eager.roundings`


@dataclass(frozen=True)
class Agreement:
    wrong: str | None = None  # how the first wrong output differs
    largest: float = 0  # among finite values
    rounding: bool = False  # they differ beyond the tolerance, and torch's own roundings explain that


def _alike(got: Array, wanted: Array) -> tuple[Array, Array]:
    """Backends keep the right values in other types, and Core ML has no rank 0."""
    got = got.reshape(()) if wanted.ndim == 0 and got.size == 1 else got
    kinds = {got.dtype.kind, wanted.dtype.kind}
    if got.dtype == wanted.dtype == np.float32 and got.shape == wanted.shape:
        # coremltools writes a mask's infinity as the largest float, on purpose.
        largest = np.sign(wanted) * np.finfo(np.float32).max
        return np.where(np.isinf(wanted) & (got == largest), wanted, got), wanted
    if got.dtype == wanted.dtype:
        return got, wanted
    common = "complex64" if "c" in kinds else "float32" if "f" in kinds else "int64"
    common = "float16" if np.float16 in (got.dtype, wanted.dtype) else common
    with np.errstate(all="ignore"):
        return got.astype(common), wanted.astype(common)


def agreement(outputs: Outputs, spreads: bool, typed: bool = False, finite: bool = False) -> Agreement:
    """With `spreads`, rounding anywhere may show anywhere. With `finite`, only finite values count."""
    got, count = outputs.got or [], len(outputs.wanted)
    if len(got) < count:
        return Agreement(f"there are {len(got)} outputs instead of {count}")
    largest, rounding, tolerance = 0.0, False, Tolerance("float32")
    # Buffers that a program changes come before its outputs.
    for at, (ours, theirs) in enumerate(zip(got[len(got) - count :], outputs.wanted, strict=True)):
        ours, theirs = (ours, theirs) if typed else _alike(ours, theirs)
        if finite and ours.shape == theirs.shape:
            ours = np.where(np.isfinite(theirs), ours, theirs)
        found = difference(ours, theirs, tolerance)
        if found and found.kind == "values":
            others = [one[at] for one in outputs.roundings if one[at].shape == theirs.shape]
            noise = np.max([gaps(one, theirs) for one in (theirs, *others)], axis=0)
            if spreads or theirs.dtype == np.int64:
                noise = np.maximum(noise, noise[np.isfinite(noise)].max(initial=0))
            found = difference(
                np.where(gaps(ours, theirs) <= _MARGIN * noise, theirs, ours), theirs, tolerance
            )
            rounding = True
        if found:
            return Agreement(f"{'the output' if count == 1 else f'output {at}'} {found.text}")
        apart = gaps(ours, theirs)
        largest = max(largest, float(apart[np.isfinite(apart)].max(initial=0)))
    return Agreement(None, largest, rounding)

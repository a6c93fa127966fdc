"""Keep the outputs that a script gets, and notice which of its runs disagree: only a few are investigated."""

from __future__ import annotations

import hashlib
import pickle
from typing import Any

import numpy as np

from runners.guest.capture import journal, onnx_models
from runners.guest.capture.closeness import distance

# Outputs wait here for a second run on the same inputs, and the oldest make room.
_MOST_BYTES, _MOST_RUNS = 64 << 20, 1024
# As many as are investigated. A later one is kept only if it is far larger, as a bug is beside rounding.
_MOST_DISPUTES, _FAR_LARGER = 4, 10

_runs: dict[tuple[str, bytes], tuple[onnx_models.Fed, dict[str, Any], int]] = {}
_gaps: list[float] = []


def gave(handoff: str | None, outputs: dict[str, Any]) -> None:
    """What the run that was last fed returned, by name."""
    fed = onnx_models.last_fed
    if fed is None or fed.key != handoff:
        return
    arrays = {name: value for name, value in outputs.items() if isinstance(value, np.ndarray)}
    size = sum(getattr(value, "nbytes", 0) for value in [*arrays.values(), *fed.feeds.values()])
    if not arrays or size > _MOST_BYTES:
        return
    _keep(fed.key, arrays)
    key = onnx_models.quantized_from.get(fed.model.file, fed.model.file), _digest(fed.feeds)
    if key in _runs:
        _compare(*_runs[key][:2], fed, arrays)
        return
    _runs[key] = fed, {name: array.copy() for name, array in arrays.items()}, size
    while len(_runs) > _MOST_RUNS or sum(run[2] for run in _runs.values()) > _MOST_BYTES:
        del _runs[next(iter(_runs))]


def _keep(handoff: str, outputs: dict[str, Any]) -> None:
    journal.write("handoffs", handoff, seen=journal.save(f"{handoff}-seen", outputs))


def _digest(feeds: dict[str, Any]) -> bytes:
    digest = hashlib.sha256()
    for name, value in sorted(feeds.items()):
        dense = isinstance(value, np.ndarray) and value.dtype != object
        digest.update(repr((name, value.dtype.name, value.shape) if dense else name).encode())
        digest.update(value.tobytes() if dense else pickle.dumps(value))
    return digest.digest()


def _compare(
    first: onnx_models.Fed, earlier: dict[str, Any], second: onnx_models.Fed, later: dict[str, Any]
) -> None:
    pairs = [(later[name], earlier[name]) for name in later if name in earlier]
    if first.model.file != second.model.file:
        quantized_last = second.model.file in onnx_models.quantized_from
        if quantized_last != (first.model.file in onnx_models.quantized_from):
            _note_loss(pairs if quantized_last else [pair[::-1] for pair in pairs])
        return
    # JSON has no infinity.
    gap = min(max((distance(*pair) for pair in pairs), default=0), 1e30)
    if gap > 1 and (len(_gaps) < _MOST_DISPUTES or gap > _FAR_LARGER * max(_gaps)):
        _gaps.append(gap)
        for run, outputs in ((first, earlier), (second, later)):
            _keep(
                onnx_models.feed(run.model, journal.new_id(), second.feeds, disputed=gap, **run.fields),
                outputs,
            )


def _note_loss(pairs: list[tuple[Any, Any]]) -> None:
    for quantized, exact in pairs[:1]:
        if (
            quantized.shape == exact.shape
            and exact.size
            and exact.dtype.kind == "f"
            and (quantized != exact).any()
        ):
            loss = np.abs(quantized - exact).max()
            text = (
                f"In the script, quantizing changes an output by up to {loss:.3g}, "
                f"where the float model's values run from {exact.min():.3g} to {exact.max():.3g}."
            )
            journal.write("notes", "quantizing", text=text)

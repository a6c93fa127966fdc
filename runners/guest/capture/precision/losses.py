"""The first tensor that a conversion loses, and the fewest nodes to leave out so that it loses none.

A loss is a finding only if converting again without a few nodes cures it. Four-bit types, and `quantize()`
with a configuration, are not examined.
"""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any, Callable

import numpy as np

from runners.guest.capture.precision import tracing

# By stage, the error past which a tensor is lost. Eight bits cost a tensor about 0.01 and a deep network
# up to 0.1, and float16 a tenth of that.
LOST = {"quantize": 0.3, "float16": 0.05}
# A cure leaves the outputs within this share of that.
_CURED = 1 / 3
# An overflow lasts from the node that squares to the one that divides by the root.
_MOST_LEFT_OUT = 8


@dataclass(frozen=True)
class Loss:
    node: Any  # of the float model
    values: dict[str, Any]  # the float model's tensors
    message: str
    left_out: list[Any]  # nodes; empty if no few cure it
    before: float  # the outputs' error
    after: float


def _spelled(name: str, got: Any, wanted: Any) -> str:
    largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    if not np.isfinite(got[np.isfinite(wanted)]).all():
        return f"`{name}` holds NaN or infinity, where the float model's values reach {largest:.3g}"
    share = tracing.error(got, wanted)
    return f"`{name}` is off by {share:.0%} of its size, where the float model's values reach {largest:.3g}"


def loss(
    source: Any,
    made: Any,
    convert: Callable[[list[Any]], Any],
    feeds: dict[str, Any],
    stage: str,
    deadline: float,
) -> Loss | None:
    """`convert` does the conversion again, without some nodes. None if the outputs are not lost."""
    limit, wanted = LOST[stage], tracing.outputs(source, feeds)
    before = tracing.worst(tracing.outputs(made, feeds), wanted)
    if before <= limit:
        return None
    nodes = [node for node in source.graph.node if node.op_type != "Constant"]
    values = tracing.tensors(source, feeds, [name for node in nodes for name in node.output if name])

    def lost(model: Any) -> list[tuple[Any, str]]:
        seen = tracing.tensors(model, feeds, values)
        named = ((node, name) for node in nodes for name in node.output if name in seen)
        far = [(node, name) for node, name in named if tracing.error(seen[name], values[name]) > limit]
        return [(node, _spelled(name, seen[name], values[name])) for node, name in far]

    def remaining(left_out: list[Any]) -> tuple[Any, float]:
        model = convert(left_out)
        # The CPU hands float16 tensors on in float32, so an overflow that it survives is still no cure.
        overflows = (
            stage == "float16" and tracing.worst(tracing.tensors(model, feeds, values), values) == np.inf
        )
        return model, np.inf if overflows else tracing.worst(tracing.outputs(model, feeds), wanted)

    far = lost(made)
    if not far:
        return None
    (first, message), after = far[0], before
    left_out: list[Any] = []
    while after > limit * _CURED:
        # A node that is left out and still lost reads an inaccurate value, or feeds a node that loses it.
        fresh = [node for node, _ in far if node not in left_out]
        inaccurate = {name for node, _ in far if node in left_out for name in node.output}
        fresh += [node for node in nodes if node not in left_out and inaccurate & set(node.input)]
        read = {name for node in left_out for name in node.input}
        fresh += [node for node in nodes if node not in left_out and read & set(node.output)]
        if not fresh or len(left_out) == _MOST_LEFT_OUT or time.monotonic() > deadline:
            return Loss(first, {**feeds, **values}, message, [], before, before)
        left_out.append(fresh[0])
        model, after = remaining(left_out)
        far = lost(model) if after > limit * _CURED else []
    for node in left_out[-2::-1]:
        fewer = [one for one in left_out if one is not node]
        still = remaining(fewer)[1] if time.monotonic() < deadline else before
        if still <= limit * _CURED:
            left_out, after = fewer, still
    return Loss(first, {**feeds, **values}, message, left_out, before, after)

"""For Loop and Scan on backends without them. Only for up to 128 trips that no condition cuts short."""

import numpy as np

from workers.rewrites.editing import Place, at_places, require
from workers.rewrites.idioms import MOST_UNROLLED, join, static, unsqueeze
from workers.rewrites.inlining import inline

FAMILY = "decomposition"
OPS = "Loop Scan"


@at_places
def unroll_loop(at: Place) -> list[str]:
    """Unroll the {op}."""
    body, loop = at.get("body"), at.node.op_type == "Loop"
    require(loop or at.opsets[""] >= 9)
    require(not any(name.startswith("scan_") and any(a.ints) for name, a in at.attributes().items()))
    carried = len(at.node.input) - (2 if loop else at.get("num_scan_inputs"))
    state, scanned = (at.node.input[2:], []) if loop else (at.node.input[:carried], at.node.input[carried:])
    trips = at.value(at.input(0)).item() if loop else static(at, scanned[0], 0)
    require(0 < trips <= MOST_UNROLLED)
    going, rows = at.input(1) or at.constant(True), []
    for trip in range(trips):
        inputs = [*state, *(at.Gather(x, trip) for x in scanned)]
        if loop:
            require(not at.input(1) or at.value(going))
            inputs = [at.constant(trip, np.int64), going, *inputs]
        outputs = inline(at, body, {formal.name: x for formal, x in zip(body.input, inputs, strict=True)})
        going = outputs.pop(0) if loop else going
        state = outputs[:carried]
        rows.append([unsqueeze(at, y, [0]) for y in outputs[carried:]])
    return [*state, *(join(at, column, 0) for column in zip(*rows, strict=True))]

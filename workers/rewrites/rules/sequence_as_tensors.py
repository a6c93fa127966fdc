"""For a sequence that is built and read in one graph, on backends without sequences.

Not where its length or a position in it is known only at run time.
"""

import itertools
from typing import Any

import numpy as np

from workers.rewrites.editing import Place, at_places, require
from workers.rewrites.idioms import cut, join, producer, rank, static, unsqueeze

FAMILY = "fusion"
OPS = "SequenceAt SequenceLength ConcatFromSequence"


def members(at: Place, sequence: str) -> list[str]:
    """The tensors in a sequence."""
    node = producer(at, sequence)
    given = [name for name in node.input if name]
    if node.op_type in ("SequenceConstruct", "SequenceEmpty"):
        return given
    if node.op_type in ("SequenceInsert", "SequenceErase"):
        found, inserts = members(at, given[0]), node.op_type == "SequenceInsert"
        position = at.value(given[-1]).item() if len(given) > 1 + inserts else len(found) - (not inserts)
        position += len(found) if position < 0 else 0
        return [*found[:position], *given[1 : 1 + inserts], *found[position + (not inserts) :]]
    require(node.op_type == "SplitToSequence")
    stated = {attribute.name: attribute.i for attribute in node.attribute}
    x, axis = given[0], stated.get("axis", 0) % rank(at, given[0])
    length, split = static(at, x, axis), at.value(given[1]) if given[1:] else np.array(1)
    if not given[1:] and not stated.get("keepdims", 1):
        return [at.Gather(x, index, axis=axis) for index in range(length)]
    edges = [0, *np.cumsum(split).tolist()] if split.ndim else [*range(0, length, split.item()), length]
    return [cut(at, x, axis, start, end) for start, end in itertools.pairwise(edges)]


@at_places
def sequence_as_tensors(at: Place) -> Any:
    """Give the {op} the tensors of its sequence directly."""
    found = members(at, at.input(0))
    if at.node.op_type == "SequenceLength":
        return at.constant(len(found), np.int64)
    if at.node.op_type == "SequenceAt":
        return found[at.value(at.input(1)).item()]
    axis = at.get("axis")
    return join(at, [unsqueeze(at, x, [axis] if at.get("new_axis") else []) for x in found], axis)

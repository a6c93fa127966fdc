"""For importers that give a Range a new symbol, and then cannot broadcast it against the size that it counts.

Only for a step of 1, over a length that follows from shapes and cannot be negative.
"""

import onnx

from workers.rewrites.editing import Place, require, tidy
from workers.rewrites.idioms import clone
from workers.rewrites.sizes import Size, as_vector, computed, known_sizes, never_negative

FAMILY = "sizes"
ONLY = "dynamic"


def range_of_known_length(model: onnx.ModelProto) -> None:
    """Reshape each Range to the length that it is known to have."""
    at, made, changed = Place(model), dict[object, str](), False
    known, graph = known_sizes(at), model.graph
    stated = {node.input[0] for node in graph.node if node.op_type == "Reshape"}
    for at.node in [node for node in graph.node if node.op_type == "Range" and node.output[0] not in stated]:
        if all(name in known for name in at.node.input):
            start, limit, delta = (known[name].item() for name in at.node.input)
            length, at.added = computed("Sub", limit, start), []
            if delta == 1 and isinstance(length, Size) and never_negative(length):
                whole = at.node.input[1]
                shape = as_vector(at, [length], made) if start != 0 else at.Unsqueeze(whole, axes=[0])
                at.replace(graph, [at.Reshape(clone(at, at.node.input)[0], shape)])
                changed = True
    require(changed)
    tidy(model)

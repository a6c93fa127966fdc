"""For backends that cannot make an optional output, or that count on it. Not for one that is read."""

import onnx

from workers.rewrites.editing import Place, at_places, graphs, require
from workers.rewrites.idioms import clone

FAMILY = "normal form"
OPS = "MaxPool Dropout LayerNormalization LSTM GRU RNN"
VARIANTS = ({"verb": "Drop"}, {"verb": "Name"})


@at_places
def optional_outputs(at: Place, verb: str) -> list[str]:
    """{verb} the unused outputs of the {op}."""
    outputs = clone(at, at.node.input)
    if verb == "Name":
        count = len(onnx.defs.get_schema(at.node.op_type, at.opsets[""]).outputs)
        outputs = [name or at.fresh("unused") for name in outputs + [""] * (count - len(outputs))]
    else:
        read = {
            name for graph in graphs(at.model.graph) for node in graph.node for name in node.input if name
        }
        read |= {output.name for graph in graphs(at.model.graph) for output in graph.output}
        while len(outputs) > 1 and at.node.output[len(outputs) - 1] not in read:
            outputs.pop()
    require(outputs != at.added[-1].output)
    at.added[-1].output[:] = outputs
    return outputs

"""Which of a model's inputs are parameters, such as axes or a shape, rather than data."""

from collections.abc import Collection

import numpy as np
import onnx

from runners.formats import graphs
from runners.spec import Values
from workers.onnx.graph.view import SHAPE_OPS, View, free_inputs, identity

# The standard's names for inputs that say how an op works, rather than what it works on.
ROLES = frozenset(
    """K M axes axis block_shape constant_value delta depth dft_length ends frame_length frame_step
    image_shape iou_threshold k limit lower_edge_hertz max max_output_boxes_per_class min num_mel_bins
    output_shape pads ratio repeats roi sample_rate scales score_threshold sequence_lens shape size sizes
    split start starts steps training_mode upper_edge_hertz""".split()  # noqa: SIM905
)
# Pads for a tensor of rank 8 are 16 numbers. Much more than that is data.
LONGEST = 64


def parameters_of(node: onnx.NodeProto, opset: int) -> list[str]:
    if node.op_type == "ConstantOfShape":
        return list(node.input)
    if not onnx.defs.has(node.op_type, opset):
        return []
    formals = onnx.defs.get_schema(node.op_type, opset).inputs
    return [name for name, formal in zip(node.input, formals, strict=False) if name and formal.name in ROLES]


def _sources(view: View, names: list[str]) -> set[str]:
    """The tensors on whose values these depend."""
    seen: set[str] = set()
    while names:
        if (name := names.pop()) not in seen:
            seen.add(name)
            if name in view.producer and view.nodes[view.producer[name]].op_type not in SHAPE_OPS:
                names += view.reads[view.producer[name]]
    return seen


def follows_from_shapes(view: View, name: str) -> bool:
    """Whether a tensor depends on the values of no input."""
    return _sources(view, [name]).isdisjoint(each.name for each in free_inputs(view.model.graph))


def parameters(view: View, feeds: Values, near: Collection[str] | None = None) -> Values:
    """The feeds that act as parameters: anywhere, or of the nodes in `near` and those that feed them."""
    opset, upstream = graphs.opset(view.model), _sources(view, list(near or ()))
    nodes = [node for node in view.nodes if near is None or identity(node) in upstream]
    reached = _sources(view, [name for node in graphs.walk(nodes) for name in parameters_of(node, opset)])
    # What a condition is computed from is data, so it counts only where it is a feed itself.
    branching = (node for node in graphs.walk(nodes) if node.op_type in ("If", "Loop"))
    reached |= {node.input[node.op_type == "Loop"] for node in branching}
    small = {k: v for k, v in feeds.items() if isinstance(v, np.ndarray) and v.size <= LONGEST}
    return {name: value for name, value in small.items() if name in reached and value.ndim <= 1}

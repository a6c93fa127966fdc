"""For backends that need static shapes. A last resort: the model then takes only the reporter's sizes."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from workers.rewrites.editing import SMALL, Place, inferred, prune, require, store_shapes

FAMILY = "interface"
GIVEN = "shapes"
COST = "the model takes only {shapes}. To fix other shapes, add them to the script's arguments in that form"


def fold_shapes(model: onnx.ModelProto) -> bool:
    """Turn small tensors that follow from static shapes into constants. False if there are none."""
    at, graph, folded = Place(model), model.graph, {}
    outputs, derived = {output.name for output in graph.output}, set[str]()
    for index, node in enumerate(graph.node):
        name = node.output[0]
        if name in at.constants and (node.op_type in ("Shape", "Size") or derived.intersection(node.input)):
            derived.update(node.output)
            plain = len(node.output) == 1 and name not in outputs and at.is_static(name)
            if plain and at.elements(name) <= SMALL:
                value = np.asarray(at.value(name), at.dtype(name))
                folded[index] = at.constants[name] = numpy_helper.from_array(value, name)
    for index in reversed(folded):
        del graph.node[index]
        graph.initializer.append(folded[index])
        model.ir_version = max(model.ir_version, 4)
    prune(model)
    return bool(folded)


def fix_dimensions(model: onnx.ModelProto, shapes: dict[str, list[int]]) -> None:
    """Fix the dynamic dimensions of the inputs."""
    inputs = [value for value in model.graph.input if value.name in shapes]
    require(inputs)
    for value in inputs:
        dims = zip(value.type.tensor_type.shape.dim, shapes[value.name], strict=False)
        require(all(dim.dim_value <= 0 or dim.dim_value == size for dim, size in dims))
        value.type.CopyFrom(
            helper.make_tensor_type_proto(value.type.tensor_type.elem_type, shapes[value.name])
        )
    while fold_shapes(model):  # each round lets inference find more
        pass
    for output, found in zip(model.graph.output, inferred(model).output, strict=True):
        output.type.CopyFrom(found.type)
    if model.graph.value_info:
        store_shapes(model)

"""For a backend that lacks a random op. It is also how two models are given the same noise.

Where the shape is dynamic the input is a long vector, of which each run takes as much as it needs, starting
over at its end. Not for Multinomial or Dropout, nor inside a body, which draws anew each time that it runs.
"""

import numpy as np
import onnx
from onnx import helper

from workers.rewrites.editing import Place, require, tidy
from workers.rewrites.idioms import arange, shape_tensor, sizes, total

FAMILY = "interface"
COST = (
    "the model has a further input for each random op, which you fill with fresh noise for each run: "
    "standard normal if its name ends in `normal`, and from 0 to 1 if it ends in `uniform`"
)
ONLY = "noise"
DRAWING = ("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli")
# A minute of speech takes about as many.
POOL = 1 << 20


def drawn(at: Place, number: int) -> str:
    op, like = at.node.op_type, at.input(0)
    dtype = helper.tensor_dtype_to_np_dtype(at.get("dtype")) if at.get("dtype") else at.dtype(like)
    dims = sizes(at, like) if like else at.get("shape")
    dynamic = any(isinstance(dim, str) for dim in dims)
    x = f"noise_{number}_{'normal' if 'Normal' in op else 'uniform'}"
    require(x not in at.types)
    declared = helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, [POOL] if dynamic else dims)
    at.model.graph.input.append(declared)
    at.types[x] = declared.type
    if dynamic:
        x = at.Gather(x, at.Mod(arange(at, total(at, dims, "Mul")), POOL))
        x = at.Reshape(x, shape_tensor(at, dims))
        at.types[x] = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [None] * len(dims))
    if op == "Bernoulli":
        return at.cast(at.Less(x, at.cast(like, np.float32)), dtype)
    low = at.get("mean" if "Normal" in op else "low")
    width = at.get("scale") if "Normal" in op else at.get("high") - low
    x = at.Mul(x, width) if width != 1 else x
    return at.cast(at.Add(x, low) if low else x, dtype)


def noise_as_input(model: onnx.ModelProto) -> None:
    """Make the random noise an input."""
    at, graph = Place(model), model.graph
    nodes = [node for node in graph.node if node.op_type in DRAWING and not node.domain]
    require(nodes)
    for number, at.node in enumerate(nodes):
        at.added = []
        at.replace(graph, [drawn(at, number)])
    tidy(model)

"""How much rounding a graph's types and depth allow."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx

from runners.formats import graphs
from workers.onnx.graph.view import View
from workers.search.comparison import Tolerance

# Errors add up as the square root of the depth; the bounds allow for this many nodes.
DEPTH = 16
# Their integer results are roundings of real numbers, and may be one step apart.
QUANTIZING = ("QuantizeLinear", "DynamicQuantize", "QLinear", "QGemm", "QAttention")


def tolerance_of(view: View, values: Iterable[Any] = (), coarse: bool = False) -> Tolerance:
    """For a graph's outputs. `values` are its inputs, and `coarse` is the backend's `coarse_float32`."""
    kinds = {weight.data_type for weight in view.weights.values()}
    kinds |= {graphs.element_type(value) for value in values if isinstance(value, np.ndarray)}
    kinds |= {
        a.i for n in graphs.walk(view.nodes) if n.op_type == "Cast" for a in n.attribute if a.name == "to"
    }
    by_kind = {
        onnx.TensorProto.BFLOAT16: "bfloat16",
        onnx.TensorProto.FLOAT16: "float16",
        onnx.TensorProto.FLOAT: "float16" if coarse else "float32",
    }
    coarsest = next((name for kind, name in by_kind.items() if kind in kinds), "float64")
    steps = int(any(op.startswith(QUANTIZING) for op in view.ops))
    return Tolerance(coarsest, max(1, math.sqrt(view.depth / DEPTH)), steps)

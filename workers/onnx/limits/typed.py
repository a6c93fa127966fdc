"""A graph with its inferred types, arranged for asking about one node at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import onnx
from onnx import helper, numpy_helper

from runners.formats import graphs
from workers.onnx.graph.view import View

Shape = tuple[int | str | None, ...]
# Pads, axes and scales are the only constants that a limit reads.
SMALL_BYTES = 512


def is_static(shape: Shape | None) -> bool:
    return shape is not None and all(isinstance(size, int) and size >= 0 for size in shape)


class Typed(View):
    def __init__(self, model: onnx.ModelProto, inferred: Mapping[str, onnx.TypeProto] | None = None) -> None:
        super().__init__(model)
        graph = model.graph
        self.opset = graphs.opset(model)
        self.types = {value.name: value.type for value in (*graph.value_info, *graph.input, *graph.output)}
        self.types.update(inferred or {})
        self.types.update(
            (name, helper.make_tensor_type_proto(w.data_type, w.dims)) for name, w in self.weights.items()
        )
        self.fed = [name for name in self.inputs if name not in self.weights]
        # From IR 4, a weight that is listed as an input can be replaced at run time.
        self.fixed = self.weights.keys() - (self.inputs.keys() if model.ir_version >= 4 else ())

    def dtype(self, name: str) -> str | None:
        element = self.types[name].tensor_type.elem_type if name in self.types else 0
        if not element or element not in onnx.TensorProto.DataType.values():
            return None
        word = onnx.TensorProto.DataType.Name(element).lower()
        return {"float": "float32", "double": "float64"}.get(word, word)

    def shape(self, name: str) -> Shape | None:
        """None if even the rank is unknown."""
        if name not in self.types or not self.types[name].tensor_type.HasField("shape"):
            return None
        dimensions = self.types[name].tensor_type.shape.dim
        return tuple(d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in dimensions)

    def spell(self, name: str) -> str:
        """A value's type as a comment spells it."""
        shape = self.shape(name)
        sizes = "" if shape is None else f"[{','.join('?' if size is None else str(size) for size in shape)}]"
        return f"`{self.dtype(name) or '?'}{sizes}`"


@dataclass(frozen=True)
class TypedNode:
    """One node in its graph. Inputs are asked for by position."""

    view: Typed
    node: onnx.NodeProto

    def name(self, index: int) -> str:
        return self.node.input[index] if index < len(self.node.input) else ""

    def has(self, index: int) -> bool:
        return bool(self.name(index))

    def dtype(self, index: int = 0) -> str | None:
        return self.view.dtype(self.name(index))

    def shape(self, index: int = 0) -> Shape:
        return self.view.shape(self.name(index)) or ()

    def rank(self, index: int = 0) -> int:
        return len(self.shape(index))

    def static(self, index: int = 0) -> bool:
        return is_static(self.shape(index))

    def constant(self, *indexes: int) -> bool:
        """Each of these inputs is a constant, or is left out."""
        return all(self.name(index) in self.view.fixed for index in indexes if self.has(index))

    def values(self, index: int) -> list[Any]:
        """A small constant's values, or none."""
        weight = self.view.weights.get(self.name(index))
        if weight is None or weight.external_data or len(weight.raw_data) > SMALL_BYTES:
            return []
        return list(numpy_helper.to_array(weight).ravel().tolist())

    def get(self, name: str, default: Any = None) -> Any:
        return graphs.attributes(self.node).get(name, default)

    def maker(self) -> str | None:
        """The op that makes the first input."""
        at = self.view.producer.get(self.name(0))
        return None if at is None else self.view.nodes[at].op_type

"""What a graph computes from its dynamic dimensions, and how those dimensions are related."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx

from runners.spec import Values
from workers.onnx.graph.inputs import has_fixed_shape
from workers.onnx.graph.view import SHAPE_OPS, View

# Pads for a tensor of rank 8 are 16 numbers. A longer tensor is data.
LONGEST_SIZES = 16
# They make data of sizes, however few its elements happen to be in one run.
FILLING = frozenset({"Range", "Expand", "Tile"})


@dataclass(frozen=True)
class Dynamics:
    """`elsewhere` gives every tensor of a run at other sizes, or nothing if the model takes no others."""

    view: View
    values: Values
    types: Mapping[str, onnx.TypeProto]
    elsewhere: Callable[[], Values]

    @cached_property
    def varying(self) -> set[str]:
        """Tensors that depend on no input's values, and yet are no constants."""

        def is_open(name: str) -> bool:
            declared = self.view.inputs.get(name)
            kind = declared.type if declared else self.types.get(name, onnx.TypeProto())
            return name not in self.view.weights and not has_fixed_shape(kind.tensor_type)

        nodes = enumerate(self.view.nodes)
        measuring = (i for i, node in nodes if node.op_type in SHAPE_OPS and any(map(is_open, node.input)))
        return self.view.downstream(measuring) & self.view.constant

    @cached_property
    def sizing(self) -> set[int]:
        """The nodes that compute with dynamic sizes. Importers follow these as symbols."""
        found: set[int] = set()

        def is_short(name: str, rank: int = 2) -> bool:
            value, weight = self.values.get(name), self.view.weights.get(name)
            shape = tuple(weight.dims) if weight else value.shape if isinstance(value, np.ndarray) else None
            return shape is not None and len(shape) <= rank and int(np.prod(shape)) <= LONGEST_SIZES

        for index, node in enumerate(self.view.nodes):
            reads, writes = self.view.reads[index], self.view.writes[index]
            if self.varying.isdisjoint(writes) or node.op_type in FILLING:
                continue
            of_sizes = all(self.view.producer[name] in found for name in self.varying.intersection(reads))
            rank = 1 if node.op_type == "ConstantOfShape" else 2
            short = all(map(is_short, reads)) and all(is_short(name, rank) for name in writes)
            if node.op_type in SHAPE_OPS or (of_sizes and short):
                found.add(index)
        return found

    def through_sizes(self, start: Iterable[int], step: Callable[[int], Iterable[int]]) -> list[int]:
        """The parents or the children of some nodes, and those beyond each that only computes a size."""
        found = list(dict.fromkeys(other for index in start for other in step(index)))
        seen = set(found)
        for index in found:
            if index in self.sizing:
                found += (fresh := [other for other in dict.fromkeys(step(index)) if other not in seen])
                seen.update(fresh)
        return found

    def support(self, kept: Iterable[int]) -> set[int]:
        """The nodes that compute the sizes which these read, from the Shape of some tensor on."""
        nodes = self.view.nodes

        def sources(index: int) -> list[int]:
            return [] if nodes[index].op_type in SHAPE_OPS else self.view.parents(index)

        return self.sizing.intersection(self.through_sizes(kept, sources))

    @cached_property
    def _other(self) -> Values:
        return self.elsewhere()

    @cached_property
    def _symbols(self) -> dict[tuple[int, int], str]:
        named = {}
        for name, each in self.view.inputs.items():
            for dim, pair in zip(each.type.tensor_type.shape.dim, self._pairs(name), strict=False):
                if dim.dim_param:
                    named[pair] = dim.dim_param
        return named

    def _pairs(self, name: str) -> list[tuple[int, int]]:
        here, there = self.values.get(name), self._other.get(name)
        if isinstance(here, np.ndarray) and isinstance(there, np.ndarray) and here.ndim == there.ndim:
            return list(zip(here.shape, there.shape, strict=True))
        return []

    def names(self, tensor: str) -> dict[int, str]:
        """By axis, a name for each dimension that varies. Two that are equal in both runs share it."""
        pairs = ((axis, pair) for axis, pair in enumerate(self._pairs(tensor)) if pair[0] != pair[1])
        return {axis: self._symbols.setdefault(pair, f"size_{len(self._symbols)}") for axis, pair in pairs}

"""Makes a model of some of a graph's nodes, fed with the values that they had in the whole."""

from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from runners.formats import graphs
from runners.spec import Values
from workers.onnx.graph.dynamic import Dynamics
from workers.onnx.graph.inputs import is_fixed
from workers.onnx.graph.view import View

# A derived constant that is larger is data rather than a parameter, and is cheaper as an input.
MAX_CONSTANT = 1 << 16


@dataclass(frozen=True)
class Cut:
    model: onnx.ModelProto
    feeds: Values  # in the order of its inputs


@dataclass(frozen=True)
class Trace:
    """A graph with its tensors' values, where they could be computed, and their inferred types."""

    view: View
    values: Values
    types: Mapping[str, onnx.TypeProto]
    symbols: Collection[str]  # named dimensions that the backend sees as open
    dynamics: Dynamics | None = None  # if it sees any open dimension

    def describe(self, name: str, loose: bool = False, related: bool = False) -> onnx.ValueInfoProto:
        """A tensor's type. Dimensions that inference lost are concrete, or if `loose`, open.

        If `related`, those of them that vary are named, so that equal ones are known to be equal.
        """
        value, inferred = self.values.get(name), self.types.get(name, onnx.TypeProto())
        if not isinstance(value, np.ndarray) or inferred.HasField("optional_type"):
            known = inferred if inferred.WhichOneof("value") else graphs.type_of(value)
            return helper.make_value_info(name, known) if known else onnx.ValueInfoProto(name=name)
        shape: list[Any] = list(value.shape)
        dims = inferred.tensor_type.shape.dim
        if len(dims) == value.ndim:
            for axis, dim in enumerate(dims):
                if dim.dim_param in self.symbols or (loose and not is_fixed(dim)):
                    shape[axis] = dim.dim_param or None
        elif loose:
            shape = [None] * value.ndim
        settled = len(dims) == value.ndim and all(is_fixed(d) or d.dim_param in self.symbols for d in dims)
        if related and self.dynamics and not settled:
            for axis, symbol in self.dynamics.names(name).items():
                shape[axis] = symbol
        return helper.make_tensor_value_info(name, graphs.element_type(value), shape)

    def cut(self, kept: Collection[int], loose: bool = False, symbolic: bool = False) -> Cut | None:
        """None if it would need a value that is not known.

        Whatever follows from shapes becomes a constant, unless the cut is to be `symbolic`, as the backend
        sees the whole model: it then takes along the nodes that compute the dynamic sizes which it reads.
        """
        view, chosen = self.view, set(kept)
        dynamics = self.dynamics if symbolic else None
        chosen |= dynamics.support(kept) if dynamics else set()
        constant = view.constant - dynamics.varying if dynamics else view.constant
        needed = dict.fromkeys(name for i in sorted(chosen) for name in view.reads[i])
        chosen.update(i for name in needed if (i := view.producer.get(name, -1)) in view.literals)
        made = dict.fromkeys(name for i in sorted(chosen) for name in view.writes[i])
        # Relations cost a second run of the references, which one node with one input can do without.
        related = bool(dynamics) and max(len(kept), len(needed.keys() - made.keys() - constant)) > 1
        model, feeds = graphs.like(view.model), {}
        graph = model.graph
        graph.node.extend(view.nodes[i] for i in sorted(chosen))
        sparse = {each.values.name: each for each in view.model.graph.sparse_initializer}
        for name in (name for name in needed if name not in made):
            value = self.values.get(name)
            if name in sparse:
                graph.sparse_initializer.append(sparse[name])
            elif name in view.weights and name not in self.values:
                graph.initializer.append(view.weights[name])
                graph.input.extend([view.inputs[name]] if name in view.inputs else [])
            elif name not in self.values:
                return None
            elif name in constant and isinstance(value, np.ndarray) and value.size <= MAX_CONSTANT:
                # Constants must stay constants: importers reject a run-time scale or axis.
                graph.initializer.append(numpy_helper.from_array(value, name))
                if model.ir_version < 4:
                    graph.input.append(self.describe(name))
            else:
                graph.input.append(view.inputs.get(name) or self.describe(name, loose, related))
                feeds[name] = value
        for name in made:
            if name in view.outputs:
                graph.output.append(view.outputs[name])
            elif name not in needed:
                graph.output.append(self.describe(name, loose, related))
        # Some backends cannot do without these, and for others their absence is the bug.
        inner = made.keys() - {output.name for output in graph.output}
        graph.value_info.extend(each for each in view.model.graph.value_info if each.name in inner)
        drop_unused_functions(model)
        return Cut(model, feeds)

    def exposed(self, names: Collection[str]) -> onnx.ModelProto:
        """The whole model, with these tensors as outputs too."""
        model = deepcopy(self.view.model)
        added = [name for name in self.view.producer if name in names and name not in self.view.outputs]
        model.graph.output.extend(self.describe(name, loose=bool(self.symbols)) for name in added)
        return model


def drop_unused_functions(model: onnx.ModelProto) -> None:
    if not model.functions:
        return
    used, pending = set[str](), list(model.graph.node)
    while pending:
        called = {node.op_type for node in graphs.walk(pending)} - used
        used |= called
        pending = [node for function in model.functions if function.name in called for node in function.node]
    for index in reversed(range(len(model.functions))):
        if model.functions[index].name not in used:
            del model.functions[index]

"""What rules edit a model with. The parts that a rewrite uses are copied into its `rewrite.py`."""

import functools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

# Shape inference reads only small constants, such as shapes and axes.
SMALL = 1024
# Folding may not grow a model by more elements than this at one node.
FOLDED = 1 << 22
RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")


class NotApplicable(Exception):
    """The rule does not fit this model."""


def require(condition: object) -> None:
    if not condition:
        raise NotApplicable("this model is not like the one that the rewrite was made for")


def graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """A graph, and the bodies of its If, Loop and Scan nodes."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs(attribute.g)


def inferred(model: onnx.ModelProto) -> onnx.GraphProto:
    """The graph with its shapes inferred, and its weights as inputs so that any size will do."""
    graph = model.graph
    small = [t for t in graph.initializer if math.prod(t.dims) <= SMALL]
    inputs = {v.name: v for v in graph.input}
    inputs |= {t.name: helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in graph.initializer}
    light = helper.make_graph(graph.node, "light", list(inputs.values()), graph.output, small)
    light.value_info.extend(graph.value_info)
    whole = helper.make_model(light, opset_imports=model.opset_import, functions=model.functions)
    return onnx.shape_inference.infer_shapes(whole, data_prop=True).graph


def store_shapes(model: onnx.ModelProto) -> None:
    found = inferred(model).value_info
    del model.graph.value_info[:]
    model.graph.value_info.extend(found)


def declare(model: onnx.ModelProto, tensors: dict[str, tuple[int, list[Any]]]) -> None:
    """Store types and shapes that were seen in a run, where shape inference cannot find them."""
    kept = [value for value in model.graph.value_info if value.name not in tensors]
    del model.graph.value_info[:]
    model.graph.value_info.extend(kept + [helper.make_tensor_value_info(n, *t) for n, t in tensors.items()])


def prune(model: onnx.ModelProto) -> None:
    """Drop the nodes and constants that nothing reads."""
    every, used = list(graphs(model.graph)), set[str]()
    makers = [node for graph in every for node in graph.node]
    needs = {name: [*node.input, *node.output] for node in makers for name in node.output}
    pending = [v.name for graph in every for v in graph.output]
    while pending:
        if (name := pending.pop()) and name not in used:
            used.add(name)
            pending += needs.get(name, [])
    for graph in every:
        for index in reversed([i for i, node in enumerate(graph.node) if used.isdisjoint(node.output)]):
            del graph.node[index]
    used |= {v.name for v in model.graph.input} - {t.name for t in model.graph.initializer}
    for index in reversed([i for i, t in enumerate(model.graph.initializer) if t.name not in used]):
        del model.graph.initializer[index]
    for values in (model.graph.input, model.graph.value_info):
        for index in reversed([i for i, v in enumerate(values) if v.name not in used]):
            del values[index]


def tidy(model: onnx.ModelProto) -> None:
    prune(model)
    if model.graph.value_info:  # some backends rely on stored shapes, so new tensors get theirs
        store_shapes(model)


class Place:
    """A node to replace. `at.Add(x, 1)` adds a node, in the form that the model's opset has for it."""

    node: onnx.NodeProto

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model
        self.opsets = {entry.domain.removesuffix("ai.onnx"): entry.version for entry in model.opset_import}
        self.added: list[onnx.NodeProto] = []
        self.types: dict[str, onnx.TypeProto] = {}
        for graph in graphs(inferred(model)):
            self.types |= {v.name: v.type for v in (*graph.input, *graph.output, *graph.value_info)}
        self.constants: dict[str, Any] = {}  # what each constant comes from: a tensor or a node
        for graph in graphs(model.graph):
            for tensor in graph.initializer:
                self.constants[tensor.name] = tensor
                self.types[tensor.name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
            for node in graph.node:
                for name in node.output:
                    self.types.setdefault(name, onnx.TypeProto())
                if self.is_constant(node):
                    self.constants |= dict.fromkeys(filter(None, node.output), node)

    def __getattr__(self, op: str) -> Callable[..., Any]:
        return functools.partial(self.op, op)

    def input(self, index: int) -> str:
        """The name of one of the node's inputs, empty if it was left out."""
        return self.node.input[index] if index < len(self.node.input) else ""

    def get(self, name: str, default: Any = None) -> Any:
        """A parameter of the node, whether it is an attribute or an input, which must be constant."""
        op = self.node.op_type, self.opsets[self.node.domain], self.node.domain
        found = [a for a in self.node.attribute if a.name == name]
        if onnx.defs.has(*op):  # A backend's own op has no schema here.
            schema = onnx.defs.get_schema(*op)
            for formal, given in zip(schema.inputs, self.node.input, strict=False):
                if formal.name == name and given:
                    return self.value(given).tolist()
            if not found and default is None and name in schema.attributes:
                found = [schema.attributes[name].default_value]
        value = helper.get_attribute_value(found[0]) if found and found[0].type else default
        return value.decode() if isinstance(value, bytes) else value

    def attributes(self, *without: str) -> dict[str, Any]:
        return {a.name: a for a in self.node.attribute if a.name not in without}

    def dtype(self, name: str) -> Any:
        require(self.types[name].tensor_type.elem_type)
        return helper.tensor_dtype_to_np_dtype(self.types[name].tensor_type.elem_type)

    def shape(self, name: str) -> list[Any]:
        """A number for each static dimension, and None for the others."""
        tensor = self.types[name].tensor_type
        require(tensor.HasField("shape"))
        return [
            d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else None for d in tensor.shape.dim
        ]

    def is_static(self, name: str) -> bool:
        return self.types[name].tensor_type.HasField("shape") and None not in self.shape(name)

    def is_constant(self, node: onnx.NodeProto) -> bool:
        if node.op_type in ("Shape", "Size"):
            return self.is_static(node.input[0])
        plain = not node.op_type.startswith(RANDOM) and not any(a.HasField("g") for a in node.attribute)
        return plain and all(name in self.constants for name in node.input if name)

    def value(self, name: str) -> Any:
        require(name in self.constants)
        source = self.constants[name]
        if isinstance(source, onnx.TensorProto):
            return numpy_helper.to_array(source)
        if source.op_type in ("Shape", "Size"):
            feeds = {source.input[0]: np.broadcast_to(0, self.shape(source.input[0]))}
        else:
            feeds = {given: self.value(given) for given in source.input if given}
        from onnx.reference import ReferenceEvaluator  # slow to import, and often not needed

        alone = helper.make_graph([source], "constant", [], [helper.make_empty_tensor_value_info(name)])
        return ReferenceEvaluator(alone, opsets=self.opsets).run([name], feeds)[0]  # type: ignore[index]

    def fresh(self, kind: str) -> str:
        stem = f"{next(filter(None, self.node.output))}/{kind}"
        name, count = stem, 1
        while name in self.types:
            name, count = f"{stem}_{count}", count + 1
        self.types[name] = onnx.TypeProto()
        return name

    def constant(self, value: Any, dtype: Any = None) -> str:
        tensor = numpy_helper.from_array(np.asarray(value, dtype), self.fresh("constant"))
        self.model.graph.initializer.append(tensor)
        self.model.ir_version = max(self.model.ir_version, 4)  # before 4, a constant had to be an input too
        self.constants[tensor.name] = tensor
        self.types[tensor.name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
        return tensor.name

    def cast(self, name: str, dtype: Any) -> str:
        same = self.dtype(name) == dtype
        return name if same else self.Cast(name, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def op(self, op: str, *given: Any, results: int = 1, fold: bool = True, **named: Any) -> Any:
        """Add a node, or its value if that is constant. Numbers take the type of the tensors beside them."""
        require(onnx.defs.has(op, self.opsets[""]))
        schema = onnx.defs.get_schema(op, self.opsets[""])
        inputs = [*given, *(named.pop(formal.name, "") for formal in schema.inputs[len(given) :])]
        kinds = [schema.inputs[min(i, len(schema.inputs) - 1)].type_str for i in range(len(inputs))]
        tensors = {kind: x for kind, x in zip(kinds, inputs, strict=True) if isinstance(x, str) and x}
        for i, x in enumerate(inputs):
            if not isinstance(x, str):
                inputs[i] = self.constant(x, self.dtype(tensors[kinds[i]]) if kinds[i] in tensors else None)
        while inputs and not inputs[-1]:
            inputs.pop()
        node = helper.make_node(op, inputs, [self.fresh(op) for _ in range(results)])
        node.name = node.output[0]
        for name, x in named.items():
            node.attribute.append(x if isinstance(x, onnx.AttributeProto) else helper.make_attribute(name, x))
        known = [x for x in inputs if x in self.constants and self.elements(x) <= SMALL]
        data = {x: numpy_helper.from_array(np.asarray(self.value(x))) for x in known}
        types = {x: self.types[x] for x in (*inputs, "") if x in self.types}
        self.types |= onnx.shape_inference.infer_node_outputs(schema, node, types, data)
        outputs = list(node.output)
        largest = FOLDED + sum(self.elements(x) for x in inputs if x in self.constants)
        if fold and self.is_constant(node) and all(self.elements(x) <= largest for x in outputs):
            self.constants |= dict.fromkeys(outputs, node)
            outputs = [self.constant(self.value(x), self.dtype(x)) for x in outputs]
        else:
            self.added.append(node)
        return outputs[0] if results == 1 else outputs

    def elements(self, name: str) -> int:
        return math.prod(self.shape(name)) if self.is_static(name) else 0

    def replace(self, graph: onnx.GraphProto, results: list[str]) -> None:
        """Put the added nodes in the node's place. They take over the names of its outputs."""
        index = next(i for i, node in enumerate(graph.node) if node.output == self.node.output)
        aliases: dict[str, str] = {}
        for old, new in zip(self.node.output, results, strict=False):
            if old and new not in aliases and any(new in node.output for node in self.added):
                aliases[new] = old
            elif any(v.name == old for v in graph.output):
                self.added.append(helper.make_node("Identity", [new], [old], self.fresh("Identity")))
            elif old:
                aliases[old] = aliases.get(new, new)
        del graph.node[index]
        for offset, node in enumerate(self.added):
            graph.node.insert(index + offset, node)
        for node in (node for inner in graphs(graph) for node in inner.node):
            for names in (node.input, node.output):
                if not aliases.keys().isdisjoint(names):
                    names[:] = [aliases.get(name, name) for name in names]


def at_places(rule: Callable[..., Any]) -> Callable[..., None]:
    """Turn a function of one place into one of a model and its places, each named by an output."""

    @functools.wraps(rule)
    def change(model: onnx.ModelProto, places: list[str], **arguments: Any) -> None:
        at = Place(model)
        found = [(g, n) for g in graphs(model.graph) for n in g.node if set(n.output).intersection(places)]
        require(len(found) >= len(places))
        for graph, node in found:
            at.node, at.added = node, []
            results = rule(at, **arguments)
            at.replace(graph, [results] if isinstance(results, str) else results)
        tidy(model)

    return change


def convert(rewrite: Callable[[onnx.ModelProto], None], source: str, target: str) -> None:
    """Rewrite a file. Weights that were kept beside the model are kept beside the new one."""
    try:
        model = onnx.load(source, "protobuf", load_external_data=False)
    except DecodeError:
        raise NotApplicable(f"{source} is not an ONNX model") from None
    external = any(t.external_data for graph in graphs(model.graph) for t in graph.initializer)
    onnx.load_external_data_for_model(model, str(Path(source).parent))
    rewrite(model)
    weights = Path(f"{target}.data")
    if external:
        weights.unlink(missing_ok=True)  # onnx would append to it
        for tensor in (t for graph in graphs(model.graph) for t in graph.initializer):
            if tensor.HasField("raw_data") and math.prod(tensor.dims) > SMALL:
                onnx.external_data_helper.set_external_data(tensor, weights.name)
    onnx.save(model, target, "protobuf")

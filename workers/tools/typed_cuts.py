"""Parts of a graph that need only types, since a tool runs nothing and its model may not run at all."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

import onnx
from onnx import helper

from runners.formats import graphs
from workers.onnx.graph.cut import drop_unused_functions
from workers.onnx.graph.view import View

Types = Mapping[str, onnx.TypeProto]
# Shapes, axes and scales are this small. Inference reads their values, and of larger weights only the type.
_PARAMETER_SIZE = 64


def declared(graph: onnx.GraphProto) -> dict[str, onnx.TypeProto]:
    ports = (*graph.value_info, *graph.output, *graph.input)
    weights = {one.name: helper.make_tensor_type_proto(one.data_type, one.dims) for one in graph.initializer}
    return {**weights, **{one.name: one.type for one in ports if one.type.WhichOneof("value")}}


def cut(view: View, kept: Collection[int], types: Types, weights: bool = True) -> onnx.ModelProto:
    """What the kept nodes read from others becomes an input. Without `weights`, so do large initializers."""
    source, chosen = view.model.graph, set(kept)
    needed = dict.fromkeys(name for i in sorted(chosen) for name in view.reads[i])
    chosen.update(i for name in needed if (i := view.producer.get(name, -1)) in view.literals)
    made = dict.fromkeys(name for i in sorted(chosen) for name in view.writes[i])
    model = graphs.like(view.model)
    graph = model.graph
    graph.node.extend(view.nodes[i] for i in sorted(chosen))
    graph.sparse_initializer.extend(one for one in source.sparse_initializer if one.values.name in needed)

    def port(name: str) -> onnx.ValueInfoProto:
        return helper.make_value_info(name, types[name]) if name in types else onnx.ValueInfoProto(name=name)

    for name in (name for name in needed if name not in made):
        weight = view.weights.get(name)
        if weight is not None and (weights or math.prod(weight.dims) <= _PARAMETER_SIZE):
            graph.initializer.append(weight)
            graph.input.extend([view.inputs[name]] if name in view.inputs else [])
        elif name in view.inputs or name in view.producer or weight is not None:
            graph.input.append(view.inputs.get(name) or port(name))
    for name in made:
        if name in view.outputs:
            graph.output.append(view.outputs[name])
        elif name not in needed and name in types and _is_whole(types[name]):
            graph.output.append(port(name))
    inner = made.keys() - {one.name for one in graph.output}
    graph.value_info.extend(one for one in source.value_info if one.name in inner)
    drop_unused_functions(model)
    return model


def _is_whole(kind: onnx.TypeProto) -> bool:
    """The checker refuses an output with no shape, and allows a graph with no output."""
    return not kind.HasField("tensor_type") or kind.tensor_type.HasField("shape")


def insides(model: onnx.ModelProto, node: onnx.NodeProto, types: Types) -> list[onnx.ModelProto]:
    """The node's bodies, or the function that it calls, each as a model of its own."""
    found = []
    for body in graphs.bodies(node):
        inner = graphs.like(model)
        inner.graph.CopyFrom(body)
        del inner.graph.output[:]
        own = {*declared(body), *(name for one in body.node for name in one.output)}
        for name in (name for name in graphs.reads(node) if name in types and name not in own):
            inner.graph.input.append(helper.make_value_info(name, types[name]))
        found.append(inner)
    for function in model.functions:
        if (function.domain, function.name) == (node.domain, node.op_type):
            found.append(_called(model, function, node, types))
    return found


def _called(
    model: onnx.ModelProto, function: onnx.FunctionProto, call: onnx.NodeProto, types: Types
) -> onnx.ModelProto:
    inner = graphs.like(model)
    domains = {one.domain for one in inner.opset_import}
    inner.opset_import.extend(one for one in function.opset_import if one.domain not in domains)
    inner.graph.node.extend(function.node)
    pairs = zip(function.input, call.input, strict=False)
    inner.graph.input.extend(
        helper.make_value_info(own, types[given]) for own, given in pairs if given in types
    )
    values = {one.name: one for one in (*function.attribute_proto, *call.attribute)}
    for node in inner.graph.node:
        for attribute in [one for one in node.attribute if one.ref_attr_name]:
            node.attribute.remove(attribute)
            if attribute.ref_attr_name in values:
                node.attribute.append(values[attribute.ref_attr_name])
                node.attribute[-1].name = attribute.name
    return inner

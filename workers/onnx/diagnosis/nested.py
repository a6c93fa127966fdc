"""What lies inside an If, Loop, Scan or function call, as models with the values that they get."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper

from runners.formats import graphs
from runners.spec import Values
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.graph.cut import Cut, Trace
from workers.onnx.graph.files import array
from workers.onnx.graph.view import View

# Each costs a trial. A bug in a body nearly always shows at once, or when a carried value first grows.
MOST_ITERATIONS = 8


def _lifted(sample: Sample, graph: onnx.GraphProto, given: Values) -> Cut | None:
    """A body as a whole model. What it reads from outside stays constant if it was."""
    outer, model = sample.trace, graphs.like(sample.model)
    captured = graphs.reads(helper.make_node("If", [], [], body=graph))
    model.graph.CopyFrom(graph)
    model.graph.ClearField("input")
    model.graph.initializer.extend(outer.view.weights[n] for n in captured if n in outer.view.weights)
    values = {**{name: outer.values[name] for name in captured if name in outer.values}, **given}
    view = View(model)
    view.constant.update(outer.view.constant.intersection(captured))
    cut = Trace(view, values, outer.types, outer.symbols).cut(view.units)
    if cut is None:
        return None
    # Bodies may leave their outputs without types, which whole models may not.
    results = Sample.of(sample.engine, cut).trace
    for output in cut.model.graph.output:
        if output.name in results.values:
            output.CopyFrom(results.describe(output.name))
    return cut


def _iterations(
    sample: Sample, body: onnx.GraphProto, rounds: Iterator[list[Any]], state: list[Any], first: int
) -> Iterator[Cut]:
    """`rounds` gives each iteration's other inputs, and `state` goes at `first` among them."""
    for others in itertools.islice(rounds, MOST_ITERATIONS):
        arguments = [*others[:first], *state, *others[first:]]
        given = dict(zip((each.name for each in body.input), arguments, strict=False))
        if not (cut := _lifted(sample, body, given)):
            return
        yield cut
        values = {**given, **Sample.of(sample.engine, cut).trace.values}
        state = [values.get(output.name) for output in body.output[: len(state)]]
        if any(value is None for value in state) or (first and not np.all(state[0])):
            return


def _function(
    sample: Sample, node: onnx.NodeProto, function: onnx.FunctionProto, inputs: Sequence[Any]
) -> Cut | None:
    body = onnx.GraphProto(name=function.name, node=function.node)
    body.output.extend(onnx.ValueInfoProto(name=name) for name in function.output)
    given = {name: value for name, value in zip(function.input, inputs, strict=False) if value is not None}
    attributes = {each.name: each for each in (*function.attribute_proto, *node.attribute)}
    for inner in graphs.walk(body.node):
        inner.input[:] = [name if name in given or name not in function.input else "" for name in inner.input]
        for each in [each for each in inner.attribute if each.ref_attr_name]:
            if (bound := attributes.get(each.ref_attr_name)) is None:
                inner.attribute.remove(each)
            else:
                name = each.name
                each.CopyFrom(bound)
                each.name = name
    for formal, actual in zip(function.input, node.input, strict=False):
        if actual in sample.view.constant and isinstance(given.get(formal), np.ndarray):
            body.initializer.append(onnx.numpy_helper.from_array(given.pop(formal), formal))
    cut = _lifted(sample, body, given)
    if cut:
        declared = {entry.domain for entry in cut.model.opset_import}
        cut.model.opset_import.extend(
            entry for entry in function.opset_import if entry.domain not in declared
        )
    return cut


def insides(sample: Sample, unit: int) -> Iterator[Cut]:
    """The likeliest first. Nothing for a plain node."""
    view, node = sample.view, sample.view.nodes[unit]
    function = next(
        (f for f in sample.model.functions if (f.domain, f.name) == (node.domain, node.op_type)), None
    )
    if not (function or any(graphs.bodies(node))):
        return
    known, given = sample.trace.values, graphs.attributes(node)
    inputs = [
        array(view.weights[n], sample.engine.models) if n in view.weights else known.get(n)
        for n in node.input
    ]
    if function:
        yield from filter(None, [_function(sample, node, function, inputs)])
    elif node.op_type == "If":
        order = ("then_branch", "else_branch") if np.all(inputs[0]) else ("else_branch", "then_branch")
        yield from filter(None, (_lifted(sample, given[branch], {}) for branch in order))
    elif node.op_type == "Loop":
        count = MOST_ITERATIONS if inputs[0] is None else max(int(inputs[0].reshape(-1)[0]), 1)
        rounds = ([np.array(i, np.int64)] for i in range(count))
        yield from _iterations(sample, given["body"], rounds, [np.array(True), *inputs[2:]], 1)
    elif node.op_type == "Scan" and graphs.opset(sample.model) > 8 and all(v is not None for v in inputs):
        count = given["num_scan_inputs"]
        axes, backwards = (given.get(f"scan_input_{name}") or [0] * count for name in ("axes", "directions"))
        scanned = [
            np.moveaxis(np.asarray(value), axis, 0)[:: -1 if back else 1]
            for value, axis, back in zip(inputs[-count:], axes, backwards, strict=False)
        ]
        slices = ([np.array(each) for each in step] for step in zip(*scanned, strict=False))
        yield from _iterations(sample, given["body"], slices, inputs[:-count], 0)

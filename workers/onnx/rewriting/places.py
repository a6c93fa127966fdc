"""Which rules could cure a culprit, and where else in the model the same fault lies."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from runners.errors import NotRun
from runners.formats import graphs
from runners.spec import Values
from workers.onnx.engine import Engine
from workers.onnx.graph.inputs import is_fixed
from workers.onnx.graph.view import View, identity
from workers.onnx.rewriting.parameters import parameters
from workers.onnx.rewriting.probes import open_dimensions
from workers.rewrites.catalogue import Rule, catalogue
from workers.rewrites.script import Step

TensorTypes = dict[str, tuple[int, list[Any]]]


def with_arguments(engine: Engine, step: Step, model: onnx.ModelProto, feeds: Values) -> Step | None:
    """A step that takes the reporter's shapes or values, for this model. None if it has none to give."""
    if step.rule.given == "shapes":
        names = {name for axes in open_dimensions(engine, model, feeds).values() for name, _ in axes}
        given = {name: list(value.shape) for name, value in feeds.items() if name in names}
    elif step.rule.given == "values":
        near = parameters(View(model), feeds, step.places or None)
        given = {name: value.tolist() for name, value in near.items()}
    else:
        return step
    return replace(step, arguments={step.rule.given: given}) if given else None


def _nodes(view: View, culprit: Sequence[str], rule: Rule) -> list[onnx.NodeProto]:
    """The culprit's nodes that a rule fits, and those in their bodies. A fusion may end at a reader."""
    nodes = [node for node in graphs.walk(view.nodes) if identity(node) in culprit]
    nodes += [inner for node in nodes for body in graphs.bodies(node) for inner in graphs.walk(body.node)]
    if rule.family == "fusion":
        nodes += [view.nodes[i] for name in culprit for i in view.readers.get(name, ())]
    fitting = (node for node in nodes if rule.fits(node.op_type) and node.op_type != "Constant")
    return list({identity(node): node for node in fitting}.values())


def candidates(
    engine: Engine, model: onnx.ModelProto, feeds: Values, culprit: Sequence[str], static: bool = False
) -> Iterator[tuple[float, list[tuple[Step, ...]]]]:
    """Each tier, with its recipes: a rule at all of the culprit's nodes of one op."""
    view = View(model)

    def versions(opset: int) -> list[int]:
        ops = (node.op_type for node in graphs.walk(view.nodes) if identity(node) in culprit)
        return [onnx.defs.has(op, opset) and onnx.defs.get_schema(op, opset).since_version for op in ops]

    def variants(rule: Rule) -> Iterable[Mapping[str, Any]]:
        if rule.family != "opset":
            return rule.variants
        if not culprit:  # The nearest opset changes the fewest nodes.
            return sorted(rule.variants, key=lambda each: abs(each["opset"] - graphs.opset(model)))
        # One opset for each other version of the culprit's ops.
        distinct = {tuple(versions(each["opset"])): each for each in reversed(rule.variants)}
        distinct.pop(tuple(versions(graphs.opset(model))), None)
        return [each for each in rule.variants if each in distinct.values()]

    def expanded(opset: int) -> list[Step]:
        """Steps that replace the ops which an older opset lacks."""
        newer: dict[str, list[str]] = {}
        for node in graphs.walk(view.nodes):
            if not node.domain and onnx.defs.has(node.op_type) and not onnx.defs.has(node.op_type, opset):
                newer.setdefault(node.op_type, []).append(identity(node))
        return [Step(catalogue()["function_body"], tuple(places), op=op) for op, places in newer.items()]

    def recipes(rule: Rule) -> Iterator[tuple[Step, ...]]:
        too_old = graphs.opset(model) < rule.opset
        first = [Step(catalogue()["change_opset"], arguments={"opset": rule.opset})] if too_old else []
        groups = {"": list(culprit)} if not rule.ops else {}
        for node in _nodes(view, culprit, rule):
            groups.setdefault(node.op_type, []).append(identity(node))
        for (op, places), arguments in itertools.product(groups.items(), variants(rule)):
            # Where a rule fits only some of the nodes, such as the last Reshape of a chain, each is tried.
            for chosen in [places, *([place] for place in places if rule.ops and 1 < len(places) <= 4)]:
                if step := with_arguments(engine, Step(rule, tuple(chosen), arguments, op), model, feeds):
                    before = expanded(arguments["opset"]) if rule.family == "opset" and not culprit else []
                    yield (*before, *first, step)

    def tier(rule: Rule) -> float:
        return rule.tier(fused=len(culprit) > 1 and not static)

    floats = (v for v in feeds.values() if isinstance(v, np.ndarray) and v.dtype.kind == "f")
    # Among several nodes, a rule for NaN would cure a bad fusion by chance, and explain nothing.
    about_nan = len(culprit) <= 1 or any(np.isnan(value).any() for value in floats)
    fitting = {"": True, "static": static, "whole graph": not culprit, "NaN": about_nan}
    fitting |= {"dynamic": bool(open_dimensions(engine, model, feeds)), "noise": False}
    rules = sorted((rule for rule in catalogue().values() if fitting[rule.only]), key=tier)
    for level, group in itertools.groupby(rules, tier):
        yield level, [recipe for rule in group for recipe in recipes(rule)]


def types_of(engine: Engine, model: onnx.ModelProto) -> dict[str, onnx.TypeProto]:
    try:
        types = engine.infer(model)
    except NotRun:
        types = {each.name: each.type for each in model.graph.value_info}
    weights = {
        t.name: onnx.helper.make_tensor_type_proto(t.data_type, t.dims) for t in model.graph.initializer
    }
    return types | {each.name: each.type for each in model.graph.input} | weights


def twins(
    view: View, types: dict[str, onnx.TypeProto], step: Step, fused: bool, loosely: bool = False
) -> tuple[str, ...]:
    """The step's places, and every node like one of them in op, attributes, types, ranks and constants.

    For a fault of several nodes, the ops around it must be the same too. `loosely` is for a fault that
    has come back, and so does not depend on ranks or on the numbers in attributes.
    """

    def likeness(index: int) -> tuple[Any, ...]:
        node = view.nodes[index]
        tensors = [types.get(name, onnx.TypeProto()).tensor_type for name in node.input]
        kinds = [(t.elem_type, len(t.shape.dim), all(map(is_fixed, t.shape.dim))) for t in tensors]
        around = [
            sorted({view.nodes[i].op_type for i in side(index)})
            for side in (view.parents, view.children)
            if fused
        ]
        attributes = sorted(attribute.SerializeToString() for attribute in node.attribute)
        constant = [name and name in view.constant for name in node.input]
        if loosely:
            modes = sorted((attribute.name, attribute.s) for attribute in node.attribute)
            return node.domain, modes, [kind[0] for kind in kinds[:1]], constant[:2], around
        return node.domain, attributes, kinds, constant, len(node.output), around

    same_op = [index for index, node in enumerate(view.nodes) if node.op_type == step.op]
    faulty = [likeness(index) for index in same_op if identity(view.nodes[index]) in step.places]
    alike = (identity(view.nodes[index]) for index in same_op if likeness(index) in faulty)
    return tuple(dict.fromkeys([*alike, *step.places]))


def seen_in_a_run(
    engine: Engine, view: View, types: dict[str, onnx.TypeProto], step: Step, feeds: Values
) -> TensorTypes:
    """Types and shapes at the step's places that inference does not find. Sizes that can vary stay open."""
    rigid = not open_dimensions(engine, view.model, feeds) and not parameters(view, feeds)
    nodes = (view.nodes[view.producer[place]] for place in step.places if place in view.producer)

    def lost(name: str) -> bool:
        tensor = types.get(name, onnx.TypeProto()).tensor_type
        return not tensor.HasField("shape") or (rigid and not all(map(is_fixed, tensor.shape.dim)))

    names = [
        name for node in nodes for name in (*node.input, *node.output) if name in view.producer and lost(name)
    ]
    try:
        values = engine.evaluate(view.model, feeds, everything=True).values if names else {}
    except NotRun:
        return {}
    return {
        name: (graphs.element_type(value), list(value.shape) if rigid else [None] * value.ndim)
        for name in names
        if isinstance(value := values.get(name), np.ndarray) and name not in view.outputs
    }

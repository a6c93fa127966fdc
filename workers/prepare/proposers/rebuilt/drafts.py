"""The models that a sketch may stand for, the least guessed first. Pure: nothing is run here."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import onnx
from onnx import helper, numpy_helper
from onnx.defs import OpSchema

from workers.contracts.sketch import Attribute, Operand, PrintedNode, Sizes, Sketch
from workers.prepare.proposers.rebuilt import operands

# onnxruntime loads none that is older.
OLDEST_OPSET = 7
# Every dimension is 2, so that most ops' operands fit each other.
_SHAPES = tuple((2,) * rank for rank in (4, 2, 3, 1, 5, 6, 0))
_MOST_ELEMENTS = 1 << 20
# Of opset, shape, types and attributes, at most so many differ from the likeliest at once.
_MOST_GUESSES = 3
_Option = OpSchema.FormalParameterOption


@dataclass(frozen=True)
class ModelDraft:
    """The first operand is the model's input, and the others that no node computes are weights."""

    nodes: tuple[PrintedNode, ...]
    opset: int

    @property
    def leaves(self) -> dict[str, Operand]:
        made = {name for node in self.nodes for name in node.outputs}
        return {one.name: one for node in self.nodes for one in node.inputs if one.name not in made}

    def with_type(self, names: Sequence[str], dtype: str) -> "ModelDraft":
        def retyped(node: PrintedNode) -> PrintedNode:
            inputs = tuple(Operand(o.name, dtype, o.shape) if o.name in names else o for o in node.inputs)
            return PrintedNode(node.op, inputs, node.outputs, node.attributes)

        return replace(self, nodes=tuple(map(retyped, self.nodes)))

    def without(self, attribute: str) -> "ModelDraft":
        nodes = (
            PrintedNode(n.op, n.inputs, n.outputs, {k: v for k, v in n.attributes.items() if k != attribute})
            for n in self.nodes
        )
        return replace(self, nodes=tuple(nodes))


def schema_of(op: str, opset: int) -> OpSchema:
    """The op's version in that opset, or else its first."""
    known = opsets(op)
    return onnx.defs.get_schema(op, opset if opset >= known[-1] else known[-1])


def opsets(op: str) -> list[int]:
    """The first opset of each of its versions, the newest first. Empty unless the standard has the op."""
    found, opset = [], onnx.defs.onnx_opset_version()
    while opset >= OLDEST_OPSET and onnx.defs.has(op, opset):
        since = onnx.defs.get_schema(op, opset).since_version
        found.append(max(since, OLDEST_OPSET))
        opset = since - 1
    return found


def parameter(schema: OpSchema, index: int) -> OpSchema.FormalParameter:
    """The last one stands for any beyond it."""
    return schema.inputs[min(index, len(schema.inputs) - 1)]


def drafts(sketch: Sketch, error: str) -> Iterator[ModelDraft]:
    def usable(op: str) -> bool:
        return bool(opsets(op)) and all(schema_of(op, one).inputs for one in opsets(op))

    if sketch.nodes and all(usable(node.op) for node in sketch.nodes):
        versions = sorted({one for node in sketch.nodes for one in opsets(node.op)}, reverse=True)
        yield from (ModelDraft(sketch.nodes, one) for one in ([sketch.opset] if sketch.opset else versions))
    for op in filter(usable, sketch.ops):
        yield from _of_one_op(op, sketch, error)


def _opsets_to_try(op: str, sketch: Sketch, error: str) -> list[int]:
    """An error may give the op's version, as in `Erf(13)`."""
    found = [sketch.opset] if sketch.opset else []
    if version := re.search(rf"\b{op}\((\d\d?)\)", error):
        found.append(max(int(version[1]), OLDEST_OPSET))
    # Most exports use one of these, and old releases load no later one.
    return list(dict.fromkeys(found)) or sorted(opsets(op), key=lambda one: one > 17)


def _of_one_op(op: str, sketch: Sketch, error: str) -> Iterator[ModelDraft]:
    versions = _opsets_to_try(op, sketch, error)
    stated = [one for one in sketch.shapes if math.prod(one) <= _MOST_ELEMENTS]
    shapes = list(dict.fromkeys([*stated, *_SHAPES]))
    for guesses, (later, opset), (other, shape) in itertools.product(
        range(_MOST_GUESSES + 1), enumerate(versions), enumerate(shapes)
    ):
        schema = schema_of(op, opset)
        typings = _typings(schema, sketch.dtypes)
        settings = _settings(schema, sketch.attributes, error, len(shape))
        for (retyped, types), (changed, attributes) in itertools.product(typings, enumerate(settings)):
            if bool(later) + bool(other) + retyped + bool(changed) == guesses:
                inputs = _inputs(schema, types, shape)
                outputs = [one.name for one in schema.outputs if one.option != _Option.Optional]
                names = tuple(f"{name}_out" for name in outputs or ["Y"])
                yield ModelDraft((PrintedNode(op, inputs, names, attributes),), opset)


def _needed(schema: OpSchema) -> list[OpSchema.FormalParameter]:
    """Resize cannot do without `scales`, though the standard calls it optional."""
    last = max(
        (
            at
            for at, one in enumerate(schema.inputs)
            if one.option != _Option.Optional or one.name == "scales"
        ),
        default=0,
    )
    return list(schema.inputs[: last + 1])


def _typings(schema: OpSchema, stated: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """Types by type parameter, each with how many of them are not the likeliest.

    If the report states types, one parameter has one of them, even where the standard forbids it.
    """
    choices = {one.type_str: operands.allowed(schema, one.type_str) for one in _needed(schema)}
    if not all(choices.values()):
        return []
    usual = {name: dtypes[0] for name, dtypes in choices.items()}
    free = [name for name in choices if not name.startswith("tensor(")]
    if known := [one for one in stated if one in operands.DTYPES]:
        return [(0, {**usual, name: dtype}) for dtype in known for name in free]
    if stated:
        return []
    others = [(name, dtype) for name in free for dtype in choices[name][1:]]
    pairs = [dict(pair) for pair in itertools.combinations(others, 2) if pair[0][0] != pair[1][0]]
    return [(0, usual), *((1, {**usual, n: d}) for n, d in others), *((2, usual | pair) for pair in pairs)]


def _settings(
    schema: OpSchema, stated: Mapping[str, Attribute], error: str, rank: int
) -> list[dict[str, Attribute]]:
    """The required, stated and complained-of attributes, and then those with one more changed."""
    ever = {k: v for one in opsets(schema.name) for k, v in schema_of(schema.name, one).attributes.items()}
    words = set(re.findall(r"\w+", error))
    wanted = {k: v for k, v in ever.items() if k in words} | {
        k: v for k, v in schema.attributes.items() if v.required
    }
    given = {name: value for name, value in stated.items() if name in ever}
    base = {k: options[0] for k, v in wanted.items() if (options := operands.attribute_values(v, rank))}
    base |= given
    varied = (
        {**base, name: value}
        for name, attribute in schema.attributes.items()
        if name not in given
        for value in operands.attribute_values(attribute, rank)
    )
    return [base, *(one for one in varied if one != base)]


def _inputs(schema: OpSchema, types: Mapping[str, str], shape: Sizes) -> tuple[Operand, ...]:
    first, *rest = _needed(schema)
    others = [Operand(one.name, types[one.type_str]) for one in rest]
    if first.option == _Option.Variadic:
        others.append(Operand("other", types[first.type_str]))
    return (Operand(first.name, types[first.type_str], shape), *others)


def model_of(draft: ModelDraft, inferred: Mapping[str, onnx.TypeProto] | None = None) -> onnx.ModelProto:
    """Its outputs have types only once `inferred` is given. Raises ValueError for what cannot be built."""
    leaves = draft.leaves
    if not leaves or any(math.prod(one.shape or ()) > _MOST_ELEMENTS for one in leaves.values()):
        raise ValueError("it has no input, or one that is too large")
    first = next(iter(leaves.values()))
    dtype, shape = first.dtype or "float", _SHAPES[0] if first.shape is None else first.shape
    nodes, weights = [], {}
    for node in draft.nodes:
        schema = schema_of(node.op, draft.opset)
        for index, one in enumerate(node.inputs):
            if one.name in leaves and one.name != first.name:
                formal = parameter(schema, index)
                fitting = operands.allowed(schema, formal.type_str)
                own = one.dtype or (dtype if dtype in fitting or not fitting else fitting[0])
                made = operands.values(schema, formal.name, own, shape, one.shape)
                weights[one.name] = numpy_helper.from_array(made, one.name)
        nodes.append(helper.make_node(node.op, [one.name for one in node.inputs], node.outputs))
        nodes[-1].attribute.extend(helper.make_attribute(k, v) for k, v in node.attributes.items() if v != ())
    read = {one.name for node in draft.nodes for one in node.inputs}
    element = operands.element_type(dtype)
    outputs = [onnx.ValueInfoProto(name=n) for node in draft.nodes for n in node.outputs if n not in read]
    for output in outputs if inferred is not None else ():
        _declare(output, (inferred or {}).get(output.name), element, len(shape))
    inputs = [helper.make_tensor_value_info(first.name, element, shape)]
    graph = helper.make_graph(nodes, "rebuilt", inputs, outputs, list(weights.values()))
    imports = [helper.make_opsetid("", draft.opset)]
    # Before IR version 4, weights had to be inputs too.
    ir_version = max(helper.find_min_ir_version_for(imports, ignore_unknown=True), 4)
    return helper.make_model(graph, opset_imports=imports, ir_version=ir_version)


def _declare(output: onnx.ValueInfoProto, inferred: onnx.TypeProto | None, element: int, rank: int) -> None:
    """What inference does not find is taken to be like the input."""
    if inferred is not None:
        output.type.CopyFrom(inferred)
    if not output.type.HasField("sequence_type") and not output.type.tensor_type.HasField("shape"):
        like = helper.make_tensor_type_proto(output.type.tensor_type.elem_type or element, [None] * rank)
        output.type.CopyFrom(like)

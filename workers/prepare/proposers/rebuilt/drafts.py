"""The models that a sketch may stand for, the least guessed first. Pure: nothing is run here."""

import itertools
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import msgspec
import onnx
from onnx import helper, numpy_helper
from onnx.defs import OpSchema

from workers.contracts.sketch import Attribute, Operand, PrintedNode, Sizes, Sketch
from workers.prepare.proposers.rebuilt import operands

# onnxruntime has no kernels for older ones, so they are tried only where an error points at one.
OLDEST_OPSET = 7
# Every dimension is 2, so that most ops' operands fit each other.
_SHAPES = tuple((2,) * rank for rank in (4, 2, 3, 1, 5, 6, 0))
_MOST_ELEMENTS = 1 << 20
# Of shape, types, attributes and form, at most so many differ from the likeliest at once.
_MOST_GUESSES = 3
_Option = OpSchema.FormalParameterOption


# What the operands are: the first an input and the others weights; the same with open sizes; all inputs; all
# weights, which a backend folds.
Form = Literal["usual", "open", "inputs", "weights"]
_FORMS: tuple[Form, ...] = get_args(Form)


@dataclass(frozen=True)
class ModelDraft:
    nodes: tuple[PrintedNode, ...]
    opset: int
    form: Form = "usual"

    @property
    def leaves(self) -> dict[str, Operand]:
        made = {name for node in self.nodes for name in node.outputs}
        return {one.name: one for node in self.nodes for one in node.inputs if one.name not in made}

    def with_type(self, names: Sequence[str], dtype: str) -> "ModelDraft":
        def retyped(node: PrintedNode) -> PrintedNode:
            inputs = tuple(
                msgspec.structs.replace(o, dtype=dtype) if o.name in names else o for o in node.inputs
            )
            return PrintedNode(node.op, inputs, node.outputs, node.attributes)

        return replace(self, nodes=tuple(map(retyped, self.nodes)))

    def without(self, attribute: str) -> "ModelDraft":
        nodes = (
            PrintedNode(n.op, n.inputs, n.outputs, {k: v for k, v in n.attributes.items() if k != attribute})
            for n in self.nodes
        )
        return replace(self, nodes=tuple(nodes))

    def at(self, opset: int) -> "ModelDraft":
        """Without the attributes that this opset has dropped."""
        other = replace(self, opset=opset)
        for node in self.nodes:
            for name in set(schema_of(node.op, self.opset).attributes) - set(
                schema_of(node.op, opset).attributes
            ):
                other = other.without(name)
        return other


def schema_of(op: str, opset: int) -> OpSchema:
    """The op's version in that opset, or else its first."""
    return onnx.defs.get_schema(op, opset if onnx.defs.has(op, opset) else opsets(op)[-1])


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
    # In turns, so that one op's drafts do not take the whole budget.
    for turn in itertools.zip_longest(*(_of_one_op(op, sketch, error) for op in filter(usable, sketch.ops))):
        for draft in filter(None, turn):
            yield from _with_neighbours(draft) if sketch.fused else [draft]


def _with_neighbours(draft: ModelDraft) -> Iterator[ModelDraft]:
    """What optimizers most often fuse an op with: an activation after it, or a transpose before it."""
    (node,) = draft.nodes
    first = node.inputs[0]
    yield replace(draft, nodes=(node, PrintedNode("Relu", (Operand(node.outputs[0]),), ("activated",))))
    rank = len(first.shape or ())
    turned = PrintedNode("Transpose", (first,), ("turned",), {"perm": (*range(rank - 2), rank - 1, rank - 2)})
    if rank >= 2:
        fed = msgspec.structs.replace(node, inputs=(Operand("turned"), *node.inputs[1:]))
        yield replace(draft, nodes=(turned, fed))


def _opsets_to_try(op: str, sketch: Sketch, error: str) -> list[int]:
    """An error may give the op's version, as in `Erf(13)`."""
    found = [sketch.opset] if sketch.opset else []
    if version := re.search(rf"(?<![A-Za-z]){op}\((\d\d?)\)|domain_version of (\d\d?)", error):
        since = int(version[1] or version[2])
        lasts = schema_of(op, OLDEST_OPSET).since_version <= since
        found.append(max(since, OLDEST_OPSET) if lasts else since)
    # Most exports use one of these, and old releases load no later one.
    return list(dict.fromkeys(found)) or sorted(opsets(op), key=lambda one: one > 17)


def _of_one_op(op: str, sketch: Sketch, error: str) -> Iterator[ModelDraft]:
    stated = [one for one in sketch.shapes if math.prod(one) <= _MOST_ELEMENTS]
    shapes = list(dict.fromkeys([*stated, *_SHAPES]))
    # The second operand is like the first, unless the report gives two shapes.
    pairs: list[tuple[Sizes, Sizes | None]] = [(one, None) for one in shapes]
    pairs[1:1] = itertools.permutations(stated[:2], 2)
    versions = _opsets_to_try(op, sketch, error)
    for guesses, (other, (shape, second)), opset in itertools.product(
        range(_MOST_GUESSES + 1), enumerate(pairs), versions
    ):
        schema = schema_of(op, opset)
        needed = _needed(schema, sketch.attributes)
        typings = _typings(schema, needed, sketch.dtypes, error)
        settings = _settings(schema, sketch.attributes, error, len(shape))
        for (retyped, types), (changed, attributes), form in itertools.product(
            typings, enumerate(settings), _FORMS
        ):
            if bool(other) + retyped + bool(changed) + (form != "usual") == guesses and (
                form != "inputs" or len(needed) > 1
            ):
                inputs = _inputs(needed, types, shape, second, sketch.attributes)
                outputs = [one.name for one in schema.outputs if one.option != _Option.Optional]
                names = tuple(f"{name}_out" for name in outputs or ["Y"])
                yield ModelDraft((PrintedNode(op, inputs, names, attributes),), opset, form)


def _needed(schema: OpSchema, stated: Collection[str]) -> list[OpSchema.FormalParameter]:
    """Resize cannot do without `scales`, though the standard calls it optional."""
    wanted = [one.option != _Option.Optional or one.name in ("scales", *stated) for one in schema.inputs]
    return list(schema.inputs[: max((at for at, one in enumerate(wanted) if one), default=0) + 1])


def _typings(
    schema: OpSchema, needed: Sequence[OpSchema.FormalParameter], stated: Sequence[str], error: str
) -> list[tuple[int, dict[str, str]]]:
    """Types by type parameter, each with how many of them are not the likeliest.

    If the report states types, one parameter has one of them. Only the error can state a forbidden one.
    """
    choices = {one.type_str: operands.allowed(schema, one.type_str) for one in needed}
    if not all(choices.values()):
        return []
    usual = {name: dtypes[0] for name, dtypes in choices.items()}
    free = [name for name in choices if not name.startswith("tensor(")]
    if "tensor(" in error:
        return [(0, {**usual, name: one}) for one in stated if one in operands.DTYPES for name in choices]
    if told := [(0, {**usual, name: one}) for one in stated for name in free if one in choices[name]]:
        return told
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


def _inputs(
    needed: Sequence[OpSchema.FormalParameter],
    types: Mapping[str, str],
    shape: Sizes,
    second: Sizes | None,
    stated: Mapping[str, Attribute],
) -> tuple[Operand, ...]:
    first, *rest = needed
    named = [(one.name, one.type_str) for one in rest]
    named += [("other", first.type_str)] if first.option == _Option.Variadic else []
    others = [
        Operand(
            name,
            types[kind],
            None if at else second,
            told if isinstance(told := stated.get(name), tuple) else None,
        )
        for at, (name, kind) in enumerate(named)
    ]
    return (Operand(first.name, types[first.type_str], shape), *others)


def _arrays(draft: ModelDraft) -> dict[str, Any]:
    """For every operand that no node computes. Raises ValueError for what cannot be built."""
    leaves = draft.leaves
    if not leaves or any(math.prod(one.shape or ()) > _MOST_ELEMENTS for one in leaves.values()):
        raise ValueError("it has no input, or one that is too large")
    first = next(iter(leaves.values()))
    dtype, shape = first.dtype or "float", _SHAPES[0] if first.shape is None else first.shape
    made = {first.name: operands.typed(operands.some(shape), dtype)}
    for node in draft.nodes:
        schema = schema_of(node.op, draft.opset)
        for index, one in enumerate(node.inputs):
            if one.name in leaves and one.name not in made:
                formal = parameter(schema, index)
                fitting = operands.allowed(schema, formal.type_str)
                own = one.dtype or (dtype if dtype in fitting or not fitting else fitting[0])
                values = one.values or operands.values(schema, formal.name, shape, one.shape)
                made[one.name] = operands.typed(values, own)
    return made


def feeds_of(draft: ModelDraft) -> dict[str, Any]:
    count = {"inputs": None, "weights": 0}.get(draft.form, 1)
    return dict(list(_arrays(draft).items())[:count])


def model_of(draft: ModelDraft, inferred: Mapping[str, onnx.TypeProto] | None = None) -> onnx.ModelProto:
    """Its outputs have types only once `inferred` is given. Raises ValueError for what cannot be built."""
    tensors = [numpy_helper.from_array(array, name) for name, array in _arrays(draft).items()]
    fed, first = feeds_of(draft), tensors[0]
    nodes = [helper.make_node(one.op, [each.name for each in one.inputs], one.outputs) for one in draft.nodes]
    for node, one in zip(nodes, draft.nodes, strict=True):
        node.attribute.extend(helper.make_attribute(k, v) for k, v in one.attributes.items() if v != ())
    read = {one.name for node in draft.nodes for one in node.inputs}
    outputs = [onnx.ValueInfoProto(name=n) for node in draft.nodes for n in node.outputs if n not in read]
    for output in outputs if inferred is not None else ():
        _declare(output, (inferred or {}).get(output.name), first.data_type, len(first.dims))
    inputs = [
        helper.make_tensor_value_info(
            one.name,
            one.data_type,
            [f"n{at}" if draft.form == "open" else n for at, n in enumerate(one.dims)],
        )
        for one in tensors
        if one.name in fed
    ]
    graph = helper.make_graph(
        nodes, "rebuilt", inputs, outputs, [one for one in tensors if one.name not in fed]
    )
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

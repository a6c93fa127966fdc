"""The models that a sketch may stand for, the least guessed first. Nothing is run here.

Ops outside the default domain, and ops that take a graph or a sequence, are not built.
"""

import itertools
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import msgspec
from onnx.defs import OpSchema

from workers.contracts.sketch import Attribute, Operand, PrintedNode, Sizes, Sketch
from workers.prepare.proposers.rebuilt import operands
from workers.prepare.proposers.rebuilt.model import (
    FORMS,
    MOST_ELEMENTS,
    OLDEST_OPSET,
    SHAPES,
    ModelDraft,
    opsets,
    schema_of,
)

_Option = OpSchema.FormalParameterOption
Passes = Callable[[ModelDraft], bool]


def drafts(sketch: Sketch, error: str, passes: Passes = lambda _: True) -> Iterator[ModelDraft]:
    """`passes` tells which of the plainest drafts are worth varying."""

    def usable(op: str) -> bool:
        return bool(opsets(op)) and all(schema_of(op, one).min_input for one in opsets(op))

    if sketch.nodes and all(usable(node.op) for node in sketch.nodes):
        versions = sorted({one for node in sketch.nodes for one in opsets(node.op)}, reverse=True)
        yield from (ModelDraft(sketch.nodes, one) for one in ([sketch.opset] if sketch.opset else versions))
    ops = list(filter(usable, sketch.ops))
    kinds = [_of_one_op(op, sketch, error, passes) for op in ops] + [
        _misdeclared(op, sketch, error) for op in ops
    ]
    # In turns, so that one kind does not take the whole budget.
    for turn in itertools.zip_longest(*kinds):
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
    # Most exports use one up to 17, and old releases load no later one.
    return list(dict.fromkeys(found)) or sorted(opsets(op), key=lambda one: one > 17)


def _of_one_op(op: str, sketch: Sketch, error: str, passes: Passes) -> Iterator[ModelDraft]:
    """Every shape and opset plainly. Then other types, attributes and operands, where the op runs."""
    stated = [one for one in sketch.shapes if math.prod(one) <= MOST_ELEMENTS]
    # The second operand is like the first, unless the report gives two shapes.
    pairs: list[tuple[Sizes, Sizes | None]] = [(one, None) for one in dict.fromkeys([*stated, *SHAPES])]
    pairs[1:1] = itertools.permutations(stated[:2], 2)

    def varied(shapes: tuple[Sizes, Sizes | None], opset: int, wanted: int) -> Iterator[ModelDraft]:
        schema = schema_of(op, opset)
        least = len(_needed(schema, sketch.attributes))
        settings = _settings(schema, sketch.attributes, error, len(shapes[0]))
        outputs = list(dict.fromkeys([_outputs(schema), _outputs(schema, optional=True)]))
        for count, form in itertools.product(range(least, len(schema.inputs) + 1), FORMS):
            if form == "inputs" and count == 1:
                continue
            given = schema.inputs[:count]
            for (retyped, types), attributes, names in itertools.product(
                _typings(schema, given, sketch.dtypes, error), settings, outputs
            ):
                # An optional operand that is not a constant is one guess, and a likely one.
                reshaped = count > least or form != "usual"
                if retyped + reshaped + (attributes != settings[0]) + (names != outputs[0]) == wanted:
                    inputs = _inputs(given, types, *shapes, sketch.attributes)
                    yield ModelDraft((PrintedNode(op, inputs, names, attributes),), opset, form)

    bases = list(itertools.product(pairs, _opsets_to_try(op, sketch, error)))
    for base in bases:
        yield from varied(*base, 0)
    suited = [base for base in bases if any(map(passes, varied(*base, 0)))] or bases
    # The likeliest shape gets two guesses before any other gets one.
    likeliest = [base for base in suited if base[0] == suited[0][0]]
    others = suited[len(likeliest) :]
    for group, guesses in ((likeliest, 1), (likeliest[:1], 2), (others, 1), (suited[1:], 2)):
        for base in group:
            yield from varied(*base, guesses)


def _misdeclared(op: str, sketch: Sketch, error: str) -> Iterator[ModelDraft]:
    """A node as one opset writes it, in a model that declares another, which takes other operands."""
    for written, declared in itertools.permutations(opsets(op), 2):
        schema, other = schema_of(op, written), schema_of(op, declared)
        for count in range(schema.min_input, len(schema.inputs) + 1):
            typings = _typings(schema, schema.inputs[:count], (), "")
            if typings and not other.min_input <= count <= other.max_input:
                inputs = _inputs(schema.inputs[:count], typings[0][1], SHAPES[0], None, sketch.attributes)
                attributes = _settings(schema, sketch.attributes, error, len(SHAPES[0]))[0]
                yield ModelDraft((PrintedNode(op, inputs, _outputs(schema), attributes),), declared)


def _outputs(schema: OpSchema, optional: bool = False) -> tuple[str, ...]:
    needed = [one.name for one in schema.outputs if optional or one.option != _Option.Optional]
    needed += ["other"] if schema.outputs[-1].option == _Option.Variadic else []
    return tuple(f"{name}_out" for name in needed or ["Y"])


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
    # Another opset's attribute is a fault in itself, which is tried only if the error may be about that.
    versions = [schema_of(schema.name, one) for one in opsets(schema.name) if "attribute" in error.lower()]
    ever = {k: v for one in (*versions, schema) for k, v in one.attributes.items()}
    words = set(re.findall(r"\w+", error))
    wanted = {k: v for k, v in ever.items() if k in words} | {
        k: v for k, v in schema.attributes.items() if v.required or k in operands.NEEDED_ATTRIBUTES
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

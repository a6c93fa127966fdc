"""Read the ops, types, shapes and attributes that a report spells out in place of a model."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from bot.intake.blocks import Block
from runners.symptom import Symptom, SymptomKind
from workers.contracts.sketch import MOST_NODES, Attribute, Operand, PrintedNode, Sizes, Sketch
from workers.contracts.standard_ops import BY_LOWER_CASE
from workers.contracts.subject import Claim
from workers.contracts.symptom import reported

# One of GitHub's largest bodies.
_MOST_CHARACTERS = 1 << 16
# Of each kind of hint. A report with more is about several things.
_MOST_HINTS = 8

_SYNONYMS = {
    **dict.fromkeys(("float32", "fp32"), "float"),
    **dict.fromkeys(("float64", "fp64"), "double"),
    **dict.fromkeys(("fp16", "half"), "float16"),
    "bf16": "bfloat16",
    "boolean": "bool",
}
_TYPE = r"b?float(?:16)?|float(?:32|64)|double|fp(?:16|32|64)|bf16|u?int(?:8|16|32|64)|bool(?:ean)?"
_DIMS = r"\d{1,6}(?: ?, ?\d{1,6}){0,7}"
_SHAPE = re.compile(rf"[\[({{] ?({_DIMS}),? ?[\])}}]|(?<![\w.])(\d{{1,6}}(?: ?[x×] ?\d{{1,6}}){{1,7}})(?!\w)")
_OF_SHAPES = re.compile(r"(?i)shape|size|input|tensor|dim")
_OP = r"[A-Z][A-Za-z0-9]{1,40}"
_TOLD_OP = re.compile(rf"\b({_OP})`? (?:node|op|operator|layer)\b|\b(?:node|op|operator) `?({_OP})\b")
# Any op fails on sizes that do not fit each other, so no sandbox is spent on showing that.
_MISFIT = re.compile(r"(?i)broadcast|be reshaped|(incompatible|mismatched) dim|merge shape|shape mismatch")
# Ops whose names are everyday words of sentences and of C++, and so count only beside "op" or "node".
_EVERYDAY = re.compile(
    r"(?i)Add|And|Attention|Constant|Equal|Identity|If|Log|Loop|Max|Mean|Min|Not|Optional|Or|Range|Shape|Size"
    r"|Sum|Where"
)
# How a backend's source spells the op that raised: `UpsampleBase::`, `top_k.cc:9`, `relax.nn.prelu`.
_IN_SOURCE = re.compile(
    r"\b([A-Z]\w{1,40}?)(?:Base|Helper)?(?:<[^<>]{0,60}>)?::|(\w{2,40}?)(?:_op)?\.(?:cc|h):\d"
    r"|\brelax\.(?:\w{1,20}\.)?(\w{2,40})"
)
_FUSED = re.compile(r"(?:Fused|Transpose)(?:Scale)?(\w+)")
_ATTRIBUTE = re.compile(
    r"\b([a-z_]{2,40}) ?= ?(?:\[(-?\d{1,6}(?:, ?-?\d{1,6}){0,15})\]|['\"]?(-?[\w.]{0,40}\w))"
)
_NAME = r"%?[\w./]{1,80}"
_NAMES = rf"{_NAME}(?:, ?{_NAME}){{0,7}}"
# `y = Op[axis = 1](x, w)`, as ONNX prints it, and `Op(x: float[2,3], w) -> y`, as people do.
_NODE = re.compile(
    rf"^ *(?:(?P<before>{_NAMES}) = )?(?P<op>{_OP}) ?(?P<attributes>\[.{{0,300}}\]|<.{{0,300}}>)? ?"
    rf"\((?P<inputs>.{{1,600}})\)(?: ?(?:->|→) ?(?P<after>{_NAMES}))? *$",
    re.M,
)
_DECLARED = re.compile(
    rf"(?<![\w./%])({_NAME})(?:: ?({_TYPE})(?: ?\[({_DIMS})?\])?|\[({_TYPE}), ([\dx]{{1,60}})\])", re.I
)


def sketch_of(blocks: Sequence[Block], title: str, prose: str, claim: Claim, making: str) -> Sketch | None:
    """None unless an error is pasted that a particular op can be the cause of.

    `making` is the report's code that makes its model, if it has any.
    """
    errors = [one for one in reported(claim) if one.kind == SymptomKind.ERROR]
    if not errors or errors[0].any_model or not (errors[0].lines or errors[0].ops):
        return None
    error = errors[0]
    if error.lacks_op and (
        lacking := [op for op in sorted(error.ops) if re.fullmatch(r"[a-z_]\w{0,80}", op)]
    ):
        return Sketch(torch_op=lacking[0])
    pasted = "\n".join(block.text for block in blocks if block.by_reporter)[:_MOST_CHARACTERS]
    nodes, ops = tuple(_nodes(pasted)), _ops(error, title, prose)
    if (not ops or _MISFIT.search(error.text)) and not 0 < len(nodes) <= MOST_NODES:
        return None
    opset = re.search(r"(?i)\bopset(?:[ _]version)?(?: is| of)?\W{0,4}(\d\d?)\b", f"{prose}\n{pasted}")
    in_error = re.findall(r"tensor\((\w{1,20})\)", error.text)
    # A model that the report spells out has the types that it spells, so no other is guessed.
    in_code = tuple(dict.fromkeys(("float", *_dtypes_in(making)))) if making else ()
    # People also list an op's parameters in a block of their own.
    told = "\n".join([prose, *(one.text for one in blocks if one.by_reporter and _is_list(one))])
    return Sketch(
        ops=ops,
        fused=bool(error.ops and ops) and error.ops.isdisjoint(ops),
        nodes=nodes if len(nodes) <= MOST_NODES else (),
        opset=int(opset[1]) if opset else None,
        dtypes=tuple(dict.fromkeys(in_error))[:_MOST_HINTS] or _dtypes_in(prose) or in_code,
        shapes=tuple(dict.fromkeys([*_shapes_in_error(error), *_shapes_in(told)]))[:_MOST_HINTS],
        attributes=_attributes(told),
    )


def _is_list(block: Block) -> bool:
    lines = block.text.strip().splitlines()
    return (
        block.kind != "prose" and len(lines) <= 20 and all(re.match(r"[\w ]{1,40}[:=] ?\S", x) for x in lines)
    )


def _ops(error: Symptom, title: str, prose: str) -> tuple[str, ...]:
    """The likeliest first. An error that says whose it is leaves no other."""
    if error.ops:
        named = [fused[1] if (fused := _FUSED.fullmatch(op)) else op for op in sorted(error.ops)]
    else:
        raised = ["".join(parts).replace("_", "") for parts in _IN_SOURCE.findall(error.text)]
        # Any other error may be the reporter's program's, so only the title can make it an op's.
        is_a_backends = error.status or error.stage or error.place or raised
        words = re.findall(rf"\b{_OP}(?![a-zA-Z0-9])", f"{error.text} {title}" if is_a_backends else title)
        named = [word for word in (*raised, *words) if not _EVERYDAY.fullmatch(word)]
        named += [a or b for a, b in _TOLD_OP.findall(prose if is_a_backends else title)]
    return tuple(dict.fromkeys(filter(None, (BY_LOWER_CASE.get(op.lower()) for op in named))))[:MOST_NODES]


def prose_of(blocks: Sequence[Block], title: str, claim: Claim) -> str:
    """The reporter's own sentences, without an error that stands among them."""
    said = (block.text for block in blocks if block.by_reporter and block.kind == "prose")
    text = "\n".join([*said, title])[:_MOST_CHARACTERS]
    return text.replace(claim.error, " ") if claim.error else text


def inputs_in(prose: str) -> tuple[Operand, ...]:
    """A type goes with the shape in its place, or with all if it is the only one."""
    shapes, dtypes = _shapes_in(prose), _dtypes_in(prose)
    typed = dtypes if len(dtypes) == len(shapes) else (dtypes[0] if dtypes else None,) * len(shapes)
    return tuple(Operand("", dtype, shape) for dtype, shape in zip(typed, shapes, strict=True))


def _dtypes_in(prose: str) -> tuple[str, ...]:
    found = re.findall(rf"(?i)\b(?:{_TYPE})\b(?![ -](?:check|point))", prose)
    return tuple(dict.fromkeys(map(_dtype, found)))[:_MOST_HINTS]


def _shapes_in(prose: str) -> tuple[Sizes, ...]:
    """Those in sentences about shapes, in order. `BatchNorm1d(7)` and a footnote's `[1]` are none."""
    found = [
        _shape(match[1] or match[2])
        for sentence in re.split(r"\.\s|\n", prose)
        if _OF_SHAPES.search(sentence)
        for match in _SHAPE.finditer(sentence)
        if not match[1] or "," in match[0] or re.search(r"shape\W{0,3}$", sentence[: match.start()][-9:])
    ]
    return tuple(found[:_MOST_HINTS])


def _shapes_in_error(error: Symptom) -> tuple[Sizes, ...]:
    """A backend's lists of numbers are shapes, whether or not it calls them that."""
    return (*_shapes_in(error.text), *(_shape(one) for one in error.shapes if "-" not in one))


def _dtype(word: str) -> str:
    return _SYNONYMS.get(word.lower(), word.lower())


def _shape(text: str) -> Sizes:
    return tuple(int(size) for size in re.findall(r"\d{1,6}", text))


def _attributes(text: str) -> dict[str, Attribute]:
    found: dict[str, Attribute] = {}
    for name, listed, word in _ATTRIBUTE.findall(text)[: 4 * _MOST_HINTS]:
        if listed:
            found[name] = tuple(map(int, listed.split(",")))
        elif re.fullmatch(r"-?\d{1,9}", word):
            found[name] = int(word)
        else:
            found[name] = float(word) if re.fullmatch(r"-?\d+\.\d+", word) else word
    return found


def _nodes(text: str) -> Iterator[PrintedNode]:
    found = [match for match in _NODE.finditer(text) if match["before"] or match["after"]]
    declared = {
        name: Operand(name, _dtype(dtype or printed), _shape(dims or sizes) if dims or sizes else None)
        for name, dtype, dims, printed, sizes in (_DECLARED.findall(text) if found else ())
    }
    for match in found if declared else ():
        parts = [part.strip() for part in re.sub(r"\[[^\[\]]*\]", "", match["inputs"]).split(",")]
        names = [part.partition(":")[0].strip() for part in parts if "=" not in part]
        if names and all(re.fullmatch(_NAME, name) for name in names):
            yield PrintedNode(
                match["op"],
                tuple(declared.get(name, Operand(name)) for name in names),
                tuple(re.split(", ?", match["before"] or match["after"])),
                _attributes(f"{match['attributes'] or ''} {match['inputs']}"),
            )

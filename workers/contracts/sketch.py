"""What a report's words tell of a model that it does not give."""

from __future__ import annotations

from msgspec import Struct

# A larger graph is a model, and is asked for.
MOST_NODES = 3

Sizes = tuple[int, ...]
Attribute = int | float | str | tuple[int, ...]


class Operand(Struct, frozen=True):
    name: str
    dtype: str | None = None  # as ONNX spells it: "float", "double"
    shape: Sizes | None = None
    values: tuple[int, ...] | None = None


class PrintedNode(Struct, frozen=True):
    op: str
    inputs: tuple[Operand, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Attribute] = {}


class Sketch(Struct, frozen=True, kw_only=True):
    """Any of it may be misread: only a run that brings the pasted error back counts."""

    ops: tuple[str, ...] = ()  # of the ONNX standard, that the error names, or else the title or a sentence
    fused: bool = False  # the error names what an optimizer made of the first op and a neighbour
    torch_op: str | None = None  # in their place: one that a converter says it lacks
    nodes: tuple[PrintedNode, ...] = ()
    opset: int | None = None
    dtypes: tuple[str, ...] = ()
    shapes: tuple[Sizes, ...] = ()
    attributes: dict[str, Attribute] = {}  # or an operand's values, such as `starts`


class ToldValues(Struct, frozen=True):
    """An array that a sentence, or a program that is not run, spells out."""

    name: str
    values: tuple[int | float, ...]
    shape: Sizes | None = None
    is_variable: bool = False  # a program's name for it, which need not be the model's

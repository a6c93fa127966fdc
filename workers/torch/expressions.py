"""Recorded calls as the Python that a person would write."""

from __future__ import annotations

import ast
from collections.abc import Mapping

from workers.torch.recording import Call, Recording

_OPERATORS: dict[str, type[ast.operator]] = {
    "add": ast.Add, "sub": ast.Sub, "mul": ast.Mult, "div": ast.Div, "truediv": ast.Div, "pow": ast.Pow,
    "floordiv": ast.FloorDiv, "matmul": ast.MatMult, "and": ast.BitAnd, "or": ast.BitOr, "xor": ast.BitXor,
}  # fmt: skip
_COMPARISONS: dict[str, type[ast.cmpop]] = {
    "eq": ast.Eq, "ne": ast.NotEq, "lt": ast.Lt, "le": ast.LtE, "gt": ast.Gt, "ge": ast.GtE,
}  # fmt: skip
_BUILTINS = ("len", "int", "float", "bool")
# A longer formula is easier to read as the function that it came from.
LONGEST_FORMULA = 140


class Unwritable(Exception):
    """The call has a function or an argument that no source would make again."""


class _Substitute(ast.NodeTransformer):
    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = names

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return _parsed(self._names[node.id]) if node.id in self._names else node


def _parsed(source: str) -> ast.expr:
    try:
        return ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise Unwritable from None


def renamed(source: str, names: Mapping[str, str]) -> str:
    return ast.unparse(_Substitute(names).visit(_parsed(source)))


def _index(node: ast.expr) -> ast.expr:
    if isinstance(node, ast.Tuple):
        return ast.Tuple([_index(item) for item in node.elts])
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "slice":
        return ast.Slice(*(None if ast.unparse(end) == "None" else end for end in node.args))
    return node


def _method(call: Call, node: ast.Call) -> ast.expr:
    name, (first, *rest) = (call.function or "").removeprefix("torch.Tensor."), node.args
    if name.endswith(".__get__"):
        return ast.Attribute(first, call.op)
    if name in ("__getitem__", "__setitem__"):
        return ast.Subscript(first, _index(rest[0]))
    if name.startswith("__") and call.op in _BUILTINS:
        return ast.Call(ast.Name(call.op), [first], [])
    if name in ("neg", "__invert__") and not rest:
        return ast.UnaryOp(ast.USub() if name == "neg" else ast.Invert(), first)
    if len(rest) == 1 and not node.keywords:
        if call.op in _OPERATORS:
            return ast.BinOp(first, _OPERATORS[call.op](), rest[0])
        if name.startswith("__r") and call.op[1:] in _OPERATORS:
            return ast.BinOp(rest[0], _OPERATORS[call.op[1:]](), first)
        if call.op in _COMPARISONS:
            return ast.Compare(first, [_COMPARISONS[call.op]()], rest)
    return ast.Call(ast.Attribute(first, name), rest, node.keywords)


def expression(call: Call, names: Mapping[str, str]) -> str:
    """`names` gives the source for each of its tensors. Assigning to an index is a statement."""
    if call.function is None or call.arguments is None:
        raise Unwritable
    node = _Substitute(names).visit(_parsed(f"{call.function}({call.arguments})"))
    if not isinstance(node, ast.Call):
        raise Unwritable
    if not (call.function.startswith("torch.Tensor.") and node.args):
        return ast.unparse(node).replace("torch.nn.functional.", "F.", 1)
    text = ast.unparse(_method(call, node))
    return f"{text} = {ast.unparse(node.args[-1])}" if call.op == "setitem" else text


def formula(recording: Recording, names: Mapping[str, str]) -> str | None:
    """The outputs as one expression of the named inputs. None if it would be too long to read."""
    known = dict(names)
    for call in (recording.calls[number] for number in recording.live):
        if len(call.outputs) != 1 or call.changes or not known.keys() >= set(call.inputs):
            return None
        text = expression(call, known)
        if len(text) > LONGEST_FORMULA:
            return None
        known[call.outputs[0]] = text if call.target == call.outputs[0] else f"({text})[0]"
    outputs = [known[name] for name in recording.outputs if name in known]
    return ", ".join(outputs) if outputs and len(outputs) == len(recording.outputs) else None

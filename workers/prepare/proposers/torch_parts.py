"""Finds the torch module that a fragment is about, and what to feed it."""

import ast
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from workers.contracts.sketch import Operand

MOST_ELEMENTS = 1 << 24
_TYPES = {"float": "float32", "double": "float64"}
_LAYER = re.compile(r"(?:torch\.)?nn\.(?!Parameter|\w+Loss)[A-Z]\w+\(")
_TENSOR = re.compile(
    r"\(?(torch\.(rand\w*|ones|zeros|full|arange|linspace|tensor|from_numpy|\w*Tensor)|Variable)\("
)
_FIRST_WIDTH = re.compile(r"\bnn\.(?:Conv|Linear|\w+Norm|LSTM|GRU|RNN)\w*\((?:\w+=)?(\d{1,4})\b")
_GUESS = """
import contextlib
for added_shape in {shapes}:
    added_inputs = tuple(torch.randn(added_shape) for _ in range({count}))
    with contextlib.suppress(Exception):
        added_module(*added_inputs)
        break
"""


class Parts(NamedTuple):
    lines: str  # which set `added_module` and `added_inputs`
    name: str
    inputs: str  # in words


def parts_of(body: Sequence[ast.stmt], told: Sequence[Operand]) -> Parts | None:
    """The inputs are the code's own, or else those that a sentence states, or else guessed."""
    forwards = {
        one.name: len(part.args.args) - len(part.args.defaults) - 1
        for one in body
        if isinstance(one, ast.ClassDef)
        for part in one.body
        if isinstance(part, ast.FunctionDef) and part.name == "forward"
    }
    values = {
        ast.unparse(one.targets[0]): ast.unparse(one.value) for one in body if isinstance(one, ast.Assign)
    }
    own = [name for name, value in values.items() if value.partition("(")[0] in forwards]
    layers = [name for name, value in values.items() if _LAYER.match(value)]
    # A class's parts are defined before it.
    module = next(iter([*own[-1:], *(f"{name}()" for name in list(forwards)[-1:]), *layers[-1:]]), None)
    if module is None:
        return None
    name = values.get(module, module).partition("(")[0]
    count = forwards.get(name, 1)
    start = f"import torch\ntorch.manual_seed(0)\nadded_module = {module}.eval()\n"
    tensors = [name for name, value in values.items() if _TENSOR.match(value)][-count:]
    if len(tensors) == 1 and values[tensors[0]].startswith("("):
        tensors = [f"*{tensors[0]}"]
    elif len(tensors) != count:
        tensors = []
    if given := next(_arguments(body, module, set(values)), tensors):
        return Parts(f"{start}added_inputs = ({', '.join(given)},)\n", name, "the script's own inputs")
    if not count:
        return None
    # One shape for several inputs is the shape of each.
    inputs = list(told) * count if len(told) == 1 else list(told[:count])
    if len(inputs) != count:
        return Parts(start + _guess(body, count), name, "random inputs of a shape that it accepts")
    if any(math.prod(one.shape or ()) > MOST_ELEMENTS for one in inputs):
        return None
    typed = [(_TYPES.get(one.dtype or "float", one.dtype), list(one.shape or ())) for one in inputs]
    made = [f"torch.{'randn' if 'float' in str(t) else 'ones'}({s}, dtype=torch.{t})" for t, s in typed]
    words = ", ".join(f"`{dtype}{shape}`".replace(" ", "") for dtype, shape in typed)
    return Parts(f"{start}added_inputs = ({', '.join(made)},)\n", name, words)


def _arguments(body: Sequence[ast.stmt], module: str, defined: set[str]) -> Iterator[list[str]]:
    """Of the script's calls of the module, the last first."""
    for statement in reversed(body):
        for call in ast.walk(statement) if isinstance(statement, ast.Assign | ast.Expr) else ():
            if isinstance(call, ast.Call) and ast.unparse(call.func) == module and not call.keywords:
                names = {one.id for part in call.args for one in ast.walk(part) if isinstance(one, ast.Name)}
                if call.args and names <= {*defined, "torch", "np"}:
                    yield [ast.unparse(one) for one in call.args]


def _guess(body: Sequence[ast.stmt], count: int) -> str:
    """Pictures, sequences, rows and volumes, as wide as the first layer."""
    first = _FIRST_WIDTH.search("\n".join(map(ast.unparse, body)))
    width = int(first[1]) if first else 3
    shapes = [(1, width, 16, 16), (1, width, 16), (1, 8, width), (2, width), (1, width, 8, 8, 8)]
    pictures = [(1, width, side, side) for side in (28, 32, 224) if width <= 4]
    return _GUESS.format(shapes=shapes + pictures, count=count)

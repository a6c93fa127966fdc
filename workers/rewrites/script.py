"""Assembles a script from the source of the rules, with only the definitions that they use.

It makes every draft, and is handed over as `rewrite.py` where the change cannot be written as a patch.
"""

import ast
import functools
import inspect
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from workers.rewrites import editing
from workers.rewrites.catalogue import Rule

HEAD = '''"""Rewrite an ONNX model. Needs only onnx and numpy.

    python rewrite.py IN.onnx OUT.onnx
"""
'''
USAGE = "python rewrite.py IN.onnx OUT.onnx"
DIVIDER = "# The rest is the same for every rewrite: it edits the graph, and reads and writes the files."
MAIN = """if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: python rewrite.py IN.onnx OUT.onnx")
    try:
        convert(rewrite, sys.argv[1], sys.argv[2])
    except (NotApplicable, OSError) as error:
        sys.exit(f"rewrite.py: {error}")
"""
MAIN_WITH_SIZES = """if __name__ == "__main__":
    try:
        source, target, *others = [word for word in sys.argv[1:] if word != "--shape"]
        for name, _, sizes in (word.rpartition("=") for word in others):
            SHAPES[name][:] = [int(size) for size, _ in zip(sizes.split(","), SHAPES[name], strict=True)]
            require(min(SHAPES[name]) >= 0)
    except (ValueError, KeyError, NotApplicable):
        sys.exit(f"usage: python rewrite.py IN.onnx OUT.onnx [NAME=SIZE,SIZE]..., by default {SHAPES}")
    try:
        convert(rewrite, source, target)
    except (NotApplicable, OSError, onnx.shape_inference.InferenceError) as error:
        sys.exit(f"rewrite.py: {error}")
"""


@dataclass(frozen=True)
class Step:
    """One rule, applied."""

    rule: Rule
    places: tuple[str, ...] = ()  # each node by the name of an output
    arguments: Mapping[str, Any] = field(default_factory=dict)
    op: str = ""
    seen: Mapping[str, tuple[int, list[Any]]] = field(default_factory=dict)  # see `editing.declare`

    @property
    def summary(self) -> str:
        sentence = (self.rule.function.__doc__ or "").format(op=self.op, **self.arguments)
        return sentence[0].lower() + sentence[1:].removesuffix(".")

    @property
    def cost(self) -> str:
        def words(value: Any) -> Any:
            if not isinstance(value, dict):
                return value
            if self.rule.given == "shapes":  # as the script takes them
                return ", ".join(f"`{name}={','.join(map(str, shape))}`" for name, shape in value.items())
            return ", ".join(f"{k} = {v}" for k, v in value.items())

        return self.rule.cost.format(op=self.op, **{k: words(v) for k, v in self.arguments.items()})


@dataclass(frozen=True)
class _Definition:
    """A top-level definition, or a method, with the comments above it."""

    name: str
    module: str
    text: str
    mentions: frozenset[str]  # names, and attributes with a leading dot
    method: bool = False


def _pieces_of(
    statement: ast.stmt, lines: list[str], module: str, method: bool = False
) -> Iterator[_Definition]:
    start = min([statement.lineno, *(d.lineno for d in getattr(statement, "decorator_list", ()))]) - 1
    while lines[start - 1].lstrip().startswith("#"):
        start -= 1
    end, own = statement.end_lineno, [statement]
    methods: list[ast.stmt] = []
    if isinstance(statement, ast.ClassDef):
        methods = [
            s for s in statement.body if isinstance(s, ast.FunctionDef) and not s.name.startswith("__")
        ]
        own = [s for s in statement.body if s not in methods]
        end = own[-1].end_lineno
    nodes = [node for part in own for node in ast.walk(part)]
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    mentions = {node.id for node in nodes if isinstance(node, ast.Name)} - local
    mentions |= {
        f".{node.attr}"
        for node in nodes
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("at", "self")
    }
    name = ast.unparse(statement.targets[0]) if isinstance(statement, ast.Assign) else vars(statement)["name"]
    text = re.sub(r"  # type: ignore\S*", "", "\n".join(lines[start:end]))
    yield _Definition(f".{name}" if method else name, module, text, frozenset(mentions), method)
    for each in methods:
        yield from _pieces_of(each, lines, module, method=True)


@functools.cache
def _read(module: str) -> tuple[tuple[_Definition, ...], frozenset[tuple[str, str]]]:
    """The definitions of a module and of those that it imports from here, and its other imports by name."""
    source = inspect.getsource(sys.modules[module])
    pieces: list[_Definition] = []
    imports: set[tuple[str, str]] = set()
    for statement in ast.parse(source).body:
        match statement:
            case ast.ImportFrom(module=str(origin)) if origin.startswith("workers."):
                theirs, their_imports = _read(origin)
                pieces += theirs
                imports |= their_imports
            case ast.ImportFrom(module=origin, names=names):
                imports |= {(alias.name, f"from {origin} import {alias.name}") for alias in names}
            case ast.Import(names=names):
                imports |= {(a.asname or a.name.split(".")[0], f"import {ast.unparse(a)}") for a in names}
            case ast.FunctionDef() | ast.ClassDef() | ast.Assign():
                pieces += _pieces_of(statement, source.splitlines(), module)
    return tuple(dict.fromkeys(pieces)), frozenset(imports)


def literal(value: Any) -> str:
    """Python source for plain data. Names from a model are only ever written as string literals."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(literal, value)) + "]"
    return f'float("{value}")' if isinstance(value, float) and value - value != 0 else repr(value)


def _calls(steps: Sequence[Step]) -> Iterator[str]:
    fixed = False
    for step in steps:
        if step.seen and fixed:
            yield "    if not sys.argv[3:]:  # These shapes were seen at the default sizes."
        if step.seen:
            yield f"{'    ' if fixed else ''}    declare(model, {literal(step.seen)})"
        places = [literal(step.places)] if step.rule.ops else []
        if places and len(step.places) > 2:
            places = ["[\n" + "".join(f"        {place!r},\n" for place in step.places) + "    ]"]
        arguments = [f"{name}={literal(value)}" for name, value in step.arguments.items()]
        if step.rule.given == "shapes":
            fixed, arguments = True, ["shapes=SHAPES"]
        function = f"at_places({step.rule.name})" if step.rule.ops else step.rule.name
        yield f"    {function}({', '.join(['model', *places, *arguments])})"


def assemble(steps: Sequence[Step]) -> str:
    """The text of a script that applies the steps: its calls, the rules, and then the editing code."""
    modules = [_read(name) for name in (*(step.rule.function.__module__ for step in steps), editing.__name__)]
    pieces = list(dict.fromkeys(piece for found, _ in modules for piece in found))
    shapes = {
        k: v for step in steps if step.rule.given == "shapes" for k, v in step.arguments["shapes"].items()
    }
    wanted = {"convert", "require", "onnx", *(step.rule.name for step in steps)}
    wanted |= {"declare" for step in steps if step.seen}
    while more := {name for piece in pieces if piece.name in wanted for name in piece.mentions} - wanted:
        wanted |= more
    imports = {line for _, found in modules for name, line in found if name in wanted} | {"import sys"}

    def text(chosen: Sequence[_Definition]) -> str:
        return "".join(("\n\n" if piece.method else "\n\n\n") + piece.text for piece in chosen)

    used = [piece for piece in pieces if piece.name in wanted]
    support = [piece for piece in used if piece.module == editing.__name__]
    rules = text([piece for piece in reversed(used) if piece not in support])
    rules = re.sub(r'^    """.*\{.*"""$', _without_fields, rules, flags=re.MULTILINE)
    rules = rules.replace("@at_places\n", "")  # applied at the call, so that the rules can stand first
    return "".join(
        [
            HEAD.replace(USAGE, f"{USAGE} [NAME=SIZE,SIZE]...") if shapes else HEAD,
            "\nfrom __future__ import annotations\n",
            "\n" + "\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line))),
            f"\n\n# An argument NAME=SIZE,SIZE changes one.\nSHAPES = {literal(shapes)}" if shapes else "",
            "\n\n\ndef rewrite(model: onnx.ModelProto) -> None:\n" + "\n".join(_calls(steps)),
            rules,
            f"\n\n\n{DIVIDER}{text(support)}",
            f"\n\n\n{MAIN_WITH_SIZES if shapes else MAIN}",
        ]
    )


def _without_fields(docstring: re.Match[str]) -> str:
    return re.sub(r"\{(\w+)\}", r"`\1`", docstring[0].replace("{op}", "node"))

"""The rules in `rules/`. They are read as source, since only a guest has torch.

A rule's public functions are named for the ops that they stand in for (see `Call.op`), and take the same
arguments. One that returns NotImplemented leaves that call as it is.
"""

from __future__ import annotations

import ast
import functools
from dataclasses import dataclass
from pathlib import Path

RULES = Path(__file__).with_name("rules")


@dataclass(frozen=True)
class TorchRule:
    name: str
    op: str
    imports: tuple[str, ...]
    definitions: tuple[tuple[str, str], ...]  # by name: the op's function, and all that it uses


def _defined(node: ast.stmt) -> str | None:
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
        return node.targets[0].id
    return node.name if isinstance(node, ast.FunctionDef | ast.ClassDef) else None


def _rules_in(path: Path) -> list[TorchRule]:
    source = path.read_text(encoding="utf-8")
    body = ast.parse(source).body
    nodes = {name: node for node in body if (name := _defined(node))}
    imports = [node for node in body if isinstance(node, ast.Import | ast.ImportFrom)]
    found = []
    for op in (name for name in nodes if not name.startswith("_")):
        used, pending = {op}, [op]
        while pending:
            mentioned = {one.id for one in ast.walk(nodes[pending.pop()]) if isinstance(one, ast.Name)}
            pending += (mentioned & nodes.keys()) - used
            used |= mentioned
        needed = tuple(
            ast.unparse(node)
            for node in imports
            if used & {alias.asname or alias.name for alias in node.names}
        )
        texts = [(name, ast.get_source_segment(source, nodes[name]) or "") for name in nodes if name in used]
        found.append(TorchRule(path.stem, op, needed, tuple(texts)))
    return found


@functools.cache
def every() -> tuple[TorchRule, ...]:
    return tuple(rule for path in sorted(RULES.glob("[!_]*.py")) for rule in _rules_in(path))


def rules_for(op: str) -> list[TorchRule]:
    return [rule for rule in every() if rule.op == op]


def decomposition_rule(op: str, function: str) -> TorchRule:
    """`function` is the source of an expression for torch's own decomposition of the op."""
    text = f"def {op}(*args, **kwargs):\n    return {function}(*args, **kwargs)"
    return TorchRule("torch_decomposition", op, ("import torch._decomp",), ((op, text),))

"""Give a script the names that it uses and its libraries have since moved, by finding them in the package."""

from __future__ import annotations

import ast
import functools
import importlib
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Iterator

from runners.guest.capture import journal, successors
from runners.guest.capture.hooks import harmless, when_imported

# A package's own tests and vendored code are no part of its API.
_NOT_API = {"tests", "test", "3rdparty", "third_party", "_vendor", "examples"}


def used_names(source: str) -> set[str]:
    """Dotted in full: `dl.gpu.Matmul` after `from tvm import dlight as dl` is `tvm.dlight.gpu.Matmul`."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return set()
    bound = {}
    for node in nodes:
        for alias in node.names if isinstance(node, (ast.Import, ast.ImportFrom)) else ():
            if isinstance(node, ast.ImportFrom):
                bound[alias.asname or alias.name] = f"{node.module}.{alias.name}"
            else:
                top = alias.name.partition(".")[0]
                bound[alias.asname or top] = alias.name if alias.asname else top

    def dotted(node: ast.AST) -> str | None:
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            owner = dotted(node.value)
            return owner and f"{owner}.{node.attr}"
        return bound.get(node.id) if isinstance(node, ast.Name) else None

    return {name for name in map(dotted, nodes) if name}


def _homes(package: ModuleType, name: str) -> Iterator[tuple[bool, tuple[str, ...]]]:
    """Each module that has this name or defines it, with whether it only defines it."""
    root = Path(package.__path__[0])
    defines = re.compile(rf"^(?:def|class) {re.escape(name)}\b".encode(), re.M)
    for path in root.rglob("*.py"):
        parts = path.relative_to(root).with_suffix("").parts
        parts = (package.__name__, *(parts[:-1] if parts[-1] == "__init__" else parts))
        if _NOT_API.isdisjoint(parts):
            if parts[-1] == name:
                yield False, parts
            elif defines.search(path.read_bytes()):
                yield True, parts


def looked_up(package: ModuleType, dotted: str) -> tuple[str, Any] | None:
    """Its new name and the thing itself. None unless one place is nearer to the old one than any other."""
    *old, name = dotted.split(".")
    ranked = sorted(
        ((-len(set(old) & set(parts)), inside, len(parts)), parts) for inside, parts in _homes(package, name)
    )
    if not ranked or (len(ranked) > 1 and ranked[0][0] == ranked[1][0]):
        return None
    (_, inside, _), parts = ranked[0]
    module = importlib.import_module(".".join(parts))
    return (f"{module.__name__}.{name}", getattr(module, name)) if inside else (module.__name__, module)


def _present(owner: ModuleType, name: str) -> bool:
    if not hasattr(owner, name) and hasattr(owner, "__path__"):
        try:
            importlib.import_module(f"{owner.__name__}.{name}")
        except ModuleNotFoundError as error:
            if error.name != f"{owner.__name__}.{name}":
                raise
    return hasattr(owner, name)


def _restore(package: ModuleType, dotted: str) -> None:
    owner: Any = package
    path = package.__name__
    for name in dotted.split(".")[1:]:
        if not isinstance(owner, ModuleType) or not name.isidentifier():
            return
        path = f"{path}.{name}"
        if not _present(owner, name):
            found = successors.successor(path) or looked_up(package, path)
            if found is None:
                return
            setattr(owner, name, found[1])
            journal.deviate("repaired", f"`{path}` is gone, so `{found[0]}` was used in its place.")
        owner = getattr(owner, name)
        if isinstance(owner, ModuleType):  # for `import` statements that spell the old name
            sys.modules.setdefault(path, owner)


def _restore_all(names: list[str], package: ModuleType) -> None:
    if "site-packages" in str(getattr(package, "__path__", "")):
        for dotted in names:
            with harmless():
                _restore(package, dotted)


def install(source: str, imports: list[str]) -> None:
    """`imports` has those of the report's other modules too."""
    successors.install_keywords()
    names = sorted(used_names(source) | set(imports))
    for top in {name.partition(".")[0] for name in names}:
        restore = functools.partial(_restore_all, [name for name in names if name.startswith(f"{top}.")])
        if top in sys.modules:
            restore(sys.modules[top])
        else:
            when_imported(top)(restore)

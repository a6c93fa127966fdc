"""Compile a script so that the exceptions it catches are seen, and an import that fails can wait."""

from __future__ import annotations

import ast
import sys
from pathlib import Path
from types import CodeType
from typing import Any, NoReturn

from runners.guest import capture
from runners.guest.capture import journal
from runners.guest.capture.failures import failed
from runners.guest.capture.hooks import harmless


class _Absent:
    """Stands for what could not be imported, so that the script gets as far as it can without it."""

    def __init__(self, error: ImportError) -> None:
        self.__dict__["_error"] = error

    def _fail(self, *_: Any, **__: Any) -> NoReturn:
        raise self.__dict__["_error"]

    __getattr__ = __call__ = __getitem__ = __iter__ = __mro_entries__ = _fail


def _caught() -> None:
    error = sys.exc_info()[1]
    if error is not None:
        with harmless():
            failed(error, caught=True)


def _absent() -> _Absent:
    error: Any = sys.exc_info()[1]
    journal.deviate("repaired", f"An import from `{error.name}` fails, so the script was run without it.")
    return _Absent(error)


NAMES = {"_whichop_caught": _caught, "_whichop_absent": _absent}


def compiled(path: Path) -> CodeType:
    """Line numbers stay as they are, since TVMScript and TorchScript read the file itself."""
    tree = ast.parse(path.read_bytes(), str(path))
    for node in ast.walk(tree):
        if isinstance(node, ast.ExceptHandler):
            node.body.insert(0, _statement("_whichop_caught()", node))
    if capture.repairing:
        tree.body = [_deferred(statement) for statement in tree.body]
    return compile(tree, str(path), "exec", dont_inherit=True)


def _deferred(statement: ast.stmt) -> ast.stmt:
    if not isinstance(statement, (ast.Import, ast.ImportFrom)):
        return statement
    if getattr(statement, "module", None) == "__future__" or statement.names[0].name == "*":
        return statement
    block: Any = _statement("if True: pass", statement)
    block.body = []
    for alias in statement.names:
        name = alias.asname or alias.name.partition(".")[0]
        attempt: Any = _statement(
            f"try: pass\nexcept ImportError: {name} = globals().get({name!r}, _whichop_absent())", statement
        )
        attempt.body = [type(statement)(**{**dict(ast.iter_fields(statement)), "names": [alias]})]
        ast.copy_location(attempt.body[0], statement)
        block.body.append(attempt)
    return block  # type: ignore[no-any-return]


def _statement(source: str, at: ast.AST) -> ast.stmt:
    statement = ast.parse(source).body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, at)
    return statement

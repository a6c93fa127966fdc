"""Compile a script so that the exceptions it catches are seen, and what it lacks need not stop it."""

from __future__ import annotations

import ast
import builtins
import sys
from pathlib import Path
from types import CodeType
from typing import Any, NoReturn

from runners.guest import capture
from runners.guest.capture import journal
from runners.guest.capture.failures import failed, is_a_lack
from runners.guest.capture.hooks import harmless

# The first few show what kind of line was left out. The rest mostly follow from those.
_MOST_NAMED = 3
_left_out: list[int] = []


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


class _Needless:
    """Around a statement, which is left out if it needs what the report lacks."""

    def __init__(self, line: int, text: str) -> None:
        self.line, self.text = line, text

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: Any, error: BaseException | None, _trace: Any) -> bool:
        if not isinstance(error, Exception) or not is_a_lack(error):
            return False
        if self.line not in _left_out:
            _left_out.append(self.line)
            what = f"The line `{self.text}` needs" if len(_left_out) <= _MOST_NAMED else "Further lines need"
            journal.deviate("completed", f"{what} what the report lacks, so the script was run without it.")
        return True


NAMES = {"_whichop_caught": _caught, "_whichop_absent": _absent, "_whichop_needless": _Needless}


def compiled(path: Path) -> CodeType:
    """Line numbers stay as they are, since TVMScript and TorchScript read the file itself."""
    tree = ast.parse(path.read_bytes(), str(path))
    for node in ast.walk(tree):
        if isinstance(node, ast.ExceptHandler):
            node.body.insert(0, _statement("_whichop_caught()", node))
    if capture.repairing:
        tree.body = [_deferred(statement) for statement in tree.body]
    if "lines" in capture.repairs:
        _give_usual_values(tree)
        _make_needless(tree, path.read_text(encoding="utf-8").split("\n"))
    return compile(tree, str(path), "exec", dont_inherit=True)


def _give_usual_values(tree: ast.Module) -> None:
    nodes = list(ast.walk(tree))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    for name in sorted({node.id for node in names} & capture.USUAL_VALUES.keys() - bound):
        setattr(builtins, name, capture.USUAL_VALUES[name])
        journal.deviate(
            "completed", f"`{name}` is not defined, and was set to `{getattr(builtins, name)!r}`."
        )


def _make_needless(block: Any, lines: list[str]) -> None:
    """Not within classes, where a line that is left out would make another model of it."""
    for at, statement in enumerate(block.body):
        if isinstance(statement, (ast.If, ast.With, ast.For)) or (
            isinstance(statement, ast.FunctionDef) and not statement.decorator_list
        ):
            _make_needless(statement, lines)
        if (
            not isinstance(statement, (ast.Return, ast.Raise))
            and getattr(statement, "module", "") != "__future__"
        ):
            text = lines[statement.lineno - 1].strip().replace("`", "'")[:80]
            guard: Any = _statement(f"with _whichop_needless({statement.lineno}, {text!r}): pass", statement)
            guard.body, block.body[at] = [statement], guard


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

"""Parse a reporter's script, which may be anything."""

import ast
import warnings


def tree_of(source: str) -> ast.Module:
    """Empty if it is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])

"""Which names a piece of Python binds, and which it expects from elsewhere."""

from __future__ import annotations

import ast
import builtins
from typing import NamedTuple

from bot.intake import vocabulary

# Imports that reporters leave out because everyone knows them.
_MODULES = ("numpy", "onnx", "torch", "torchvision", "os", "sys", "io", "math", "time", "pickle", "json")
USUAL_IMPORTS = {
    **vocabulary.IMPORTS,
    **{name: f"import {name}" for name in _MODULES},
    **{name: f"from onnx import {name}" for name in ("helper", "numpy_helper", "TensorProto")},
    "np": "import numpy as np",
    "nn": "from torch import nn",
    "F": "import torch.nn.functional as F",
    "tf": "import tensorflow as tf",
}
_GIVEN = {*dir(builtins), "__file__", "display"}


class Names(NamedTuple):
    bound: frozenset[str]
    free: frozenset[str]
    modules: frozenset[str]  # imported, by top-level name

    @property
    def unknown(self) -> frozenset[str]:
        return self.free.difference(USUAL_IMPORTS)


def names_of(tree: ast.Module) -> Names:
    """Scopes are ignored, which errs towards a name being bound."""
    bound: set[str] = set()
    used: set[str] = set()
    modules: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            (used if isinstance(node.ctx, ast.Load) else bound).add(node.id)
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.alias):
            bound.add((node.asname or node.name).partition(".")[0])
        elif isinstance(name := getattr(node, "name", None), str):
            bound.add(name)
        if isinstance(node, ast.Import):
            modules.update(alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            modules.add((node.module or "").partition(".")[0])
    free = used - bound - _GIVEN
    if "*" in bound:
        free &= USUAL_IMPORTS.keys()
    return Names(frozenset(bound), frozenset(free), frozenset(modules))

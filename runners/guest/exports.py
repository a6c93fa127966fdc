"""Looks names up in the installed packages, to find the imports that a fragment leaves out."""

from __future__ import annotations

import contextlib
import importlib
from typing import Iterator


def _public(modules: list[str]) -> Iterator[str]:
    """`package.*` stands for the modules that the package lists as its own."""
    for module in modules:
        if not module.endswith(".*"):
            yield module
            continue
        with contextlib.suppress(ImportError):
            package = importlib.import_module(module[:-2])
            yield from (f"{package.__name__}.{name}" for name in package.__all__)


def find(names: list[str], modules: list[str]) -> dict[str, str]:
    """By name, the first module that exports it. What a module only imports from elsewhere is not its own."""
    found: dict[str, str] = {}
    for path in _public(modules):
        if len(found) == len(names):
            break
        with contextlib.suppress(ImportError):
            module = importlib.import_module(path)
            for name in names:
                home = str(getattr(vars(module).get(name), "__module__", ""))
                if name in getattr(module, "__all__", ()) or home.split(".")[0] == path.split(".")[0]:
                    found.setdefault(name, path)
    return found

"""Looks names up in the installed packages, to find the imports that a fragment leaves out."""

from __future__ import annotations

import contextlib
import importlib
from types import ModuleType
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
                value = vars(module).get(name)
                if isinstance(value, ModuleType):
                    home = value.__name__ if value.__name__ == f"{path}.{name}" else ""
                else:  # A constant does not know where it was defined.
                    home = str(
                        getattr(value, "__module__", path if name.isupper() and value is not None else "")
                    )
                if name in getattr(module, "__all__", ()) or home.split(".")[0] == path.split(".")[0]:
                    found.setdefault(name, path)
    return found

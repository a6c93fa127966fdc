"""Finds the backends: each module here lists its own in `BACKENDS`."""

from __future__ import annotations

import functools
import importlib
import pkgutil

from runners.errors import UnknownBackend
from runners.spec import Backend

POOLS = ("cpu", "browser", "linux-gpu", "macos-arm")


@functools.lru_cache(maxsize=None)
def _declared() -> dict[str, tuple[Backend, str]]:
    names = [f"{__name__}.{found.name}" for found in pkgutil.iter_modules(__path__)]
    declared = [(b, name) for name in names for b in getattr(importlib.import_module(name), "BACKENDS", ())]
    declared.sort(key=lambda pair: (POOLS.index(pair[0].pools[0]), pair[0].name != "onnxruntime"))
    return {backend.name: (backend, module) for backend, module in declared}


def every() -> tuple[Backend, ...]:
    """In the order of the comment's table."""
    return tuple(backend for backend, _ in _declared().values())


def find(name: str) -> Backend:
    if name not in _declared():
        raise UnknownBackend(f"unknown backend {name!r}; the backends are {', '.join(_declared())}")
    return _declared()[name][0]


def module_of(backend: Backend) -> str:
    """For the guest, which imports only the one that it runs."""
    return _declared()[backend.name][1]


def default_version(backend: Backend) -> str:
    if backend.default_version:
        return backend.default_version
    from importlib.metadata import requires

    pins = (line.split(";")[0].strip().partition("==") for line in requires("whichop") or ())
    return next(version for package, _, version in pins if package == backend.package)

"""Finds the backends: each module here lists its own in `BACKENDS`."""

from __future__ import annotations

import functools
import importlib
import pkgutil
import re

from runners.errors import UnknownBackend
from runners.spec import Backend

POOLS = ("cpu", "browser", "linux-gpu", "macos-arm")
# The backend that scripts and reports compare others with, and that runs a model when none is named.
BASELINE = "onnxruntime"


@functools.lru_cache(maxsize=None)
def _declared() -> dict[str, tuple[Backend, str]]:
    names = [f"{__name__}.{found.name}" for found in pkgutil.iter_modules(__path__)]
    declared = [(b, name) for name in names for b in getattr(importlib.import_module(name), "BACKENDS", ())]
    declared.sort(key=lambda pair: (POOLS.index(pair[0].pools[0]), pair[0].name != BASELINE))
    return {backend.name: (backend, module) for backend, module in declared}


def every() -> tuple[Backend, ...]:
    """In the order of the comment's table."""
    return tuple(backend for backend, _ in _declared().values())


def find(name: str) -> Backend:
    if name not in _declared():
        raise UnknownBackend(f"unknown backend {name!r}; the backends are {', '.join(_declared())}")
    return _declared()[name][0]


def scripted() -> list[Backend]:
    """Those that a Python script can import: one for each family, whose name it bears."""
    return [backend for backend in every() if backend.scripting.modules and backend.name == backend.family]


def by_provider(family: str) -> dict[str, str]:
    """The name of a family's backend, for each provider that a script can ask for."""
    return {provider: one.name for one in every() if one.family == family for provider in one.providers}


def release(version: str, parts: int = 2) -> tuple[int, ...]:
    """A version's first numbers. Backends are imported in the guest, which has no `packaging`."""
    return tuple(int(part) for part in re.findall(r"\d+", version)[:parts])


def module_of(backend: Backend) -> str:
    """For the guest, which imports only the one that it runs."""
    return _declared()[backend.name][1]


def default_version(backend: Backend) -> str:
    if backend.default_version:
        return backend.default_version
    from importlib.metadata import requires

    pins = (line.split(";")[0].strip().partition("==") for line in requires("whichop") or ())
    return next(version for package, _, version in pins if package == backend.package)


def on_the_cpu(name: str) -> str | None:
    """For a backend that only runs on a GPU, the one of its family that needs none."""
    on_gpus = {one.family for one in every() if one.name == name and "cpu" not in one.pools}
    return next((one.name for one in every() if one.name in on_gpus and one.real_pool == "cpu"), None)

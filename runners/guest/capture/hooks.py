"""Wrap libraries' functions as the script imports them, without changing what they do."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import sys
import traceback
from importlib.machinery import PathFinder
from typing import Any, Callable, Iterator

from runners.guest.capture import journal
from runners.guest.capture.failures import failed

_patches: dict[str, list[Callable[[Any], None]]] = {}
_depth = 0


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = PathFinder.find_spec(name, path) if name in _patches else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_patch(module: Any) -> None:
            execute(module)
            for patch in _patches[name]:
                with harmless():
                    patch(module)

        spec.loader.exec_module = execute_and_patch
        return spec


def when_imported(*names: str) -> Callable[[Callable[[Any], None]], Callable[[Any], None]]:
    """The patch runs before anything else can take names from the module."""

    def register(patch: Callable[[Any], None]) -> Callable[[Any], None]:
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
        for name in names:
            _patches.setdefault(name, []).append(patch)
        return patch

    return register


def wrap(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    """Calls go to `hook(original, ...)`, unless they come from within another hook."""
    original = getattr(owner, name, None)
    if original is not None:
        setattr(owner, name, wrapped(original, hook))


def wrapped(original: Any, hook: Callable[..., Any]) -> Any:
    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if _depth:
            return original(*args, **kwargs)
        with unwatched():
            return hook(original, *args, **kwargs)

    return wrapper


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    global _depth
    _depth += 1
    try:
        yield
    finally:
        _depth -= 1


def stop_watching() -> None:
    global _depth
    _depth += 1


@contextlib.contextmanager
def harmless() -> Iterator[None]:
    """A fault in capturing must not become the script's failure."""
    try:
        yield
    except Exception:
        journal.write("faults", text=traceback.format_exc()[-2000:])


@contextlib.contextmanager
def stage(
    backend: str,
    name: str,
    handoff: str | None = None,
    about: Any = None,
    program: str | None = None,
    blamed: Callable[[], bool] = lambda: True,
) -> Iterator[None]:
    """The backend is at work. `about` is what it was given, kept for finding the op if it fails."""
    key = f"{backend} {name} {os.getpid()}"
    journal.write("stages", key, backend=backend, name=name, busy=True, handoff=handoff, program=program)
    try:
        yield
    except Exception as error:
        if blamed():
            failed(error, True, backend, name, handoff, about, program)
        raise
    else:
        journal.write("progress", "last", failure=None)
    finally:
        journal.write("stages", key, busy=False)


def arguments(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """A call's arguments by name. Those that it left out stay out."""
    names = [
        parameter.name
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    ]
    return {**dict(zip(names, args)), **kwargs}


def changed(function: Any, given: dict[str, Any], *skipped: str) -> dict[str, Any]:
    """The arguments that differ from their defaults, as JSON."""
    defaults = {name: p.default for name, p in inspect.signature(function).parameters.items()}
    chosen = {name: as_json(value) for name, value in given.items() if name not in skipped}
    return {name: value for name, value in chosen.items() if value != as_json(defaults.get(name))}


def as_json(value: Any) -> Any:
    if value is None or isinstance(value, (str, bool, int, float)):
        return value
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, set)):
        return [as_json(item) for item in value]
    return as_json(value.tolist()) if hasattr(value, "tolist") and not isinstance(value, type) else str(value)

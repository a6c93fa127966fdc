"""Torch's functions and their arguments as Python source."""

from __future__ import annotations

import contextlib
import functools
import math
import operator
from typing import Any, Callable

import numpy as np

# Public names first, since a function may be in several.
_NAMESPACES = ("nn.functional", "linalg", "fft", "special", "", "Tensor", "_C._nn")


class Unspellable(Exception):
    """No source would make this value again."""


@functools.lru_cache(maxsize=None)
def _names() -> dict[Any, str]:
    import torch

    found: dict[Any, str] = {}
    for path in _NAMESPACES:
        owner = operator.attrgetter(path)(torch) if path else torch
        # Listing a module's attributes would import those that it loads late.
        for name in dir(owner) if isinstance(owner, type) else list(vars(owner)):
            value = getattr(owner, name, None)
            spelled = ".".join(filter(None, ("torch", path, name)))
            if type(value).__name__ in ("getset_descriptor", "property"):
                found.setdefault(value.__get__, f"{spelled}.__get__")  # type: ignore[union-attr]
            elif callable(value) and not isinstance(value, type):
                with contextlib.suppress(TypeError):  # It cannot be hashed.
                    if value not in found or _is_better(spelled, found[value], value):
                        found[value] = spelled
    return found


def _is_better(name: str, earlier: str, function: Any) -> bool:
    """Its own name beats an alias."""
    own = f".{getattr(function, '__name__', '')}"
    return name.endswith(own) and not earlier.endswith(own)


def function(value: Any) -> str | None:
    if type(value).__module__ == "torch._ops":
        return f"torch.ops.{value}"
    return _names().get(value)


def literal(value: Any, named: Callable[[Any], str]) -> str:
    """`named` gives each tensor its variable."""
    import torch

    if isinstance(value, torch.Tensor):
        return named(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return f"float({str(value)!r})"
    if value is None or type(value) in (bool, int, float, complex, str):
        return repr(value)
    if value is Ellipsis:
        return "..."
    if isinstance(value, (torch.dtype, torch.memory_format, torch.layout)):
        return str(value)
    if isinstance(value, torch.device):
        return repr(str(value))
    if isinstance(value, slice):
        return f"slice({', '.join(literal(end, named) for end in (value.start, value.stop, value.step))})"
    if isinstance(value, (list, tuple)):
        items = "".join(f"{literal(item, named)}, " for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    raise Unspellable(type(value).__name__)

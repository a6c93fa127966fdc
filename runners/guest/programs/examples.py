"""Finds arguments that a torch op accepts, by trying plausible ones for each type in its schema."""

from __future__ import annotations

import contextlib
import itertools
from typing import Any, Iterator

MOST_CALLS = 2000
# The likeliest first. The last two sizes are equal, as the matrix ops need.
_SHAPES = ((2, 3, 4, 4), (4, 4), (2, 4, 4), (4,), (2, 3, 4, 4, 4))
_TYPES = ("float32", "int64", "bool")
_PLAIN: dict[str, tuple[Any, ...]] = {
    "int": (1, 0, 2),
    "float": (0.5,),
    "number": (2,),
    "bool": (False,),
    "List[int]": ([2, 2], [1], [2, 2, 2], [1, 1, 1, 1]),
    "List[float]": ([2.0, 2.0], [2.0], [2.0, 2.0, 2.0]),
}


def _options(argument: Any, shape: tuple[int, ...], dtype: str) -> list[Any]:
    """A tensor is given as a dict of its type and shape."""
    kind = str(argument.type).replace("SymInt", "int")
    if kind.startswith("Optional["):
        return [None, *_PLAIN.get(kind[len("Optional[") : -1], ())]
    if kind != "Tensor":
        return list(_PLAIN.get(kind, ()))
    own = "int64" if argument.name in ("index", "indices") else "bool" if "mask" in argument.name else dtype
    return [{"dtype": own, "shape": list(one)} for one in dict.fromkeys([shape, shape[-1:], shape[1:2]])]


def _calls(packet: Any) -> Iterator[list[Any]]:
    schemas = [getattr(packet, name)._schema for name in packet.overloads()]
    for dtype, shape, schema in itertools.product(_TYPES, _SHAPES, schemas):
        needed = [one for one in schema.arguments if not one.has_default_value()]
        if needed and str(needed[0].type) == "Tensor" and not any(one.kwarg_only for one in needed):
            options = [_options(one, shape, dtype) for one in needed]
            yield from map(list, itertools.islice(itertools.product(options[0][:1], *options[1:]), 50))


def find(op: str) -> list[Any] | None:
    """The first arguments on which `torch.ops.aten.OP` gives a result with values in it."""
    import torch

    def made(one: Any) -> Any:
        return torch.ones(one["shape"], dtype=getattr(torch, one["dtype"])) if isinstance(one, dict) else one

    packet = getattr(torch.ops.aten, op, None)
    for call in itertools.islice(_calls(packet), MOST_CALLS) if hasattr(packet, "overloads") else ():
        with contextlib.suppress(Exception):
            result = getattr(torch.ops.aten, op)(*map(made, call))
            if (result if isinstance(result, torch.Tensor) else result[0]).numel():
                return call
    return None

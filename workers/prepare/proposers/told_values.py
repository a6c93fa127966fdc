"""Feeds a model the values that a sentence or a program in another language spells out."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workers.contracts.deviation import Deviation
from workers.contracts.sketch import ToldValues
from workers.contracts.text import quoted_list
from workers.prepare.outline import Outline, Port


def told_feeds(told: Sequence[ToldValues], model: Outline) -> tuple[dict[str, Any], tuple[Deviation, ...]]:
    """Values that do not fit are left out: they may be misread, and must never make a model look invalid."""
    feeds = {}
    for port in model.inputs:
        named = [one for one in told if one.name == port.name]
        # A variable's name is the programmer's choice, so only the lack of another can say whose it is.
        candidates = named or [one for one in told if one.is_variable and len(model.inputs) == 1]
        fitting = [array for one in candidates if (array := _fitted(one, port)) is not None]
        if len(fitting) == 1:
            feeds[port.name] = fitting[0]
    text = f"The values of {quoted_list(list(feeds))} were read from the report's text."
    return feeds, (Deviation("inputs", text),) if feeds else ()


def _fitted(told: ToldValues, port: Port) -> Any:
    if port.dtype in (None, "object"):
        return None
    declared = port.shape if port.shape is not None else told.shape or (None,)
    shape = told.shape or tuple(-1 if size is None else size for size in declared)
    if len(shape) != len(declared) or any(d not in (None, s) for d, s in zip(declared, shape, strict=True)):
        return None
    try:
        with np.errstate(all="ignore"):
            array = np.array(told.values, port.dtype).reshape(shape)
    except (ValueError, OverflowError):
        return None
    kept = array.dtype.kind == "f" or array.ravel().tolist() == list(told.values)
    return array if kept and math.prod(array.shape) else None

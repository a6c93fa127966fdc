"""Repeat a call of one of onnx's own tools, on whichever release this guest has."""

from __future__ import annotations

import importlib
from typing import Any

from runners.backends.onnx_tools import STAGES
from runners.errors import NotRun
from runners.formats import events


def preload() -> None:
    import onnx  # noqa: F401


def call(model: str, tool: str, arguments: dict[str, Any]) -> bytes | None:
    """The model that it returns, if any."""
    import onnx

    module, _, name = tool.partition(".")
    try:
        function = getattr(importlib.import_module(f"onnx.{module}"), name)
    except (ImportError, AttributeError):
        raise NotRun(f"this release has no `{tool}`") from None
    unknown = set(arguments) - set(function.__code__.co_varnames[: function.__code__.co_argcount])
    if unknown:
        raise NotRun(f"this release's `{name}` has no argument `{min(unknown)}`")
    loaded = onnx.load(model)
    if "function_ids" in arguments:  # JSON has no tuples.
        arguments = {**arguments, "function_ids": [tuple(pair) for pair in arguments["function_ids"]]}
    events.stage(STAGES[tool])
    result = function(loaded, **arguments)
    return None if result is None else bytes(result.SerializeToString())


def newest() -> dict[str, int]:
    """The opset that this release knows of each domain, and as "ir" its IR version."""
    import onnx

    opsets = {domain: span[1] for domain, span in onnx.defs.C.schema_version_map().items()}
    return {**opsets, "ai.onnx": opsets[""], "ir": onnx.IR_VERSION}

"""Keep the opset and IR version of a script's models to what the reporter's releases wrote and could load."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TypeVar

from packaging.version import Version

from workers.scripts.packages import release
from workers.scripts.recipe import Recipe

_Default = TypeVar("_Default")

# An onnxruntime release, and the first onnx whose default IR version and opset it cannot load.
_TOO_NEW_ONNX = {
    "1.32": "1.24", "1.25": "1.22", "1.24": "1.21", "1.23": "1.19", "1.21": "1.18", "1.18": "1.17",
    "1.17": "1.16", "1.15": "1.15", "1.14": "1.14", "1.12": "1.13", "1.11": "1.12",
    "1.9": "1.11", "1.8": "1.10", "1.6": "1.9", "1.3": "1.8", "1.0": "1.7", "0.4": "1.6", "0": "1.5",
}  # fmt: skip
# The complaint is then that very mismatch, which an older onnx would hide.
_ABOUT_FORMAT = re.compile(r"IR version|file format version|official released onnx opset", re.I)
# From here on, `torch.onnx.export` uses the exporter that needs onnxscript.
NEW_EXPORTER, _NEW_EXPORTER_DAY = Version("2.9"), "2025-10-15"
# A torch release, and the opset that `torch.onnx.export` writes from there on unless it is told another.
_DEFAULT_OPSET = {"2.8": 18, "2.1": 17, "1.13": 14, "1.12": 13, "0": 9}
# The first onnxruntime that loads IR version 10, the oldest that today's exporter and onnxscript write.
_LOADS_NEW_EXPORTS = Version("1.18")
# An older onnxruntime release, the default opset of a torch of its time, and the newest IR version it loads.
_LOADED_OPSET = {"1.13": 17, "1.12": 14, "0": 9}
# An older onnxruntime release, and the opset that `make_model` of the onnx of its time wrote.
_MADE_OPSET = {
    "1.17": 20, "1.15": 19, "1.14": 18, "1.12": 17, "1.11": 16, "1.9": 15, "1.8": 14, "1.6": 13, "1.3": 12,
    "1.0": 11, "0.4": 10, "0": 9,
}  # fmt: skip
_LOADED_IR = {"1.15": 9, "1.9": 8, "1.3": 7, "0": 6}


def export_defaults(recipe: Recipe) -> dict[str, object]:
    """The arguments that make today's `torch.onnx.export` behave as the reporter's did.

    Where no torch is stated, an old onnxruntime or the report's day dates the script.
    """
    torch = release(recipe.versions.get("torch"))
    if torch and torch < NEW_EXPORTER:
        return {"dynamo": False, "opset_version": _since(_DEFAULT_OPSET, torch)}
    if not torch and (runtime := _old_runtime(recipe)):
        return {"dynamo": False, "opset_version": _since(_LOADED_OPSET, runtime)}
    return {"dynamo": False} if not torch and recipe.date and recipe.date < _NEW_EXPORTER_DAY else {}


def may_export_with(recipe: Recipe, dynamo: bool) -> bool:
    """Today's exporter was not the default of an older torch, and an old runtime cannot load its models."""
    return not dynamo or "opset_version" not in export_defaults(recipe)


def onnx_bound(recipe: Recipe, onnxruntime: str) -> str | None:
    """The requirement for an onnx whose default format both this and the stated onnxruntime can load."""
    makes_models = re.search(r"make_(model|node)|skl2onnx|onnxmltools", recipe.source)
    if not makes_models or "ir_version" in recipe.source or _ABOUT_FORMAT.search(recipe.error or ""):
        return None
    oldest_runtime = min(filter(None, (Version(onnxruntime), _runtime(recipe))))
    return f"onnx<{_since(_TOO_NEW_ONNX, oldest_runtime)}"


def newest_ir(recipe: Recipe) -> int | None:
    """The IR version for a script's models, where today's libraries write one that is too new."""
    runtime = _old_runtime(recipe)
    # A version that the script sets, or that came with an attached model, is the reporter's own.
    theirs = "ir_version" in recipe.source or recipe.files or recipe.hub_models
    return _since(_LOADED_IR, runtime) if runtime and not theirs else None


def model_defaults(recipe: Recipe) -> dict[str, int] | None:
    """For `make_model`, where the script's other libraries rule out an onnx as old as its onnxruntime."""
    runtime = _old_runtime(recipe)
    return {"opset": _since(_MADE_OPSET, runtime), "ir": _since(_LOADED_IR, runtime)} if runtime else None


def needs_an_old_converter(recipe: Recipe) -> bool:
    """Today's converters do not work with the onnx whose models an old onnxruntime loads.

    An old torch would bring CUDA, and an old TensorFlow needs packages that have no wheels.
    """
    converts = recipe.modules & {"skl2onnx", "onnxmltools", "onnxconverter_common"}
    return bool(converts and _old_runtime(recipe) and not recipe.modules & {"torch", "tensorflow", "keras"})


def _runtime(recipe: Recipe) -> Version | None:
    """The oldest onnxruntime that the report's models are for, whether or not the script imports it."""
    stated = (release(recipe.versions.get(name)) for name in ("onnxruntime", "onnxruntime-web"))
    return min(filter(None, stated), default=None)


def _old_runtime(recipe: Recipe) -> Version | None:
    """The stated onnxruntime, if it cannot load what today's libraries write and that is not the bug."""
    runtime = _runtime(recipe)
    old = runtime and runtime < _LOADS_NEW_EXPORTS and not _ABOUT_FORMAT.search(recipe.error or "")
    return runtime if old else None


def _since(table: Mapping[str, _Default], version: Version) -> _Default:
    return next(value for since, value in table.items() if version >= Version(since))

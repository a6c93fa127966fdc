"""What took the place of entry points that are gone under any name, and so cannot be looked up."""

from __future__ import annotations

import builtins
import functools
import importlib
import inspect
import re
import types
from typing import Any, Callable

from runners.guest.capture import journal
from runners.guest.capture.hooks import when_imported

_SCRIPT_NAMES = {"block": "sblock", "block_attr": "sblock_attr", "alloc_buffer": "sblock_alloc_buffer"}
_KEYWORDS = {"out_sinfo": "out_ty", "sinfo_args": "ty_args"}


def _arrays() -> Any:
    import tvm

    nd: Any = types.ModuleType("tvm.nd")
    nd.array, nd.empty, nd.NDArray = tvm.runtime.tensor, tvm.runtime.empty, tvm.runtime.Tensor
    nd.from_dlpack, nd.cpu = tvm.runtime.from_dlpack, tvm.cpu
    tvm.runtime.Tensor.asnumpy = tvm.runtime.Tensor.numpy
    return nd


def _tir() -> Any:
    tir = types.ModuleType("tvm.tir")
    for part in ("tvm.s_tir", "tvm.tirx"):
        names = vars(importlib.import_module(part))
        vars(tir).update({name: value for name, value in names.items() if not name.startswith("__")})
    return tir


def _tir_script() -> Any:
    script: Any = importlib.import_module("tvm.script.tirx")
    for old, new in _SCRIPT_NAMES.items():
        setattr(script, old, getattr(script, new))
    # Every function used to be what is now asked for with `s_tir`.
    schedulable = functools.partial(script.prim_func, s_tir=True)
    vars(schedulable).update(vars(script.prim_func))
    script.prim_func = schedulable
    # In a module's class, the parser reads the decorator's text instead.
    parser: Any = importlib.import_module("tvm.tirx.script.parser.parser")
    find = parser.find_decorator_annotation
    parser.find_decorator_annotation = lambda node, name, default=True: find(
        node, name, default or name == "s_tir"
    )
    return script


def _dynamo_export(model: Any, *args: Any, export_options: Any = None, **kwargs: Any) -> Any:
    import torch

    if not isinstance(model, (torch.nn.Module, torch.export.ExportedProgram)):  # It took functions too.
        model = type("Function", (torch.nn.Module,), {"forward": staticmethod(model)})()
    return torch.onnx.export(model, args, kwargs=kwargs, dynamo=True, opset_version=18)


# A pattern for the old name, its successor's name, and what gives that from the pattern's groups.
_SUCCESSORS: tuple[tuple[str, str, Callable[..., Any]], ...] = (
    (r"tvm\.(?:nd|runtime\.ndarray)", "tvm.runtime", _arrays),
    (r"tvm\.runtime\.NDArray", "tvm.runtime.Tensor", lambda: _arrays().NDArray),
    (r"tvm\.tir", "tvm.tirx", _tir),
    (r"tvm\.script\.tir", "tvm.script.tirx", _tir_script),
    (
        r"tvm\.relax\.(\w*)StructInfo",
        r"tvm.relax.\1Type",
        lambda kind: getattr(importlib.import_module("tvm.relax"), f"{kind}Type"),
    ),
    (r"torch\.onnx\.dynamo_export", "torch.onnx.export(dynamo=True)", lambda: _dynamo_export),
    (r"torch\.onnx\._export", "torch.onnx.export", lambda: importlib.import_module("torch.onnx").export),
    (r"torch\.onnx\.ExportOptions", "the exporter's defaults", lambda: types.SimpleNamespace),
    (r"numpy\.(bool|int|float|complex|object|str)", r"\1", lambda name: getattr(builtins, name)),
)


def successor(dotted: str) -> tuple[str, Any] | None:
    """Its name, and the thing itself."""
    for pattern, name, make in _SUCCESSORS:
        match = re.fullmatch(pattern, dotted)
        if match:
            return match.expand(name), make(*match.groups())
    return None


def _with_old_keywords(function: Any) -> Any:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        for old in kwargs.keys() & _KEYWORDS.keys():
            journal.deviate("repaired", f"`{old}` is gone, so `{_KEYWORDS[old]}` was used in its place.")
        return function(*args, **{_KEYWORDS.get(name, name): value for name, value in kwargs.items()})

    return call


def install_keywords() -> None:
    @when_imported("tvm.relax.op.base", "tvm.relax.script.builder.ir")
    def _restore(module: Any) -> None:
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if inspect.signature(function).parameters.keys() & _KEYWORDS.values():
                setattr(module, name, _with_old_keywords(function))

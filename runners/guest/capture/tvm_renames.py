"""Give back the names that TVM has since moved, to scripts written for an earlier release."""

from __future__ import annotations

import functools
import importlib
import inspect
import re
import sys
import types
from typing import Any

from runners.guest.capture import journal
from runners.guest.capture.hooks import when_imported

_SCRIPT_NAMES = {"block": "sblock", "block_attr": "sblock_attr", "alloc_buffer": "sblock_alloc_buffer"}
_OLD_NAMES = re.compile(r"\btvm\.(?:nd|tir|script\.tir)\b|\bimport .*\b(?:nd|tir)\b|\bNDArray\b|\.asnumpy\b")
_OLD_RELAX_NAMES = re.compile(r"\w*StructInfo\b|\bout_sinfo\b|\bsinfo_args\b")
_KEYWORDS = {"out_sinfo": "out_ty", "sinfo_args": "ty_args"}


def _schedulable(decorator: Any) -> Any:
    """Every function used to be what is now asked for with `s_tir`."""
    schedulable = functools.partial(decorator, s_tir=True)
    vars(schedulable).update(vars(decorator))
    return schedulable


def _restore(tvm: Any) -> None:
    if not hasattr(tvm, "nd") and hasattr(tvm.runtime, "tensor"):
        nd: Any = types.ModuleType("tvm.nd")
        nd.array, nd.empty, nd.NDArray = tvm.runtime.tensor, tvm.runtime.empty, tvm.runtime.Tensor
        nd.from_dlpack, nd.cpu = tvm.runtime.from_dlpack, tvm.cpu
        tvm.nd = tvm.runtime.ndarray = sys.modules["tvm.nd"] = sys.modules["tvm.runtime.ndarray"] = nd
        tvm.runtime.NDArray, tvm.runtime.Tensor.asnumpy = tvm.runtime.Tensor, tvm.runtime.Tensor.numpy
    if not hasattr(tvm, "tir") and hasattr(tvm, "tirx"):
        tir = types.ModuleType("tvm.tir")
        for part in ("tvm.s_tir", "tvm.tirx"):
            names = vars(importlib.import_module(part))
            vars(tir).update({name: value for name, value in names.items() if not name.startswith("__")})
        tvm.tir = sys.modules["tvm.tir"] = tir
        script: Any = importlib.import_module("tvm.script.tirx")
        for old, new in _SCRIPT_NAMES.items():
            setattr(script, old, getattr(script, new))
        script.prim_func = _schedulable(script.prim_func)
        # In a module's class, the parser reads the decorator's text instead.
        parser: Any = importlib.import_module("tvm.tirx.script.parser.parser")
        find = parser.find_decorator_annotation
        parser.find_decorator_annotation = lambda node, name, default=True: find(
            node, name, default or name == "s_tir"
        )
        tvm.script.tir = sys.modules["tvm.script.tir"] = script


def _restore_relax(relax: Any) -> None:
    for kind in ("", "Object", "Shape", "Tensor", "Tuple", "Func"):
        if not hasattr(relax, f"{kind}StructInfo") and hasattr(relax, f"{kind}Type"):
            setattr(relax, f"{kind}StructInfo", getattr(relax, f"{kind}Type"))


def _with_old_keywords(function: Any) -> Any:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **{_KEYWORDS.get(name, name): value for name, value in kwargs.items()})

    return call


def _restore_keywords(module: Any) -> None:
    for name, function in inspect.getmembers(module, inspect.isfunction):
        if inspect.signature(function).parameters.keys() & _KEYWORDS.values():
            setattr(module, name, _with_old_keywords(function))


def install(older: bool, source: str) -> None:
    """`older` is for a script from before 0.25. Relax's names went later, and mean the same as they did."""
    when_imported("tvm.relax")(_restore_relax)
    when_imported("tvm.relax.op.base", "tvm.relax.script.builder.ir")(_restore_keywords)
    if older:
        when_imported("tvm")(_restore)

    @when_imported("tvm")
    def _record(_: Any) -> None:
        old = (older and _OLD_NAMES.search(source)) or _OLD_RELAX_NAMES.search(source)
        if old:
            journal.deviate(
                "repaired", f"Names that TVM has since moved were restored, as in `{old[0][:60]}`."
            )

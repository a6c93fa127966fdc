"""Watch the script's calls of onnx's checker, shape inference, version converter and inliner."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from runners.backends.onnx_tools import STAGES
from runners.guest.capture import journal, onnx_models, paths
from runners.guest.capture.failures import is_scripts
from runners.guest.capture.hooks import arguments, changed, harmless, when_imported, wrap

# It does the same work on a file, and is repeated as the function that takes a model.
_BY_PATH = "shape_inference.infer_shapes_path"


def _call(function: str, original: Any, *args: Any, **kwargs: Any) -> Any:
    if not is_scripts(sys._getframe(2)):
        return original(*args, **kwargs)
    key = None
    with harmless():
        given = arguments(original, args, kwargs)
        first = next(name for name in ("model", "model_path") if name in given)
        source = paths.readable(given[first])
        if isinstance(source, (str, os.PathLike)):
            args, kwargs = (), {**given, first: source}
        model = onnx_models.stored(source)
        key = journal.write(
            "tool_calls",
            tool="onnx",
            version=sys.modules["onnx"].__version__,
            function=function[: -len("_path")] if function == _BY_PATH else function,
            arguments=changed(original, given, first, "output_path"),
            model=model.file,
            name=model.name,
            busy=True,
        )
    error = None
    try:
        return original(*args, **kwargs)
    except Exception as raised:
        error = f"{type(raised).__name__}: {raised}"
        raise
    finally:
        if key:
            journal.write("tool_calls", key, busy=False, error=error)


def _watch(function: str, module: Any) -> None:
    wrap(module, function.partition(".")[2], functools.partial(_call, function))


def install() -> None:
    for function in (*STAGES, _BY_PATH):
        when_imported(f"onnx.{function.partition('.')[0]}")(functools.partial(_watch, function))

"""Open the files that are unsafe to open outside the sandbox: pickles, and ONNX's text format."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from runners.guest.programs import eager

# `{"input": {"x": [array]}}` is as deep as these files go, and a pickle can hold a cycle.
_DEPTH = 6


def unpickle(path: str, kind: str) -> Any:
    if kind == "torch":
        import torch

        return plain(torch.load(path, map_location="cpu", weights_only=False))
    if kind == "pickle":
        # latin1 is how arrays that Python 2 pickled are read.
        return plain(pickle.loads(Path(path).read_bytes(), encoding="latin1"))
    loaded = np.load(path, allow_pickle=True, encoding="latin1")
    return plain(dict(loaded) if kind == "npz" else loaded)


def plain(value: Any, depth: int = _DEPTH) -> Any:
    """The value as arrays, numbers, text, lists and dicts, whichever library made it. None for the rest."""
    if isinstance(value, (np.ndarray, np.generic)):
        array = np.asarray(value)
        if array.dtype != object or all(isinstance(item, (str, bytes)) for item in array.flat):
            return array
        value = array.tolist()
    if isinstance(value, (str, bool, int, float)):
        return value
    if depth and isinstance(value, dict):
        return {k if isinstance(k, int) else str(k): plain(v, depth - 1) for k, v in value.items()}
    if depth and isinstance(value, (list, tuple)):
        return [plain(item, depth - 1) for item in value]
    if hasattr(value, "detach") and hasattr(value, "numpy"):
        return eager.arrays(value)[0]
    return np.array(value.numpy()) if hasattr(value, "numpy") else None


def parse_model(text: str) -> bytes:
    import onnx.parser

    try:
        return bytes(onnx.parser.parse_model(text).SerializeToString())
    except onnx.parser.ParseError as error:
        said = error.args[0]
        raise ValueError(said.decode(errors="replace") if isinstance(said, bytes) else said) from None

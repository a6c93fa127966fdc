"""Converts between numpy arrays and the typed arrays that JavaScript backends take."""

from __future__ import annotations

from typing import Any

import numpy as np

from runners.errors import NotRun

INTEGERS = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
PLAIN = ("bool", "float16", "float32", "float64", *INTEGERS)
# Two to a byte, the first in the low half. onnxruntime-web takes these, and gives none back.
PACKED = ("int4", "uint4")


def type_of(value: Any) -> str:
    if not isinstance(value, (np.ndarray, np.generic)):
        return "non-tensor"
    return "string" if value.dtype.kind in "OSU" else value.dtype.name


def encode(name: str, value: Any) -> tuple[dict[str, Any], bytes]:
    """Its description for JSON, and its bytes. Strings go in the description."""
    kind = type_of(value)
    if kind not in (*PLAIN, *PACKED, "string"):
        raise NotRun(f"JavaScript has no way to pass a {kind} value")
    described = {"name": name, "type": kind, "dims": list(value.shape)}
    if kind == "string":
        strings = [
            item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in value.flat
        ]
        return {**described, "strings": strings}, b""
    if kind in PACKED:
        halves = np.append(value.astype(np.int8), np.zeros(value.size % 2, np.int8)).view(np.uint8) & 15
        return described, (halves[0::2] | halves[1::2] << 4).tobytes()
    return described, np.asarray(value, np.dtype(kind)).tobytes()


def decode(described: dict[str, Any], content: bytes) -> Any:
    kind, shape = described["type"], described["dims"]
    if kind == "string":
        return np.array(described["strings"], object).reshape(shape)
    return np.frombuffer(content, kind).reshape(shape)

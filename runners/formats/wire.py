"""Values as JSON and raw buffers, for crossing the sandbox's wall and for storing inputs.

The layout is an 8-byte length, that much JSON, then the buffers that the JSON points into.
Decoding treats the bytes as hostile: nothing is unpickled, and a fault is a ValueError.
"""

from __future__ import annotations

import functools
import json
import mmap
import os
import shutil
import struct
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

# Vector instructions want aligned buffers, and arrays are views into the message.
ALIGNMENT = 64
# The JSON holds names and string tensors. Parsed, it takes some ten times its size.
MAX_JSON = 256 << 20
NUMPY_TYPES = frozenset(
    ["bool", "complex64", "complex128", "float16", "float32", "float64"]
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
)


@dataclass(frozen=True)
class File:
    """A file to stream out. It arrives as a path in a new folder that it shares with its message's others."""

    path: str | Path
    name: str | None = None  # a relative path; the file's own name by default


@functools.lru_cache(maxsize=None)
def _name(dtype: Any) -> str:
    """numpy works it out in Python each time, and a trace holds thousands of tensors."""
    return str(dtype.name)


def write(stream: IO[bytes], value: Any) -> None:
    buffers: list[Any] = []
    end = 0

    def place(buffer: Any, size: int) -> dict[str, int]:
        nonlocal end
        buffers.append((buffer, size))
        start, end = end, end + size + -size % ALIGNMENT
        return {"at": start, "size": size}

    def encode(item: Any) -> Any:
        numpy = sys.modules.get("numpy")
        if numpy and isinstance(item, (numpy.ndarray, numpy.generic)) and not isinstance(item, str):
            array = numpy.asarray(item)
            if array.dtype.kind in "OUS":
                texts = [
                    s.decode("utf-8", "surrogateescape") if isinstance(s, bytes) else str(s)
                    for s in array.flat
                ]
                return {"is": "strings", "shape": array.shape, "items": texts}
            if not array.dtype.isnative:
                array = array.astype(array.dtype.newbyteorder())
            raw = numpy.ascontiguousarray(array).reshape(-1).view("uint8")
            return {"is": "array", "dtype": _name(array.dtype), "shape": array.shape, **place(raw, raw.size)}
        if item is None or isinstance(item, (str, bool, int, float)):
            return item
        if isinstance(item, (list, tuple)):
            return [encode(inner) for inner in item]
        if isinstance(item, dict):
            return {"is": "dict", "items": [[encode(k), encode(v)] for k, v in item.items()]}
        if isinstance(item, (bytes, bytearray)):
            return {"is": "bytes", **place(item, len(item))}
        if isinstance(item, File):
            path = Path(item.path)
            return {"is": "file", "name": item.name or path.name, **place(path, path.stat().st_size)}
        if isinstance(item, Path):
            return str(item)
        raise TypeError(f"a {type(item).__name__} cannot leave or enter the sandbox")

    header = json.dumps(encode(value)).encode()
    header += b" " * (-(8 + len(header)) % ALIGNMENT)
    stream.write(struct.pack("<Q", len(header)) + header)
    for buffer, size in buffers:
        if isinstance(buffer, Path):
            with buffer.open("rb") as source:
                shutil.copyfileobj(source, stream, 1 << 20)
        else:
            stream.write(memoryview(buffer))
        stream.write(bytes(-size % ALIGNMENT))


def _array(item: dict[str, Any], buffer: memoryview | None) -> Any:
    import numpy

    shape = [int(size) for size in item["shape"]]
    if min(shape, default=0) < 0:
        raise ValueError("a negative dimension")
    if buffer is None:
        return numpy.array([str(s) for s in item["items"]], dtype=object).reshape(shape)
    if item["dtype"] in NUMPY_TYPES:
        dtype = numpy.dtype(item["dtype"])
    else:
        import ml_dtypes

        if not item["dtype"].startswith(("bfloat", "float", "int", "uint")):
            raise ValueError(f"unknown dtype {item['dtype']!r}")
        dtype = numpy.dtype(getattr(ml_dtypes, item["dtype"]))
    if not len(buffer) and 0 in shape:
        return numpy.empty(shape, dtype)
    return numpy.frombuffer(buffer, dtype).reshape(shape)


def _file(name: str, buffer: memoryview, folder: Path | None) -> Path:
    relative = Path(name)
    if folder is None or relative.is_absolute() or ".." in relative.parts or not relative.parts:
        raise ValueError(f"a file named {name!r} is not allowed here")
    path = folder / relative
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(buffer)
    return path


def read(message: Any, files: Path | None = None) -> Any:
    """Decode a bytes-like message. Arrays are views into it; files are written under `files`."""
    view = memoryview(message)
    copied = 0

    def buffer_of(item: dict[str, Any]) -> memoryview:
        start, size = 8 + length + item["at"], item["size"]
        if item["at"] < 0 or size < 0 or start + size > len(view):
            raise ValueError("a buffer lies outside the message")
        return view[start : start + size]

    def decode(item: Any) -> Any:
        nonlocal copied
        if isinstance(item, list):
            return [decode(inner) for inner in item]
        if not isinstance(item, dict):
            return item
        kind = item["is"]
        if kind == "dict":
            keys = [decode(key) for key, _ in item["items"]]
            keys = [key.item() if hasattr(key, "item") else key for key in keys]
            return dict(zip(keys, (decode(inner) for _, inner in item["items"])))
        if kind in ("array", "strings"):
            return _array(item, buffer_of(item) if kind == "array" else None)
        buffer = buffer_of(item)
        # Otherwise one buffer, named many times, could fill the host's disk or memory.
        copied += len(buffer)
        if copied > len(view):
            raise ValueError("buffers overlap")
        return bytes(buffer) if kind == "bytes" else _file(item["name"], buffer, files)

    try:
        (length,) = struct.unpack_from("<Q", view)
        if length > MAX_JSON:
            raise ValueError("its description is too long")
        return decode(json.loads(bytes(view[8 : 8 + length])))
    except (struct.error, LookupError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise ValueError(f"malformed values: {error}") from error


def mapped(stream: IO[bytes]) -> Any:
    """A file's content, writable in private, and paged in only where it is read."""
    if not os.fstat(stream.fileno()).st_size:
        return b""
    return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY)


def save(path: str | Path, value: Any) -> None:
    with Path(path).open("wb") as stream:
        write(stream, value)


def load(path: str | Path) -> Any:
    with Path(path).open("rb") as stream:
        return read(mapped(stream))

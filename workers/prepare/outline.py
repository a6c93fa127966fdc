"""Read an ONNX file's inputs and weight locations without importing `onnx` or touching its weights."""

from __future__ import annotations

import math
import mmap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_Span = tuple[int, int]
# Message -> field number -> message, for every way from a model down to a tensor (onnx.proto).
_TOWARDS_TENSORS = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
}
_DTYPES = {
    1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 8: "object",
    9: "bool", 10: "float16", 11: "float64", 12: "uint32", 13: "uint64",
}  # fmt: skip
# Bytes in an element, for the types that are not packed.
_WIDTHS = {1: 4, 2: 1, 3: 1, 4: 2, 5: 2, 6: 4, 7: 8, 9: 1, 10: 2, 11: 8, 12: 4, 13: 8, 14: 8, 15: 16, 16: 2}
# numpy's own limit.
_MOST_DIMENSIONS = 64


class Damaged(Exception):
    """The bytes are not a whole protobuf message."""


@dataclass(frozen=True)
class Port:
    name: str
    dtype: str | None  # None: not a tensor, or a type that numpy lacks
    shape: tuple[int | None, ...] | None


@dataclass(frozen=True)
class Outline:
    inputs: tuple[Port, ...]  # those that must be fed
    defaulted: tuple[Port, ...]  # those that an initializer stands in for
    outputs: tuple[str, ...]
    locations: dict[str, int]  # of external data, as the model spells them -> the bytes that each must have


def outline(path: Path) -> Outline:
    if not path.stat().st_size:
        raise Damaged
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        whole = (0, len(data))
        graphs = _parts(data, [whole], 7)
        if not graphs:
            raise Damaged
        constants = {_text(data, [tensor], 8) for tensor in _parts(data, graphs, 5)}
        ports = [_port(data, value) for value in _parts(data, graphs, 11)]
        return Outline(
            inputs=tuple(port for port in ports if port.name not in constants),
            defaulted=tuple(port for port in ports if port.name in constants),
            outputs=tuple(_text(data, [value], 1) for value in _parts(data, graphs, 12)),
            locations=_locations(data),
        )


def _locations(data: mmap.mmap) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for tensor in _tensors(data) if data.find(b"location") >= 0 else ():
        entries = {_text(data, [one], 1): _text(data, [one], 2) for one in _parts(data, [tensor], 13)}
        if (location := entries.get("location")) is not None:
            length = _count(entries.get("length", "")) or _length(data, tensor)
            sizes[location] = max(sizes.get(location, 0), _count(entries.get("offset", "")) + length)
    return sizes


def _count(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) <= 20 else 0


def _length(data: mmap.mmap, tensor: _Span) -> int:
    """By its shape and type, or 0 where that is not known."""
    sizes = [value for number, value in _fields(data, tensor) if number == 1]
    if len(sizes) > _MOST_DIMENSIONS:
        return 0
    count = math.prod(size if isinstance(size, int) else 0 for size in sizes)
    return count * _WIDTHS.get(_number(data, [tensor], 2) or 0, 0)


def _tensors(data: mmap.mmap) -> Iterator[_Span]:
    pending = [("model", (0, len(data)))]
    while pending:
        message, span = pending.pop()
        if message == "tensor":
            yield span
            continue
        below = _TOWARDS_TENSORS[message]
        pending += [(below[n], v) for n, v in _fields(data, span) if n in below and isinstance(v, tuple)]


def _port(data: mmap.mmap, value: _Span) -> Port:
    tensor = _parts(data, _parts(data, [value], 2), 1)
    shape = _parts(data, tensor, 2)
    sizes = tuple(_number(data, [dimension], 1) for dimension in _parts(data, shape, 1))
    # Some exporters write -1 for a size that is free.
    known = tuple(size if size is not None and size < 1 << 63 else None for size in sizes)
    return Port(_text(data, [value], 1), _DTYPES.get(_number(data, tensor, 1) or 0), known if shape else None)


def _parts(data: mmap.mmap, spans: list[_Span], number: int) -> list[_Span]:
    return [v for span in spans for n, v in _fields(data, span) if n == number and isinstance(v, tuple)]


def _text(data: mmap.mmap, spans: list[_Span], number: int) -> str:
    found = _parts(data, spans, number)
    return data[slice(*found[-1])].decode(errors="replace") if found else ""


def _number(data: mmap.mmap, spans: list[_Span], number: int) -> int | None:
    found = [v for span in spans for n, v in _fields(data, span) if n == number and isinstance(v, int)]
    return found[-1] if found else None


def _fields(data: mmap.mmap, span: _Span) -> Iterator[tuple[int, int | _Span]]:
    at, end = span
    while at < end:
        tag, at = _varint(data, at, end)
        number, wire = divmod(tag, 8)
        if wire == 0:
            value, at = _varint(data, at, end)
            yield number, value
            continue
        if wire not in (1, 2, 5):
            raise Damaged
        length, at = _varint(data, at, end) if wire == 2 else (8 if wire == 1 else 4, at)
        if at + length > end:
            raise Damaged
        if wire == 2:
            yield number, (at, at + length)
        at += length


def _varint(data: mmap.mmap, at: int, end: int) -> tuple[int, int]:
    value = 0
    for index in range(at, min(end, at + 10)):
        value |= (data[index] & 0x7F) << 7 * (index - at)
        if data[index] < 0x80:
            return value, index + 1
    raise Damaged

"""An ONNX file's inputs and outputs, and the files that it keeps its weights in."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message

from runners.formats.wire import NUMPY_TYPES

_DTYPES = {kind: onnx.helper.tensor_dtype_to_np_dtype(kind) for kind in onnx.helper.get_all_tensor_dtypes()}
_PLAIN = {kind: dtype.name for kind, dtype in _DTYPES.items() if dtype.name in (*NUMPY_TYPES, "object")}
# Bytes in an element, for the types that are not packed.
_WIDTHS = {
    kind: dtype.itemsize for kind, dtype in _DTYPES.items() if dtype.name in (*NUMPY_TYPES, "bfloat16")
}
# numpy's own limit.
_MOST_DIMENSIONS = 64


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
    """Raises DecodeError if the file is not a whole model."""
    model = onnx.load(path, "protobuf", load_external_data=False)
    if not model.HasField("graph"):
        raise DecodeError("it has no graph")
    constants = {_text(tensor.name) for tensor in model.graph.initializer}
    ports = [_port(value) for value in model.graph.input]
    return Outline(
        inputs=tuple(port for port in ports if port.name not in constants),
        defaulted=tuple(port for port in ports if port.name in constants),
        outputs=tuple(_text(value.name) for value in model.graph.output),
        locations=_locations(model),
    )


def _text(field: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return field if isinstance(field, str) else field.decode(errors="replace")


def _port(value: onnx.ValueInfoProto) -> Port:
    tensor = value.type.tensor_type
    # Some exporters write -1 for a size that is free.
    shape = tuple(
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else None for d in tensor.shape.dim
    )
    return Port(_text(value.name), _PLAIN.get(tensor.elem_type), shape if tensor.HasField("shape") else None)


def _tensors(message: Message) -> Iterator[onnx.TensorProto]:
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if isinstance(value, Message) else value:
                yield from _tensors(inner)


def _locations(model: onnx.ModelProto) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for tensor in _tensors(model):
        entries = {entry.key: _text(entry.value) for entry in tensor.external_data}
        if (location := entries.get("location")) is not None:
            elements = math.prod(tensor.dims) if len(tensor.dims) <= _MOST_DIMENSIONS else 0
            length = _count(entries.get("length", "")) or elements * _WIDTHS.get(tensor.data_type, 0)
            sizes[location] = max(sizes.get(location, 0), _count(entries.get("offset", "")) + length)
    return sizes


def _count(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) <= 20 else 0

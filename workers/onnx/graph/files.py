"""Loads a model so that copies of it are cheap: large weights stay on disk, beside it."""

import contextlib
import graphlib
import os
import uuid
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from runners.errors import NotRun
from runners.formats import graphs
from workers.contracts.paths import Refused, inside
from workers.contracts.text import quoted

# Smaller tensors may be shapes or axes, which shape inference reads only from the model itself.
LARGE_TENSOR = 16 << 10
# A smaller model is copied whole in a few milliseconds.
LARGE_MODEL = 4 << 20
PAGE = 4096
NUMPY_MAX_RANK = 64
MAX_PROTOBUF = (2 << 30) - (64 << 20)


def tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    yield from model.graph.initializer
    for node in graphs.walk([*model.graph.node, *(n for function in model.functions for n in function.node)]):
        yield from (each.t for each in node.attribute if each.type == onnx.AttributeProto.TENSOR)
        for body in graphs.bodies(node):
            yield from body.initializer


def is_external(tensor: onnx.TensorProto) -> bool:
    return tensor.data_location == onnx.TensorProto.EXTERNAL


def _place(tensor: onnx.TensorProto, folder: Path) -> tuple[Path, int, int]:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    try:
        path = inside(folder, entries.get("location", ""))
        offset = int(entries.get("offset", 0))
        return path, offset, int(entries.get("length", 0)) or path.stat().st_size - offset
    except (Refused, OSError, ValueError):
        raise NotRun(f"the external data of `{tensor.name}` cannot be read") from None


def stored_size(tensor: onnx.TensorProto, folder: Path) -> int:
    return _place(tensor, folder)[2] if is_external(tensor) else tensor.ByteSize()


def take_in(tensor: onnx.TensorProto, folder: Path) -> None:
    """Move a tensor's external data into it."""
    if is_external(tensor):
        tensor.raw_data = content(tensor, folder)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")


def set_aside(tensor: onnx.TensorProto, data: bytes, stream: BinaryIO) -> None:
    """Append a tensor's data to a file, and have the tensor point there."""
    tensor.ClearField("raw_data")
    tensor.ClearField("external_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in (
        ("location", Path(stream.name).name),
        ("offset", stream.tell()),
        ("length", len(data)),
    ):
        tensor.external_data.add(key=key, value=str(value))
    stream.write(data)
    stream.write(bytes(-len(data) % PAGE))


def array(tensor: onnx.TensorProto, folder: Path) -> np.ndarray[Any, Any]:
    whole = deepcopy(tensor)
    take_in(whole, folder)
    return numpy_helper.to_array(whole)


def content(tensor: onnx.TensorProto, folder: Path) -> bytes:
    """Equal for tensors with equal values, however they are stored."""
    if is_external(tensor):
        path, offset, length = _place(tensor, folder)
        with path.open("rb") as stream:
            stream.seek(offset)
            return stream.read(length)
    return (
        numpy_helper.from_array(numpy_helper.to_array(tensor)).raw_data or repr(tensor.string_data).encode()
    )


def self_contained(model: onnx.ModelProto, folder: Path) -> onnx.ModelProto | None:
    """A copy that holds its external data. None if that is more than a protobuf can."""
    if sum(stored_size(tensor, folder) for tensor in tensors(model)) > MAX_PROTOBUF:
        return None
    whole = deepcopy(model)
    for tensor in tensors(whole):
        take_in(tensor, folder)
    return whole


def _sort(graph: onnx.GraphProto) -> None:
    """Into topological order. Some runtimes accept any order, and so some tools write it."""
    producer = {name: i for i, node in enumerate(graph.node) for name in graphs.writes(node)}
    parents = [{producer[name] for name in graphs.reads(node) if name in producer} for node in graph.node]
    if all(parent < i for i, own in enumerate(parents) for parent in own):
        return
    with contextlib.suppress(graphlib.CycleError):  # A cycle is left for the checker to describe.
        order = graphlib.TopologicalSorter(dict(enumerate(parents))).static_order()
        nodes = [deepcopy(graph.node[i]) for i in order]
        graph.ClearField("node")
        graph.node.extend(nodes)


def weights_name() -> str:
    """For a file of weights that is deleted when the engine stops."""
    return f"whichop-{os.getpid()}-{uuid.uuid4().hex[:12]}.weights"


def _check_ranks(model: onnx.ModelProto) -> None:
    ranks = {one.name: len(one.dims) for one in tensors(model)}
    for one in (*model.graph.input, *model.graph.output):
        ranks[one.name] = len(one.type.tensor_type.shape.dim)
    for name, rank in ranks.items():
        if rank > NUMPY_MAX_RANK:
            raise NotRun(
                f"{quoted(name)} has {rank} dimensions, and whichop handles at most {NUMPY_MAX_RANK}"
            )


def load(path: Path, aside: str | None = None) -> onnx.ModelProto:
    """The result refers to files in the same folder, so it must be saved there. Raises NotRun.

    `aside` names the file that a large model's weights are moved to.
    """
    try:
        model = onnx.ModelProto.FromString(path.read_bytes())
    except DecodeError:
        raise NotRun(f"`{path.name}` is not a whole ONNX model") from None
    _check_ranks(model)
    _sort(model.graph)
    for tensor in tensors(model):
        if is_external(tensor) and stored_size(tensor, path.parent) < LARGE_TENSOR:
            take_in(tensor, path.parent)
    if path.stat().st_size < LARGE_MODEL:
        return model
    with (path.parent / (aside or weights_name())).open("wb") as stream:
        for tensor in model.graph.initializer:
            if len(data := tensor.raw_data) >= LARGE_TENSOR:
                set_aside(tensor, data, stream)
    # Protobuf frees a cleared field only with its whole message.
    return onnx.ModelProto.FromString(model.SerializeToString())

"""Load the values in a reporter's data files. Whatever needs unpickling is loaded in the sandbox."""

import json
import zipfile
import zlib
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from workers.contracts.paths import Refused
from workers.contracts.text import decode, quoted
from workers.prepare.inventory import Item
from workers.prepare.sandboxed import Sandboxed

# Parsed JSON takes about ten times its size in memory.
_MOST_JSON = 256 << 20
_DAMAGE = (ValueError, TypeError, KeyError, OSError, EOFError, DecodeError, zipfile.BadZipFile, zlib.error)


def load(item: Item, sandboxed: Sandboxed) -> Any:
    """Arrays, or lists and dicts of them. Raises Refused."""
    try:
        if item.kind == "json":
            return _json(item)
        if item.kind == "tensor":
            return _tensor(item)
        if item.kind in ("npy", "npz") and (arrays := _plain_arrays(item)) is not None:
            return arrays
    except _DAMAGE:
        raise Refused(f"{quoted(item.name)} is cut short or damaged") from None
    except (MemoryError, RecursionError):
        raise Refused(f"{quoted(item.name)} is too large to load") from None
    return sandboxed.unpickle(item)


def _plain_arrays(item: Item) -> Any:
    """None if the file holds Python objects."""
    try:
        if item.kind == "npy":
            return np.load(item.path, allow_pickle=False)
        with np.load(item.path, allow_pickle=False) as archive:
            return dict(archive)
    except ValueError as error:
        if "allow_pickle" in str(error):
            return None
        raise


def _json(item: Item) -> Any:
    if item.path.stat().st_size > _MOST_JSON:
        raise Refused(f"{quoted(item.name)} is over {_MOST_JSON >> 20} MiB, the most that is read as JSON")
    return json.loads(decode(item.path.read_bytes()))


def _tensor(item: Item) -> Any:
    tensor = onnx.load_tensor(str(item.path), format="protobuf")
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        raise Refused(f"{quoted(item.name)} keeps its values in another file")
    array = onnx.numpy_helper.to_array(tensor)
    return {tensor.name: array} if tensor.name else array

"""Runs an onnxruntime session on values that its numpy interface does not take, such as bfloat16."""

from __future__ import annotations

import ctypes
import math
from typing import Any

import numpy as np

from runners.errors import NotRun
from runners.formats.wire import NUMPY_TYPES
from runners.spec import Values

NARROW = ("bfloat16", "float8", "float4", "int4", "int2")


def _is_narrow(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype != object and value.dtype.name not in NUMPY_TYPES


def _wrap(value: Any) -> Any:
    import onnx
    from onnxruntime import OrtValue

    if not isinstance(value, np.ndarray) or value.dtype == object:
        raise NotRun("onnxruntime's Python API cannot mix strings or sequences with types that numpy lacks")
    if not _is_narrow(value):
        return OrtValue.ortvalue_from_numpy(value)
    if not hasattr(OrtValue, "ortvalue_from_numpy_with_onnx_type"):
        raise NotRun(f"this release's Python API cannot be given {value.dtype.name} values")
    tensor = onnx.numpy_helper.from_array(value)
    # Four-bit values are packed in pairs, at the start of a buffer that has the tensor's shape.
    packed = np.frombuffer(tensor.raw_data.ljust(value.nbytes, b"\0"), f"uint{8 * value.itemsize}")
    return OrtValue.ortvalue_from_numpy_with_onnx_type(packed.reshape(value.shape).copy(), tensor.data_type)


def _unwrap(value: Any) -> Any:
    import onnx

    if not value.is_tensor():
        raise NotRun("onnxruntime's Python API cannot mix sequences with types that numpy lacks")
    name = value.data_type()[len("tensor(") : -1]
    if not any(narrow in name for narrow in NARROW):
        return value.numpy().copy()
    bits = 16 if name == "bfloat16" else int(name.lstrip("uintfloa")[0])
    raw = ctypes.string_at(value.data_ptr(), (math.prod(value.shape()) * bits + 7) // 8)
    kind = onnx.TensorProto.DataType.Value(name.upper())
    return onnx.numpy_helper.to_array(onnx.TensorProto(data_type=kind, dims=value.shape(), raw_data=raw))


def run(session: Any, feeds: Values) -> Values:
    outputs = session.get_outputs()
    names = [output.name for output in outputs]
    overridable: list[Any] = getattr(session, "get_overridable_initializers", list)()  # since 1.0
    taken = {each.name for each in (*session.get_inputs(), *overridable)}
    feeds = {name: value for name, value in feeds.items() if name in taken}
    if any(map(_is_narrow, feeds.values())) or any(n in output.type for output in outputs for n in NARROW):
        wrapped = {name: _wrap(value) for name, value in feeds.items()}
        return dict(zip(names, map(_unwrap, session.run_with_ort_values(names, wrapped))))
    return dict(zip(names, session.run(names, feeds)))

"""Values across the sandbox's wall."""

import io
import json
import struct

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runners.formats import wire


def encoded(value):
    stream = io.BytesIO()
    wire.write(stream, value)
    return stream.getvalue()


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6).reshape(2, 3).T,
        np.array(True),
        np.zeros((0, 3), "float16"),
        np.array([1.5, np.nan], ml_dtypes.bfloat16),
        np.array([["é", ""]], object),
    ],
)
def test_arrays_keep_their_type_shape_and_values(array):
    back = wire.read(encoded({"sequence": [array, None], 3: {"a": 0.5}}))
    arrived = back["sequence"][0]
    assert (arrived.dtype, arrived.shape, str(arrived)) == (array.dtype, array.shape, str(array))
    assert (back["sequence"][1], back[3]) == (None, {"a": 0.5})


@pytest.mark.parametrize(
    "header",
    [
        {"is": "array", "dtype": "object", "shape": [1], "at": 0, "size": 8},
        {"is": "array", "dtype": "uint8", "shape": [99], "at": 0, "size": 99},
        {"is": "file", "name": "../out", "at": 0, "size": 1},
        {"is": "file", "name": "/out", "at": 0, "size": 1},
    ],
)
def test_what_a_guest_forges_is_refused(header, tmp_path):
    text = json.dumps(header).encode()
    with pytest.raises(ValueError, match=r"dtype|outside|not allowed"):
        wire.read(struct.pack("<Q", len(text)) + text + bytes(8), tmp_path / "received")
    assert not list(tmp_path.iterdir())


@given(st.integers(0, 150), st.binary(min_size=1, max_size=4))
def test_a_damaged_message_raises_nothing_but_a_value_error(at, damage):
    message = encoded({"x": np.ones(3), "y": [b"z"]})
    try:
        back = wire.read(message[:at] + damage + message[at + len(damage) :])
    except ValueError:
        return
    assert isinstance(back, dict)

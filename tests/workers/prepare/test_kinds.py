import io
import pickle
import zipfile

import numpy as np
import onnx
import pytest

from workers.prepare.kinds import kind_of, proper_name

TEXT = '<ir_version: 8, opset_import: ["" : 17]>\ng (float[2] x) => (float[2] y) { y = Relu(x) }'
MODEL = onnx.parser.parse_model(TEXT).SerializeToString()


def saved(save):
    buffer = io.BytesIO()
    save(buffer)
    return buffer.getvalue()


def checkpoint(buffer):
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("net/data.pkl", b"")
        archive.writestr("net/version", b"3")


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("onnx", MODEL),
        ("onnx", MODEL[:30]),
        ("onnx-text", TEXT.encode()),
        ("onnx-text", TEXT.encode("utf-16")),
        ("tensor", onnx.numpy_helper.from_array(np.ones((2, 3), "f"), "x").SerializeToString()),
        ("coreml", b"\x08\x04\x12\x00\xa2\x1f\x00"),
        ("ort", b"\x14\0\0\0ORTM"),
        ("npy", saved(lambda file: np.save(file, np.ones(2)))),
        ("npz", saved(lambda file: np.savez(file, x=np.ones(2)))),
        ("pickle", pickle.dumps({"x": 1})),
        ("pickle", pickle.dumps({"x": 1}, 0)),
        ("torch", saved(checkpoint)),
        ("safetensors", b'\x08\0\0\0\0\0\0\0{"a": 1}'),
        ("json", b'\xef\xbb\xbf{"x": [1]}'),
        ("notebook", b'{"cells": [{"cell_type": "code"}]}'),
        ("python", b"# repro\r\nimport onnx\r\n"),
        ("html", b"\n<!DOCTYPE html><html>"),
        ("lfs-pointer", b"version https://git-lfs.github.com/spec/v1\n"),
        ("text", b"2025-01-01 [E] failed\n"),
        ("empty", b""),
        ("other", bytes(range(256))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_content_decides(tmp_path, kind, data):
    (tmp_path / "model.onnx").write_bytes(data)
    assert kind_of(tmp_path / "model.onnx") == kind


@pytest.mark.parametrize(
    ("name", "proper"), [("a.onnx.txt", "a.onnx"), ("a.onnx.zip", "a.onnx"), ("a.txt", "a.txt")]
)
def test_extension_added_for_uploading_is_dropped(tmp_path, name, proper):
    (tmp_path / name).write_bytes(MODEL)
    assert proper_name(tmp_path / name) == proper

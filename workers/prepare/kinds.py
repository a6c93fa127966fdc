"""Judge a file by its content, whatever it is called. Nothing is loaded: only headers are read.

The bot's own process calls this, so a protobuf is never parsed: only its top-level tags are read.
"""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal

from workers.contracts.text import decode

FileKind = Literal[
    "onnx", "onnx-text", "ort", "coreml", "mlpackage",
    "tensor", "npy", "npz", "json", "pickle", "torch", "safetensors",
    "zip", "tar", "gzip", "bzip2", "xz", "unsupported-archive",
    "html", "lfs-pointer", "python", "notebook", "text", "empty", "other",
]  # fmt: skip

ARCHIVES: frozenset[FileKind] = frozenset({"zip", "tar", "gzip", "bzip2", "xz"})

# Enough for a licence header before a script's first import.
_HEAD = 16384
# A model has about ten top-level fields, and one more for each local function or metadata entry.
_MOST_FIELDS = 100_000

_MAGIC: tuple[tuple[int, bytes, FileKind], ...] = (
    (0, b"\x93NUMPY", "npy"),
    (0, b"\x1f\x8b", "gzip"),
    (0, b"\xfd7zXZ\x00", "xz"),
    (4, b"1AY&SY", "bzip2"),
    (0, b"7z\xbc\xaf\x27\x1c", "unsupported-archive"),
    (0, b"Rar!\x1a\x07", "unsupported-archive"),
    (0, b"\x28\xb5\x2f\xfd", "unsupported-archive"),
    (257, b"ustar", "tar"),
    (4, b"ORTM", "ort"),
    (0, b"version https://git-lfs", "lfs-pointer"),
    (0, b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20", "torch"),
)
_TEXTS: tuple[tuple[re.Pattern[str], FileKind], ...] = (
    (
        re.compile(r"\A\s*(<\?xml[^>]*>\s*|<!--[^>]*-->\s*)?<(!doctype html|html|head|body|Error)\b", re.I),
        "html",
    ),
    (re.compile(r'\A\s*\{\s*"(cells|nbformat|metadata)"\s*:.*"(cell_type|nbformat)"', re.S), "notebook"),
    (re.compile(r'\A\s*(\{\s*["}]|\[\s*[-\d"\[{\]tfNI])'), "json"),
    (re.compile(r"\A\s*(#.*\s*)?<[^<>]*\b(ir_version|opset_import)\s*:"), "onnx-text"),
    (re.compile(r"^(import [\w.]+ *($|,|as |;|#|\r)|from [\w.]+ import [\w(*])", re.M), "python"),
)
_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
# Field number -> wire types, from onnx.proto.
_MODEL = {1: {_VARINT}, 5: {_VARINT}} | {n: {_BYTES} for n in (2, 3, 4, 6, 7, 8, 14, 20, 25, 26)}
_TENSOR = (
    {n: {_VARINT, _BYTES} for n in (1, 5, 7, 11)}
    | {2: {_VARINT}, 14: {_VARINT}, 4: {_FIXED32, _BYTES}, 10: {_FIXED64, _BYTES}}
    | {n: {_BYTES} for n in (3, 6, 8, 9, 12, 13, 16)}
)
# What people add to get a file past GitHub's list of allowed extensions.
_DISGUISED = re.compile(
    r"(.+\.(onnx|ort|pb|npy|npz|pkl|pickle|pt|pth|py|json|data|onnx_data|mlmodel|ipynb))\.(txt|log|zip|gz)",
    re.I,
)


def kind_of(path: Path) -> FileKind:
    if path.is_dir():
        return "mlpackage" if (path / "Manifest.json").is_file() else "other"
    size = path.stat().st_size
    if not size:
        return "empty"
    with path.open("rb") as file:
        head = file.read(_HEAD)
        if head.startswith((b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08")):
            return _zip_kind(path)
        for offset, magic, kind in _MAGIC:
            if head.startswith(magic, offset):
                return kind
        if head[0] == 0x80 and head[1:2] in (b"\x02", b"\x03", b"\x04", b"\x05"):
            return "pickle"
        if head[8:10] == b'{"' and int.from_bytes(head[:8], "little") <= size:
            return "safetensors"
        return _protobuf_kind(file, size) or _text_kind(head, path.name)


def proper_name(path: Path) -> str:
    """The name without the extension that was added for uploading: `net.onnx.txt` is `net.onnx`."""
    disguised = _DISGUISED.fullmatch(path.name)
    return disguised[1] if disguised and kind_of(path) not in ARCHIVES else path.name


def _zip_kind(path: Path) -> FileKind:
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return "zip"  # unpacking says what is wrong with it
    tails = {name.partition("/")[2] for name in names}
    if ("data.pkl" in tails and tails & {"version", ".data/version"}) or "archive_format" in tails:
        return "torch"
    if names and all(name.endswith(".npy") and "/" not in name for name in names) and path.suffix != ".zip":
        return "npz"
    return "npz" if names and path.suffix == ".npz" and names[0].endswith(".npy") else "zip"


def _text_kind(head: bytes, name: str) -> FileKind:
    try:
        text = decode(head)
    except ValueError:
        return "other"
    if "\0" in text or text.count("\ufffd") > len(text) / 4:
        return "other"
    if re.match(r"\((dp\d+|lp\d+)\n|cnumpy[\w.]*\n", text):
        return "pickle"
    for pattern, kind in _TEXTS:
        if pattern.search(text):
            return kind
    return "python" if re.search(r"\.py(\.txt)?$", name) else "text"


def _protobuf_kind(file: BinaryIO, size: int) -> FileKind | None:
    fields = set(_fields(file, size))
    numbers = {number for number, _ in fields}

    def fits(schema: dict[int, set[int]]) -> bool:
        return all(wire in schema.get(number, ()) for number, wire in fields)

    if 7 in numbers and numbers & {1, 8} and fits(_MODEL):
        return "onnx"
    if (2, _VARINT) in fields and len(numbers) > 1 and fits(_TENSOR):
        return "tensor"
    # Core ML: a specification version, a description, and one of the model types, numbered from 200.
    if {(1, _VARINT), (2, _BYTES)} <= fields and max(numbers) >= 200 and len(numbers) <= 4:
        return "coreml"
    return None


def _fields(file: BinaryIO, size: int) -> Iterator[tuple[int, int]]:
    """A message's top-level fields and wire types. A file that is cut short still gives its first."""
    file.seek(0)
    for _ in range(_MOST_FIELDS):
        if file.tell() >= size:
            return
        number, wire = divmod(_varint(file), 8)
        yield number, wire
        if wire == _VARINT:
            _varint(file)
        elif wire in (_BYTES, _FIXED32, _FIXED64):
            length = _varint(file) if wire == _BYTES else 4 if wire == _FIXED32 else 8
            file.seek(min(length, size), 1)
        else:
            return


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)
        if not byte:
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            break
    return value

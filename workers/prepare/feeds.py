"""Work out which of a reporter's values is for which of a model's inputs.

By key or file name, then by position, then by shape and type where only one fits. A value that is named
for an input is fed even if its shape or type is wrong, since that may be the bug.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from workers.contracts.text import quoted
from workers.prepare.inventory import NOT_THE_FILE, Item
from workers.prepare.outline import Outline, Port

# Files and keys that hold what came out, or the weights, are never inputs unless the model says so.
_NOT_INPUTS = re.compile(
    r"(?<![a-z])(outputs?|outs?|expected|golden|results?|actual|ref(erence)?|weights?|params)(?![a-z])", re.I
)
_SETTINGS = re.compile(r"config|vocab|token|package|manifest|label|meta|\.onnx\.json", re.I)
_DATA_NAME = re.compile(r"\.(npy|npz|pb|pkl|pickle)$|(input|feed).*\.(json|pt|txt|csv|bin|raw|dat)$", re.I)
# `{"input": {"x": {"data": [...]}}}` is as deep as these files go.
_DEPTH = 4


@dataclass(frozen=True, eq=False)
class _Value:
    path: tuple[str, ...]  # the file's name without its extension, then the keys down to the value
    value: Any
    file: str


@dataclass(frozen=True)
class Matched:
    feeds: dict[str, Any]
    unusable: dict[str, str]  # input -> the file whose value for it is no array
    unused: dict[str, list[str]]  # file -> the keys of its values that are for no input
    files: frozenset[str]  # that some input's value is from


def may_be_inputs(item: Item) -> bool:
    """Most JSON and torch files are settings and weights, so those need a name that says otherwise."""
    if item.kind in ("json", "torch"):
        return bool(re.search(r"input|feed|sample|^x\b", item.name, re.I))
    return not _NOT_INPUTS.search(item.name)


def unreadable(item: Item) -> str | None:
    """Why a file that is named like inputs is not even opened, as a clause."""
    if not _DATA_NAME.search(item.name) or _NOT_INPUTS.search(item.place):
        return None
    if item.kind in ("text", "other"):
        return f"{quoted(item.name)} is not in a format that inputs are read from"
    return f"{quoted(item.name)} {NOT_THE_FILE[item.kind]}" if item.kind in NOT_THE_FILE else None


def not_for_another(files: Sequence[Item], model: Item, models: Sequence[Item]) -> set[Item]:
    """Without those that lie beside another of the report's models, or bear its name, and not this one's."""
    stems: dict[Path | None, set[str]] = {}  # by folder, and all of them under None
    for one in (model, *models):
        for folder in (one.path.parent, None):
            stems.setdefault(folder, set()).add(PurePosixPath(one.name).stem)
    own, lengths = PurePosixPath(model.name).stem, set(map(len, stems[None]))

    def is_own(file: Item) -> bool:
        nearest = next((folder for folder in file.path.parents if folder in stems), None)
        longer = [length for length in lengths if own not in file.place or length > len(own)]
        pieces = (file.place[at : at + length] for length in longer for at in range(len(file.place)))
        return nearest in (None, model.path.parent) and stems[nearest].isdisjoint(pieces)

    return set(filter(is_own, files))


def likeliest_first(files: Sequence[Item], model: Item) -> list[Item]:
    """The data files worth opening for a model: those nearest to it, then in the order of their numbers."""
    stem = PurePosixPath(model.name).stem

    def rank(item: Item) -> tuple[object, ...]:
        return (
            item.kind in ("pickle", "torch"),
            not item.path.is_relative_to(model.path.parent),
            stem not in item.name,
            re.sub(r"\d+", lambda digits: digits[0].zfill(12), item.place),
        )

    # Opening a torch file means installing torch, and a vocabulary has a key for every input's name.
    unlikely = {i for i in files if i.kind == "torch" or (i.kind == "json" and _SETTINGS.search(i.name))}
    return sorted((item for item in files if item not in unlikely or may_be_inputs(item)), key=rank)


def match(loaded: Mapping[str, Any], model: Outline, meant: Collection[str]) -> Matched:
    """From the contents of data files, by place and likeliest first. Those in `meant` are named as inputs."""
    names = {port.name for port in model.inputs + model.defaulted}
    found = [
        _Value(path, value, file)
        for file, content in loaded.items()
        for path, value in _values(content, (PurePosixPath(file).stem,), names)
        if not any(_NOT_INPUTS.search(key) and key not in names for key in path)
    ]
    chosen: dict[Port, _Value] = {}
    for port in model.inputs + model.defaulted:
        if named := [value for value in found if value.path[-1] == port.name]:
            chosen[port] = named[0]

    left = [port for port in model.inputs if port not in chosen]
    spare = [value for value in found if value.path[-1] not in names and _converted(value, None) is not None]
    # A file that names some inputs is the reporter's set: its other values are not inputs.
    used = {value.file for value in chosen.values() if len(value.path) > 1}
    spare = [value for value in spare if value.file not in used]
    chosen |= _by_position(left, spare) or _with_last(_by_shape(left, spare), left, spare, meant)

    feeds = {port: _converted(value, port) for port, value in chosen.items()}
    unused: dict[str, list[str]] = {}
    for value in found:
        if value not in chosen.values() and value.path[-1] not in model.outputs:
            unused.setdefault(value.file, []).append(value.path[-1])
    return Matched(
        feeds={port.name: feed for port, feed in feeds.items() if feed is not None},
        unusable={port.name: chosen[port].file for port, feed in feeds.items() if feed is None},
        unused=unused,
        files=frozenset(value.file for value in chosen.values()),
    )


def _values(content: Any, path: tuple[str, ...], names: set[str]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if _is_tensor(content):
        yield (*path, str(content["name"])) if "name" in content else path, content
    elif len(path) > 1 and path[-1] in names and not isinstance(content, dict):
        yield path, content
    elif isinstance(content, dict):
        for key, inner in content.items() if len(path) < _DEPTH else ():
            yield from _values(inner, (*path, str(key)), names)
    elif isinstance(content, list) and content and isinstance(content[0], np.ndarray | dict):
        for index, inner in enumerate(content) if len(path) < _DEPTH else ():
            yield from _values(inner, (*path, str(index)), names)
    elif isinstance(content, np.ndarray) or (isinstance(content, list) and content):
        yield path, content


def _is_tensor(content: Any) -> bool:
    """As JavaScript and servers write one. Arrays called `data` and `shape` are a Reshape's inputs."""
    described = isinstance(content, dict) and "data" in content and content.keys() & {"shape", "dims"}
    return bool(described) and not isinstance(content["data"], np.ndarray)


def _by_position(ports: Sequence[Port], values: Sequence[_Value]) -> dict[Port, _Value]:
    """`input_0.pb`, `arr_0` and lists are in the model's order. Later sets, if any, are left."""
    first = values[: len(ports)]
    if len(first) == len(ports) and all(map(_fits, first, ports)):
        return dict(zip(ports, first, strict=True))
    return {}


def _with_last(
    chosen: dict[Port, _Value], ports: Sequence[Port], values: Sequence[_Value], meant: Collection[str]
) -> dict[Port, _Value]:
    """With one of each left there is no doubt, and a misfit may be the very thing that is reported."""
    if not len(ports) == len(values) == len(chosen) + 1:
        return chosen
    port = next(port for port in ports if port not in chosen)
    value = next(value for value in values if value not in chosen.values())
    return {**chosen, port: value} if isinstance(value.value, np.ndarray) or value.file in meant else chosen


def _by_shape(ports: Sequence[Port], values: Sequence[_Value]) -> dict[Port, _Value]:
    fitting = {port: [at for at, value in enumerate(values) if _fits(value, port)] for port in ports}
    claimed = [at for places in fitting.values() for at in places]
    return {
        port: values[places[0]]
        for port, places in fitting.items()
        if len(places) == 1 and claimed.count(places[0]) == 1
    }


def _fits(value: _Value, port: Port) -> bool:
    array = _converted(value, port)
    if not isinstance(array, np.ndarray) or port.dtype not in (None, array.dtype.name):
        return False
    return port.shape is None or (
        len(port.shape) == array.ndim
        and all(size in (None, actual) for size, actual in zip(port.shape, array.shape, strict=True))
    )


def _converted(found: _Value, port: Port | None) -> Any:
    """Arrays stay as the reporter saved them. Plain numbers have no type, so they take the model's."""
    value = found.value
    if isinstance(value, np.ndarray):
        return value.astype(object) if value.dtype.kind == "U" else value
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        return value
    data = value["data"] if isinstance(value, dict) else value
    try:
        # JSON.stringify writes a typed array as an object.
        array = _typed(list(data.values()) if isinstance(data, dict) else data, port.dtype if port else None)
        if isinstance(value, dict):
            return array.reshape(value.get("shape", value.get("dims")))
    except (ValueError, TypeError, OverflowError):
        return None
    if port and port.shape and array.ndim == 1 and port.shape.count(None) <= 1:
        with suppress(ValueError):  # A list of the wrong length stays flat, and is found not to fit.
            return array.reshape([-1 if size is None else size for size in port.shape])
    return array


def _typed(data: Any, dtype: str | None) -> np.ndarray[Any, Any]:
    """In the input's type if that keeps the values, or else in their own. Raises ValueError for no array."""
    own = np.array(data)
    if dtype and dtype != "object":
        with suppress(ValueError, TypeError, OverflowError), np.errstate(all="ignore"):
            array = np.array(data, dtype)
            # JSON spells NaN and 64-bit integers as null or as strings.
            if array.dtype.kind == "f" or own.dtype.kind == "U" or np.array_equal(array, own):
                return array
    if own.dtype.kind == "O":
        raise ValueError("neither numbers nor strings")
    return own.astype(object) if own.dtype.kind == "U" else own

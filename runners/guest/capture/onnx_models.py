"""Keep the ONNX models that a script makes or uses, and the inputs that it gives them."""

from __future__ import annotations

import contextlib
import hashlib
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator

import numpy as np

from runners.guest.capture import failures, journal, onnx_parts, paths
from runners.guest.capture.files import plain
from runners.guest.capture.hooks import arguments, harmless, when_imported, wrap

# Protobuf holds 2 GB at most.
_LARGEST_PROTO = (1 << 31) - (1 << 20)
# Once a backend has the model, the trials can find out at leisure whether it hangs.
_PATIENCE_SECONDS = 120
# A benchmark loop feeds a model thousands of times. Past this many, only the last feeds are kept.
_MOST_FEEDS = 8
LED_ON = "The script was kept going after the backend's error, to learn its inputs and options."


@dataclass(frozen=True)
class CapturedModel:
    file: str  # in the journal, or an attached file's absolute path
    name: str
    inputs: tuple[Any, ...]  # those to feed, as ValueInfoProto
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class Fed:
    key: str
    model: CapturedModel
    feeds: dict[str, Any]
    fields: dict[str, Any]


last_fed: Fed | None = None
# By a model's file, for the few that were fed last.
last_feeds: dict[str, dict[str, Any]] = {}
# A quantized model's file -> that of the model it was made from.
quantized_from: dict[str, str] = {}
# By a model's file: what its framework computes for a set of feeds.
witnesses: dict[str, Callable[[dict[str, Any]], dict[str, Any] | None]] = {}
# The opset and IR version that `make_model` wrote in the reporter's time.
defaults: dict[str, int] | None = None
_kept: dict[str, CapturedModel] = {}
_names: dict[int, str] = {}
_built: list[Any] = []
_fed: dict[str, int] = {}


def keep(source: Any, name: str | None = None) -> CapturedModel:
    """`source` is a path, a ModelProto or its bytes. Equal models are kept once."""
    model = stored(source, name)
    return _kept.setdefault(model.file, model)


def stored(source: Any, name: str | None = None) -> CapturedModel:
    """Written down, without counting as a model that the script made or used."""
    import onnx

    attached = None
    if isinstance(source, (str, os.PathLike)):
        path = Path(source).resolve()
        name = name or path.name
        # What is a link into the job's folder, being large or in parts, is left where it is.
        attached = None if os.access(path.parent, os.W_OK) else str(path)
        proto = onnx.load_model_from_string(path.read_bytes())
        if not attached:
            onnx.external_data_helper.load_external_data_for_model(proto, str(path.parent))
    else:
        proto = (
            onnx.load_model_from_string(bytes(source)) if isinstance(source, (bytes, bytearray)) else source
        )
    constants = {tensor.name for tensor in proto.graph.initializer}
    inputs = tuple(_copy(value) for value in proto.graph.input if value.name not in constants)
    outputs = tuple(value.name for value in proto.graph.output)
    return CapturedModel(
        attached or _store(proto), name or _names.get(id(source), "model.onnx"), inputs, outputs
    )


def _copy(message: Any) -> Any:
    """A part of a message would keep the whole model in memory."""
    copy = type(message)()
    copy.CopyFrom(message)
    return copy


def _store(proto: Any) -> str:
    import onnx

    if sum(tensor.ByteSize() for tensor in proto.graph.initializer) > _LARGEST_PROTO:
        file = f"{journal.new_id()}/model.onnx"
        journal.place(file).parent.mkdir()
        onnx.save(
            _copy(proto), str(journal.place(file)), save_as_external_data=True, location="model.onnx.data"
        )
        return file
    content = proto.SerializeToString()
    file = f"{hashlib.sha256(content).hexdigest()[:16]}.onnx"
    if not journal.place(file).exists():
        journal.place(file).write_bytes(content)
    return file


def hand_off(model: CapturedModel, backend: str | None = None, **fields: Any) -> str:
    fields["quantized"] = model.file in quantized_from
    return journal.write("handoffs", model=model.file, name=model.name, backend=backend, **fields)


def feed(model: CapturedModel, handoff: str, feeds: dict[str, Any], **fields: Any) -> str:
    """The handoff of one run: the model's own for its first feeds, and another for each further set."""
    global last_fed
    feeds = {name: plain(value) for name, value in feeds.items()}
    count = _fed[handoff] = _fed.get(handoff, -1) + 1
    key = f"{handoff}-{min(count, _MOST_FEEDS)}" if count else handoff
    last_fed = Fed(key, model, feeds, fields)
    last_feeds[model.file] = feeds
    if len(last_feeds) > _MOST_FEEDS:
        del last_feeds[next(iter(last_feeds))]
    expected = None
    if model.file in witnesses and count < _MOST_FEEDS:
        with harmless():
            expected = witnesses[model.file](feeds)
    return journal.write(
        "handoffs",
        key,
        model=model.file,
        name=model.name,
        quantized=model.file in quantized_from,
        inputs=journal.save(f"{key}-inputs", feeds),
        fed=[str(name) for name in feeds],
        expected=expected and journal.save(f"{key}-expected", expected),
        **fields,
    )


def stand_in(model: CapturedModel) -> Any:
    """A model with the same inputs that any backend accepts.

    When the real one is refused, the script goes on with this until it has shown its options and inputs.
    """
    from onnx import TensorProto, helper

    node = helper.make_node(
        "Constant", [], ["whichop"], value=helper.make_tensor("", TensorProto.FLOAT, [1], [0])
    )
    nodes = [node] + [helper.make_node("Relu", ["whichop"], [name]) for name in model.outputs]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in model.outputs]
    graph = helper.make_graph(nodes, "stand_in", model.inputs, outputs)
    return helper.make_model(graph, ir_version=4, opset_imports=[helper.make_opsetid("", 9)])


@contextlib.contextmanager
def patiently() -> Iterator[None]:
    """Ends the process if the backend takes too long, even inside native code."""
    theirs = signal.getsignal(signal.SIGALRM) != signal.SIG_DFL
    if not theirs:
        signal.alarm(_PATIENCE_SECONDS)
    try:
        yield
    finally:
        if not theirs:
            signal.alarm(0)


def sweep(variables: dict[str, Any]) -> None:
    """After the script: the model that it built but never used, and the feeds that it never gave."""
    if "onnx" not in sys.modules:
        return
    frames = [frame for entry in failures.seen for frame in failures.frames(entry.error)]
    scopes = [variables, *(frame.f_locals for frame in frames if failures.is_scripts(frame))]
    values = {name: value for scope in scopes for name, value in scope.items()}
    if not _kept:
        protos = [value for value in values.values() if type(value).__name__ == "ModelProto"]
        # Where a tool failed, the nodes are that tool's, and half of a model.
        own = not any(type(entry.error) not in (NameError, SyntaxError) for entry in failures.seen)
        for proto in protos or _built or filter(None, [own and onnx_parts.assembled(values)]):
            hand_off(keep(proto))
    for model in _kept.values():
        names = [value.name for value in model.inputs]
        for scope in [*(value for value in values.values() if type(value) is dict), values]:
            if names and all(isinstance(scope.get(name), np.ndarray) for name in names):
                feed(model, journal.new_id(), {name: scope[name] for name in names}, guessed=True)
                break


def _load(original: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
    model = original(paths.readable(f), *args, **kwargs)
    if isinstance(f, (str, os.PathLike)):
        _names[id(model)] = Path(paths.readable(f)).name
    _built[:] = [model]
    return model


def _save(original: Any, *args: Any, **kwargs: Any) -> Any:
    given = arguments(original, args, kwargs)
    given["f"] = paths.writable(given.get("f"))
    result = original(**given)
    with harmless():
        hand_off(keep(given["f"] if isinstance(given["f"], (str, os.PathLike)) else given["proto"]))
    return result


def _make(original: Any, *args: Any, **kwargs: Any) -> Any:
    _built[:] = [original(*args, **kwargs)]
    return _built[0]


def _make_as_then(original: Any, *args: Any, **kwargs: Any) -> Any:
    from onnx import defs, helper

    if defaults and defs.onnx_opset_version() > defaults["opset"]:
        then = {"ir_version": defaults["ir"], "opset_imports": [helper.make_opsetid("", defaults["opset"])]}
        added = sorted(then.keys() - kwargs.keys())
        if added:
            journal.deviate("packages", f"`make_model` was given its older `{'` and `'.join(added)}`.")
        kwargs = {**then, **kwargs}
    return _make(original, *args, **kwargs)


@when_imported("onnx")
def _watch_onnx(onnx: Any) -> None:
    for name, hook in (("load", _load), ("load_model", _load), ("save", _save), ("save_model", _save)):
        wrap(onnx, name, hook)


@when_imported("onnx.helper", "onnx.parser")
def _watch_builders(module: Any) -> None:
    wrap(module, "make_model", _make_as_then)
    for name in ("make_model_gen_version", "parse_model"):
        wrap(module, name, _make)

"""Watch skl2onnx, and once the script has ended, write down how each graph stands to its estimator."""

from __future__ import annotations

import dataclasses
import sys
import time
import warnings
from dataclasses import dataclass, field
from typing import Any

from runners.formats import events
from runners.guest.capture import failures, journal, onnx_models
from runners.guest.capture.estimators import cures, graphs, repro, steps, tables
from runners.guest.capture.estimators.graphs import Call
from runners.guest.capture.estimators.steps import Part, Seen
from runners.guest.capture.hooks import arguments, harmless, when_imported, wrap

# Scripts convert a few estimators, to show which of them fail. The last are examined.
_MOST_CALLS = 6
# For them all. A step takes well under a second.
_SECONDS = 120


@dataclass
class _Made:
    call: Call
    proto: Any = None
    error: Exception | None = None
    fed: list[dict[str, Any]] = field(default_factory=list)


_made: list[_Made] = []


def _convert(original: Any, *args: Any, **kwargs: Any) -> Any:
    given = arguments(original, args, kwargs)
    made = _Made(Call(given.pop("model", None), given))
    _made[:] = [*_made[1 - _MOST_CALLS :], made]
    try:
        proto = original(*args, **kwargs)
    except Exception as error:
        made.error = error
        raise
    with harmless():
        model = onnx_models.keep(proto)
        made.proto = type(proto).FromString(proto.SerializeToString())  # The script may go on to edit it.
        handoff = onnx_models.hand_off(model)
        if type(given.get("X")).__name__ == "ndarray" and len(model.inputs) == 1:
            onnx_models.feed(model, handoff, {model.inputs[0].name: given["X"]})
        onnx_models.witnesses[model.file] = made.fed.append
    return proto


def install() -> None:
    @when_imported("skl2onnx")
    def _watch(module: Any) -> None:
        wrap(module, "convert_sklearn", _convert)
        wrap(module, "to_onnx", _convert)


def examine(variables: dict[str, Any]) -> None:
    deadline = time.monotonic() + _SECONDS
    frames = [frame for entry in failures.seen for frame in failures.frames(entry.error)]
    scopes = [*(frame.f_locals for frame in frames if failures.is_scripts(frame)), variables]
    held = [value for scope in scopes for value in scope.values()]
    for made in _made:
        key = journal.write(
            "tool_calls",
            tool="skl2onnx",
            version=sys.modules["skl2onnx"].__version__,
            function="convert_sklearn",
            conversion={
                "outcome": "unchecked",
                "message": "its graph could not be compared with the estimator",
            },
        )
        with harmless(), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They would be taken for the script's.
            call = _with_named_options(made.call)
            if made.error:
                found = _raised(call, made.error)
            else:
                found = _values(key, call, made, [*held, call.keywords.get("X")], deadline)
            journal.write("tool_calls", key, conversion=found)


def _whole(call: Call, table: Any = None) -> Part:
    return Part(call.estimator, lambda: table)


def _with_named_options(call: Call) -> Call:
    """`options={"scale__div": ...}` must still reach that step when it is converted alone."""
    named: dict[int, dict[str, Any]] = {}
    for part in steps.every(_whole(call)):
        for name, value in call.options.items():
            path, _, option = str(name).rpartition("__")
            if part.path and "__".join(part.path) in (name, path):
                named.setdefault(id(part.step), {}).update(
                    value if name == "__".join(part.path) else {option: value}
                )
    return dataclasses.replace(call, named=named)


def _described(step: Any, path: tuple[str, ...], inputs: list[dict[str, Any]]) -> dict[str, Any]:
    origin = f"the step `{'__'.join(path)}`" if path else None
    return {"step": {"name": "", "op": type(step).__name__, "inputs": inputs}, "origin": origin}


def _with_repro(call: Call, step: Any, seen: Seen | None, is_alike: Any) -> dict[str, Any]:
    with harmless():
        written = repro.write(call, step, seen, is_alike)
        if written:
            return {"repro": written[0], "reporters_rows": written[1]}
    return {}


def _values(key: str, call: Call, made: _Made, variables: list[Any], deadline: float) -> dict[str, Any]:
    call = dataclasses.replace(call, types=tuple(map(graphs.element_type, made.proto.graph.input)))
    given = tables.tables(made.proto, call.estimator, made.fed, variables)
    if not given:
        return {
            "outcome": "unchecked",
            "message": "the script has no table that the estimator and its graph take",
        }
    apart = filter(None, (steps.compared(call, _whole(call, table), made.proto) for table in given))
    found = [(steps.narrowed(call, one, deadline), one.table) for one in apart]
    if not found:
        return {"outcome": "right"}
    seen, table = min(found, key=lambda pair: pair[0].outcome == "rounding")
    result: dict[str, Any] = {"outcome": seen.outcome, "message": seen.message}
    with harmless():
        result["cures"] = cures.cures(call, seen.step, table, deadline)
    if seen.outcome not in ("wrong", "refused"):
        return result

    def is_alike(draft: dict[str, Any], error: Exception | None) -> str | None:
        again = (
            None if error else steps.compared(call, Part(draft["step"], lambda: draft["X"]), draft["model"])
        )
        if again is None or steps.narrowed(call, again, deadline).outcome != seen.outcome:
            return None
        if seen.apart:
            return "AssertionError"
        return "ONNXRuntimeError" if steps.same_error(seen.message, again.message) else None

    kept: dict[str, Any] = {"feeds": seen.feeds}
    if seen.apart:
        name = seen.proto.graph.output[seen.apart.output.at].name
        kept.update(output=name, got=seen.apart.got, wanted=seen.apart.output.wanted)
    model = onnx_models.stored(seen.proto).file
    journal.write("tool_calls", key, model=model, inputs=journal.save(f"{key}-step", kept))
    inputs = [
        {
            "name": name,
            "dtype": "string" if one.dtype == object else one.dtype.name,
            "shape": one.shape,
            "role": name,
        }
        for name, one in seen.feeds.items()
    ]
    runtime = sys.modules["onnxruntime"].__version__
    described = _described(seen.step, seen.path, inputs)
    return {**result, **described, **_with_repro(call, seen.step, seen, is_alike), "runtime": runtime}


def _declared(variable: Any) -> dict[str, Any]:
    kind = type(variable.type).__name__.replace("TensorType", "").lower()
    dtype = {"float": "float32", "double": "float64"}.get(kind, kind) if variable.type else None
    return {"name": variable.onnx_name, "dtype": dtype, "shape": getattr(variable.type, "shape", None)}


def _raised(call: Call, error: Exception) -> dict[str, Any]:
    """The converter's own error, as opposed to its refusal of a call, of a type or of a foreign class."""
    said = f"{type(error).__name__}: {error}"
    refusal = {
        "outcome": "unchecked",
        "message": "skl2onnx refuses the call, which may not fit the estimator",
    }
    frames = [frame for frame in failures.innermost_first(error) if not failures.is_scripts(frame)]
    known = {id(part.step): part for part in steps.every(_whole(call))}
    held = [frame.f_locals.get(name) for frame in frames for name in ("operator", "self", "model")]
    at_work = [getattr(one, "raw_operator", one) for one in held]
    at_work = [one for one in at_work if hasattr(one, "get_params") and not isinstance(one, type)]
    part = next((known[id(one)] for one in at_work if id(one) in known), None)
    if part is None or not all(type(one).__module__.startswith("sklearn.") for one in at_work):
        return refusal

    def is_alike(_: dict[str, Any], again: Exception | None) -> str | None:
        alike = again is not None and steps.same_error(said, f"{type(again).__name__}: {again}")
        return type(error).__name__ if alike else None

    written = _with_repro(call, part.step, None, is_alike)
    in_a_converter = any("skl2onnx/operator_converters/" in frame.f_code.co_filename for frame in frames)
    if not (written or in_a_converter) or type(error).__name__ == "NotFittedError":
        return refusal
    operators = (one for one in held if getattr(one, "raw_operator", None) is part.step)
    inputs = [_declared(one) for one in getattr(next(operators, None), "inputs", ())]
    described = _described(part.step, part.path, inputs)
    return {"outcome": "raised", "message": said, "frames": events.places(error), **described, **written}

"""Find the op behind the failure of a script that has no ONNX model. None is ever guessed."""

from __future__ import annotations

import json
import os
import time
from typing import Any, Callable, Iterable, Iterator, TypeVar

from runners.guest.capture import coreml_ops, failures, journal, relax_ops, relax_values, torch_nodes
from runners.guest.capture.hooks import harmless
from runners.symptom import Symptom, SymptomKind, matches, observed

# An op takes about a second, and a large network has some two hundred that differ.
_SECONDS = 240
# Scripts try a few models, or a few inputs, to show which of them fail.
_MOST_RUNS = 8
# Rounding grows through a whole model, so a difference must be this much larger than one op's.
_WHOLE_MODEL = 30

after_crash = False
# Only for a report of wrong values, since it compiles every op once more.
second_runs = False
_relax_runs: list[tuple[Any, str, list[Any], list[Any]]] = []
_modules: list[Any] = []
_OpTrial = TypeVar("_OpTrial", bound="tuple[Any, ...]")


def before_use(module: Any) -> None:
    """In the second run of a script that crashed: try each op alone, until one crashes too."""
    if after_crash:
        with harmless():
            for _, run, *_ in _in_turn(relax_ops.alone(module), "crash"):
                _error_of(run)


def ran(module: Any) -> None:
    if module is not None:
        _modules[:] = [module]


def ran_relax(module: Any, function: str, inputs: list[Any], result: Any) -> None:
    if len(_relax_runs) < _MOST_RUNS:
        _relax_runs.append((module, function, inputs, relax_ops.arrays_of(result)))


def search() -> None:
    for entry in [entry for entry in failures.seen if entry.bug and entry.backend][:_MOST_RUNS]:
        with harmless():
            culprit = _culprit(entry)
            if culprit:
                journal.write("failures", entry.key, culprit=[culprit])
    deadline = time.monotonic() + _SECONDS
    for run in _relax_runs:
        with harmless():
            if time.monotonic() < deadline:
                relax_values.compare(*run, margin=_WHOLE_MODEL)
    for module in _modules:
        with harmless():
            calls = relax_ops.calls(module)
            if len(calls) == 1 and not calls[0][1].op.name.startswith("relax.call_"):
                journal.write("only_ops", **relax_ops.describe(*calls[0]))


def _culprit(entry: failures.Caught) -> dict[str, Any] | None:
    if entry.backend == "coremltools":
        return coreml_ops.failing_op(entry.error)
    return _in_quantizer(entry.error) if entry.stage == "quantize" else _in_tvm(entry)


def _in_quantizer(error: BaseException) -> dict[str, Any] | None:
    """The node that a function or an op's quantizer was given. A loop's variable may be stale."""
    for frame in failures.innermost_first(error):
        code, values = frame.f_code, frame.f_locals
        given = [values.get(name) for name in code.co_varnames[: code.co_argcount]]
        for node in [*given, getattr(values.get("self"), "node", None)]:
            if type(node).__name__ == "NodeProto":
                return {"name": node.name or node.op_type, "op": node.op_type}  # type: ignore[union-attr]
    return None


def _in_tvm(entry: failures.Caught) -> dict[str, Any] | None:
    from_torch, module, first = entry.about or (False, None, None)
    node = torch_nodes.in_traceback(entry.error) if from_torch and entry.stage == "import" else None
    if from_torch:  # The trials reduce it further.
        return None if node is None else torch_nodes.describe(node)
    if module is None:
        return relax_ops.in_traceback(entry.error, None) if entry.backend == "tvm" else None
    found = relax_ops.in_traceback(entry.error, module) or relax_ops.left_behind(entry.error, module)
    return found or _fails_alone(entry.error, relax_ops.alone(first or module))


def _in_turn(trials: Iterable[_OpTrial], purpose: str) -> Iterator[_OpTrial]:
    """The trials, while there is time. The journal says which is running, in case it crashes."""
    deadline = time.monotonic() + _SECONDS
    distinct: dict[str, _OpTrial] = {}
    for trial in trials:
        node = trial[0]
        shapes = [(tensor["dtype"], tensor["shape"]) for tensor in node["inputs"]]
        distinct.setdefault(json.dumps([node["op"], node["attributes"], shapes]), trial)
    for trial in distinct.values():
        if time.monotonic() > deadline:
            return
        key = journal.write("probes", f"{purpose} {os.getpid()}", purpose=purpose, node=trial[0])
        try:
            yield trial
        finally:
            journal.write("probes", key, node=None)


def _error_of(run: Callable[[], Any]) -> Exception | None:
    try:
        run()
    except Exception as error:
        return error
    return None


def _fails_alone(error: BaseException, trials: Iterable[tuple[Any, ...]]) -> dict[str, Any] | None:
    """The first node that raises the same error by itself."""

    def symptom(error: BaseException) -> Symptom:
        return observed(SymptomKind.ERROR, str(error), cause=type(error).__name__)

    for node, run, *_ in _in_turn(trials, "error"):
        other = _error_of(run)
        if other is not None and matches(symptom(error), symptom(other)):
            return dict(node)
    return None

"""One call of one of onnx's tools on one release, and what is wrong with its answer."""

from __future__ import annotations

import contextlib
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnx
from google.protobuf.message import DecodeError

from runners.backends.onnx_tools import FULL_CHECK, STAGES
from runners.calls.guest import Guest
from runners.calls.outcome import Outcome
from runners.calls.toolbox import Toolbox
from runners.errors import NotRun
from runners.spec import Values
from runners.symptom import Symptom, SymptomKind, observed
from workers.contracts.observation import FindingKind
from workers.contracts.text import quoted
from workers.onnx.graph.inputs import is_fixed, make_inputs
from workers.onnx.graph.view import View
from workers.search.budget import OutOfTime
from workers.search.comparison import differences
from workers.tools.executors import ROUNDING, Executed, executed, unless_not_run
from workers.tools.typed_cuts import declared

CALLS = "runners.guest.onnx_tools"
# Seconds on a call's own clock. The tools take under ten on a model of 2 GB.
_PATIENCE = 60
# The stages that return another graph for the same function.
REWRITING = ("convert-version", "inline")


@dataclass(frozen=True)
class Fault:
    kind: FindingKind
    message: str
    cause: str | None = None  # the exception's type, or the signal
    frames: tuple[str, ...] = ()
    tensor: str | None = None  # whose inferred shape is wrong

    def symptom(self, view: View, version: str) -> Symptom:
        kind = SymptomKind.ERROR if self.kind == "invalid-model" else SymptomKind(self.kind)
        return observed(kind, self.message, release=version, cause=self.cause, names=view.names, ops=view.ops)


@dataclass
class Caller:
    """Models refer to external data in `models`."""

    guest: Guest
    version: str
    toolbox: Toolbox
    models: Path
    function: str
    arguments: dict[str, Any]
    deadline: float
    trials: int = 0
    _executed: dict[bytes, Executed] = field(default_factory=dict)

    @property
    def stage(self) -> str:
        return STAGES[self.function]

    @contextlib.contextmanager
    def saved(self, model: onnx.ModelProto) -> Iterator[Path]:
        path = self.models / f"whichop-{uuid.uuid4().hex[:12]}.onnx"
        path.write_bytes(model.SerializeToString())
        try:
            yield path
        finally:
            path.unlink()

    def ask(self, name: str, module: str = CALLS, **arguments: Any) -> Outcome:
        """Raises NotRun for a fault of ours, and OutOfTime."""
        if (left := self.deadline - time.monotonic()) <= 0:
            raise OutOfTime
        outcome = self.guest.call(f"{module}:{name}", left, _PATIENCE, **arguments)
        if outcome.status == "hang" and outcome.own_seconds < _PATIENCE:
            raise OutOfTime
        if outcome.status == "fault":
            raise NotRun(outcome.message)
        return outcome

    def call(self, model: onnx.ModelProto, function: str | None = None) -> Outcome:
        """Another `function` is called with its defaults."""
        self.trials += 1
        arguments = {} if function else self.arguments
        with self.saved(model) as path:
            outcome = self.ask("call", model=path, tool=function or self.function, arguments=arguments)
        if outcome.status != "pass" and outcome.stage is None:
            raise NotRun(f"this release cannot read the model ({outcome.message[:200]})")
        return outcome

    @cached_property
    def newest(self) -> dict[str, int]:
        try:
            return msgspec.convert(self.ask("newest").value, dict[str, int])
        except msgspec.ValidationError:
            raise NotRun("this release cannot be imported") from None

    def too_new(self, model: onnx.ModelProto) -> bool:
        """Whether the model, or the opset that is asked for, is of a later release's format."""
        wanted = [(one.domain, one.version) for one in model.opset_import if one.domain != "ir"]
        wanted += [("ir", model.ir_version), ("", self.arguments.get("target_version", 0))]
        return any(isinstance(n, int) and n > self.newest.get(domain, n) for domain, n in wanted)

    def complaint(self, model: onnx.ModelProto) -> str | None:
        """Of the toolbox's checker. Raises NotRun if that dies."""
        with self.saved(model) as path:
            return self.toolbox.check(path)

    def passes_today(self, model: onnx.ModelProto) -> bool:
        """The full check to the letter, whereas `complaint` forgives what runtimes do without."""
        with self.saved(model) as path:
            tool, arguments = FULL_CHECK
            outcome = self.toolbox.guest.call(f"{CALLS}:call", model=path, tool=tool, arguments=arguments)
        return outcome.status == "pass"

    def run(self, model: onnx.ModelProto, feeds: Values | None = None) -> Executed:
        """On made-up inputs, which are the same for equal models, unless `feeds` are given."""
        key = model.SerializeToString()
        if feeds is None and key in self._executed:
            return self._executed[key]
        with self.saved(model) as path:
            found = executed(self.toolbox, path, inputs_for(model) if feeds is None else feeds)
        if feeds is None:
            self._executed = {key: found}
        return found

    def fault(self, model: onnx.ModelProto, results: bool = True) -> Fault | None:
        """With `results`, an answer is checked too. An error is a fault here even if the model earns it."""
        outcome = self.call(model)
        if outcome.status != "pass":
            return failure_of(outcome)
        if not results or (answer := parsed(outcome)) is None:
            return None
        with unless_not_run():
            return (self._broken_by_tool if self.stage in REWRITING else self.wrong_shape)(model, answer)
        return None

    def wrong_shape(self, model: onnx.ModelProto, inferred: onnx.ModelProto) -> Fault | None:
        """The first tensor that both executors give another shape than was inferred and not declared."""
        types, own = declared(inferred.graph), declared(model.graph)
        values = self.run(model).agreed
        if any(contradicts(own[name], value) for name, value in values.items() if name in own):
            return None
        for name, value in values.items():
            if name in types and contradicts(types[name], value):
                said = f"the shape of {quoted(name)} is inferred as {spelled(types[name])}"
                return Fault("mismatch", f"{said}, and is {list(value.shape)}", tensor=name)
        return None

    def _broken_by_tool(self, model: onnx.ModelProto, answer: onnx.ModelProto) -> Fault | None:
        if self.complaint(model):
            return None
        if complaint := self.complaint(answer):
            return Fault("invalid-model", complaint)
        before = self.run(model).agreed
        after = self.run(answer, inputs_for(model)).agreed
        outputs = [one.name for one in model.graph.output if one.name in before and one.name in after]
        apart = differences(after, {name: before[name] for name in outputs}, ROUNDING)
        return next((Fault("mismatch", f"{quoted(name)} {one.text}") for name, one in apart.items()), None)


def inputs_for(model: onnx.ModelProto) -> Values:
    return make_inputs(model, leading=2)


def failure_of(outcome: Outcome) -> Fault:
    if outcome.status == "error":
        return Fault("error", outcome.message, outcome.exception, outcome.told.frames)
    return Fault("hang" if outcome.status == "hang" else "crash", outcome.message, outcome.signal)


def parsed(outcome: Outcome) -> onnx.ModelProto | None:
    with contextlib.suppress(DecodeError):
        return onnx.ModelProto.FromString(outcome.value) if isinstance(outcome.value, bytes) else None
    return None


def contradicts(kind: onnx.TypeProto, value: Any) -> bool:
    if not (isinstance(value, np.ndarray) and kind.tensor_type.HasField("shape")):
        return False
    dims = kind.tensor_type.shape.dim
    pairs = zip(dims, value.shape, strict=False)
    return len(dims) != value.ndim or any(is_fixed(dim) and dim.dim_value != size for dim, size in pairs)


def spelled(kind: onnx.TypeProto) -> str:
    return (
        f"[{', '.join(str(one.dim_value) if is_fixed(one) else '?' for one in kind.tensor_type.shape.dim)}]"
    )

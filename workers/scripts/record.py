"""What a script did, as `runners.guest.capture` wrote it down in the sandbox."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct

from runners.calls.outcome import Status
from runners.spec import Requirements
from workers.contracts.deviation import Deviation
from workers.contracts.observation import Node

# Why an exception is no backend's bug. A comparison is the script's own check of values.
Cause = Literal[
    "module", "file", "api", "arguments", "network", "machine", "comparison", "rounding", "expected"
]  # fmt: skip


class Handoff(Struct, frozen=True, kw_only=True):
    """A model that the script made, or gave to a backend. Paths are relative to the job's folder."""

    key: str
    model: str
    name: str
    backend: str | None = None
    options: dict[str, Any] = {}
    exact: bool = True  # the options say all that the script did to the model
    inputs: str | None = None
    fed: tuple[str, ...] = ()  # the names in `inputs`
    guessed: bool = False  # the inputs were among the script's variables, and never given
    expected: str | None = None
    seen: str | None = None  # the outputs that the script got
    error: str | None = None
    disputed: float = 0  # how far another run of the script's, on the same inputs, is from this one
    quantized: bool = False  # the script had the quantizer make it


class Stage(Struct, frozen=True, kw_only=True):
    backend: str  # the family
    name: str
    busy: bool  # it never came back
    handoff: str | None = None
    program: str | None = None


class Raised(Struct, frozen=True, kw_only=True):
    key: str
    exception: str
    message: str
    caught: bool
    backend: str | None = None  # the family that raised it
    library: str | None = None  # that the script had called; None if the script raised it
    raised: bool = False  # by a `raise` of the script's own
    stage: str | None = None
    handoff: str | None = None
    program: str | None = None
    cause: Cause | None = None
    thing: str | None = None  # the file or module that is missing
    culprit: tuple[Node, ...] = ()
    frames: tuple[str, ...] = ()  # of its traceback, as PATH:LINE

    @property
    def text(self) -> str:
        return f"{self.exception}: {self.message.strip()}".removesuffix(": ")


class HandedProgram(Struct, frozen=True, kw_only=True):
    """A torch module that the script gave to a converter."""

    key: str
    backend: str
    step: str  # the place of the script that did
    number: int  # among that script's
    torch: str
    options: dict[str, Any] = {}  # fields of its route that the script settled only later
    inputs: str | None = None  # on which its values are wrong


class Comparison(Struct, frozen=True, kw_only=True):
    """A backend's outputs beside a witness's."""

    wrong: bool
    message: str = ""  # empty: they agree
    culprit: tuple[Node, ...] = ()  # only in stored records
    backend: str = "tvm"  # the family
    program: str | None = None
    invalid: bool = False  # the checker refuses the graph, and `message` is what it says
    typed: bool = False  # only their types differ
    our_size: bool = False  # the inputs have sizes that the script never used


class Check(Struct, frozen=True, kw_only=True):
    """A comparison of values that the script makes itself."""

    agree: bool
    numbers: str | None = None
    rounding: bool = False


class LoneOp(Struct, frozen=True, kw_only=True):
    purpose: str
    node: Node | None = None  # set if trying it alone never came back


class BuildTarget(Struct, frozen=True, kw_only=True):
    """A target, provider or device that the script asks for."""

    kind: str
    backend: str | None = None
    family: str = "tvm"  # which stored records leave out


class Export(Struct, frozen=True, kw_only=True):
    """The last call of `torch.onnx.export` of its kind."""

    chosen: bool  # the script says which exporter it wants, or there is only one
    dynamo: bool
    done: bool


class Conversion(Struct, frozen=True, kw_only=True):
    """How skl2onnx's graph stands to the estimator."""

    outcome: Literal["right", "rounding", "wrong", "refused", "raised", "unchecked"]
    message: str = ""  # the difference, the error, or why it is rounding or unchecked
    step: Node | None = None
    origin: str | None = None
    frames: tuple[str, ...] = ()
    repro: str | None = None  # which was run in a new interpreter, and failed alike
    reporters_rows: bool = False  # the repro holds some
    cures: tuple[str, ...] = ()  # changes to the call after which the whole graph is right
    runtime: str | None = None  # the release of onnxruntime that ran the graph


class ToolCall(Struct, frozen=True, kw_only=True):
    """The script's call of one of onnx's own tools, or of skl2onnx. Paths are as in a handoff."""

    tool: str
    version: str
    function: str
    name: str = "model.onnx"
    arguments: dict[str, Any] = {}
    model: str | None = None  # that onnx was given, or that skl2onnx makes of the step at fault
    busy: bool = False  # it never came back
    error: str | None = None
    inputs: str | None = None  # that step's `feeds`, and by output what it `got` and `wanted`
    conversion: Conversion | None = None


class Loss(Struct, frozen=True, kw_only=True):
    """What quantizing or float16 costs a model, where that is far more than its precision explains."""

    stage: Literal["quantize", "float16"]
    message: str
    node: Node  # of the float model, whose output is the first to be lost
    cure: str  # with which the conversion was done again, and lost nothing
    effect: str


class Text(Struct, frozen=True, kw_only=True):
    text: str


class Progress(Struct, frozen=True, kw_only=True):
    failure: str | None = None  # the last one, unless a backend did more work after it
    code: int | None = None  # the exit status; None if the script did not reach its end


class Record(Struct, frozen=True, kw_only=True):
    handoffs: tuple[Handoff, ...] = ()
    stages: tuple[Stage, ...] = ()
    failures: tuple[Raised, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    second_runs: tuple[Comparison, ...] = ()  # of a Relax program: op by op, or by another pipeline
    programs: tuple[HandedProgram, ...] = ()
    exports: tuple[Export, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    losses: tuple[Loss, ...] = ()
    checks: tuple[Check, ...] = ()
    deviations: tuple[Deviation, ...] = ()
    probes: tuple[LoneOp, ...] = ()
    only_ops: tuple[Node, ...] = ()  # of a Relax program that has just one
    targets: tuple[BuildTarget, ...] = ()
    progress: tuple[Progress, ...] = ()
    notes: tuple[Text, ...] = ()
    faults: tuple[Text, ...] = ()  # of the capture itself
    # How the process ended, as the host saw it.
    status: Status = "pass"
    message: str = ""
    log: str = ""
    requirements: Requirements | None = None  # of the environment that it ran in
    renamed: bool = False  # it was written for releases whose names had to be restored
    skipped: str | None = None  # why the search passed over an environment that it wanted

    @property
    def code(self) -> int | None:
        return self.progress[0].code if self.progress else None

    def compared_on(self, family: str) -> list[Comparison]:
        return [one for one in self.comparisons if one.backend == family]

    @property
    def stop(self) -> Raised | None:
        """The exception that the script did not get past, whether or not it caught it."""
        last = self.progress[0].failure if self.progress else None
        real = [failure for failure in self.failures if failure.cause != "expected"]
        stops = [failure for failure in real if not failure.caught or failure.key == last]
        # A file may be missing only because an earlier script stopped before it wrote it.
        return stops[0 if stops[-1].cause == "file" else -1] if stops else None

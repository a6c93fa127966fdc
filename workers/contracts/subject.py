"""What goes into the two steps: materials for `prepare`, and an assignment for `investigate`.

Paths are relative to the job's folder, which is all that a step can see.
"""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct

from workers.contracts.deviation import Deviation
from workers.contracts.observation import ScriptRun, Setback
from workers.contracts.sketch import Operand, Sketch, ToldValues


class Target(Struct, frozen=True, kw_only=True):
    backend: str
    version: str | None = None  # as stated, "newest", or None for the default
    options: dict[str, Any] = {}  # read from the report's text; they win over captured ones


# For a script that its report does not name. The minimal repro has that name too, so comments avoid it.
UNNAMED_SCRIPT = "repro.py"


class Script(Struct, frozen=True, kw_only=True):
    source: str
    name: str = UNNAMED_SCRIPT
    arguments: tuple[str, ...] = ()
    deviations: tuple[Deviation, ...] = ()  # from the text that was pasted
    unbound: tuple[str, ...] = ()  # the names that it leaves undefined, and that a package may export


class Claim(Struct, frozen=True, kw_only=True):
    """What the reporter says happens."""

    error: str | None = None
    complaint: Literal["error", "crash", "hang", "mismatch", "speed"] | None = None
    told: Literal["crash", "hang", "mismatch", "speed"] | None = None  # in words, beside a pasted error
    compares: bool = False  # it sets the outputs of one framework, provider or release beside another's
    language: str | None = None  # of the reporter's program, unless that is Python
    platform: str | None = None  # linux, windows, macos, ios, android, web
    processor: str | None = None  # x86_64, arm64, ...
    device: str | None = None
    compared_with: str | None = None  # the framework whose outputs they compared with: "PyTorch"
    worked_on: str | None = None  # a release of the failing backend


class Materials(Struct, frozen=True, kw_only=True):
    files: tuple[str, ...] = ()  # fetched or given, under `files/`, archives still packed
    scripts: tuple[Script, ...] = ()
    model_texts: tuple[str, ...] = ()  # in ONNX's text format
    pasted_inputs: str | None = None  # JSON, as in an attached file
    named_files: tuple[str, ...] = ()  # that the report's prose names, to choose among several
    hub_models: dict[str, str] = {}  # Hugging Face repository id -> the folder that holds its files
    packages: tuple[str, ...] = ()  # from `pip install` lines
    versions: dict[str, str] = {}  # package -> as stated
    date: str | None = None  # of the report, ISO
    targets: tuple[Target, ...] = ()
    claim: Claim = Claim()
    fragment: Script | None = None  # with no script: Python that may run once it is completed
    told_inputs: tuple[Operand, ...] = ()  # the types and shapes that sentences state
    told_values: tuple[ToldValues, ...] = ()
    sketch: Sketch | None = None  # to rebuild a model from, if nothing else gives one


class Subject(Struct, frozen=True, kw_only=True):
    """What every backend is given, so that all see the same weights and inputs."""

    kind: Literal["onnx", "coreml", "script"]
    path: str  # the model (external data beside it), the package or the script
    name: str  # as the reporter knows it
    inputs: str | None = None  # the reporter's, in the format of `runners.formats.wire.save`
    expected: str | None = None  # likewise: outputs of the framework that exported it, one more witness
    seen: str | None = None  # likewise: the outputs that the report's script got from the backend
    seen_on: str | None = None  # which was this one, as NAME@VERSION
    # The execution providers and targets that the script asked for, but the CPU, and our backend for each.
    providers: dict[str, str | None] = {}
    deviations: tuple[Deviation, ...] = ()
    options: dict[str, dict[str, Any]] = {}  # by backend family, as the script passed them
    quantized: bool = False  # by the report's script, so its values may be lost before any backend runs it
    notes: tuple[str, ...] = ()
    trigger: str | None = None  # of a rebuilt model: see `Finding`
    tool: str | None = None  # it is for this tool alone: NAME@VERSION as the script ran it, or NAME

    @property
    def tool_name(self) -> str | None:
        return self.tool.partition("@")[0] if self.tool else None


class Prepared(Struct, frozen=True, kw_only=True):
    subjects: tuple[Subject, ...] = ()  # the likeliest first
    backends: tuple[str, ...] = ()  # that the scripts handed a model to
    missing: str | None = None  # with no subject: what the reporter can supply, as one clause
    not_run: str | None = None  # with no subject: why, when the reporter cannot help
    script: ScriptRun | None = None
    refused_model: bool = False  # `missing` is about a file that was given as a model or its inputs
    own_fault: bool = False  # `not_run` is a fault of whichop's
    setback: Setback | None = None  # that the step met
    releases: dict[str, str] = {}  # backend -> that of the report's time, where it states none


class Assignment(Struct, frozen=True, kw_only=True):
    """One backend and release to run a subject on."""

    subject: Subject
    target: Target
    pool: str
    claim: Claim = Claim()
    asked: bool = True  # False: one run for the table, and no findings
    beside_device: bool = False  # the CPU, for a report about a GPU or a tool: only its failure counts
    beside_runtime: bool = False  # a tool, for a report about a runtime: its pass answers nothing
    rewrite: bool = True
    newest: bool = False  # also run the newest release
    bisect: bool = False
    exact: bool = False  # a version with no package is an error, rather than a cue to use the nearest
    prove: bool = False  # not run unless known-good models pass on this release: nobody has tried it yet
    shapes: dict[str, tuple[int, ...]] = {}  # of an ONNX model's inputs, as the user asked
    seconds: float = 900  # the budget for all of it

    def options_for(self, family: str) -> dict[str, Any]:
        """Those that the script passed to this family of backends, and over them the report's."""
        return {**self.subject.options.get(family, {}), **self.target.options}

"""What `investigate` gives back. These are the parts of `result.json`, so fields are only ever added.

Paths are relative to the job's folder until the judge names them for the output folder.
"""

from __future__ import annotations

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from workers.contracts.deviation import Deviation

FindingKind = Literal["error", "warning", "crash", "hang", "mismatch", "unsupported", "invalid-model"]
# A fault that will pass: a site or a package index that was down, or a step that was killed.
Setback = Literal["download", "index", "killed"]
# The stages of a mismatch between a converted model and the float one that it was made from.
LOSSY = {"quantize": "when it is quantized", "float16": "in float16"}
TestForm = Literal["pytest", "onnx", "op-tester"]


class Tensor(Struct, frozen=True, kw_only=True):
    name: str = ""  # empty for an optional input that was left out
    dtype: str | None = None
    shape: tuple[int | str | None, ...] | None = None  # None: not known, or not a tensor
    role: str | None = None  # the standard's name for the parameter: "slope"
    constant: bool = False


class Node(Struct, frozen=True, kw_only=True):
    name: str
    op: str
    inputs: tuple[Tensor, ...] = ()
    outputs: tuple[Tensor, ...] = ()
    attributes: dict[str, str] = {}
    inside: str | None = None  # the If, Loop, Scan or function that holds it
    # Of a torch op: where the module calls it.
    file: str | None = None
    line: int | None = None


class RegressionTest(Struct, frozen=True, kw_only=True):
    """The minimal model, with expected values, in the form of a backend's own tests."""

    form: TestForm  # "op-tester" is C++ that was never compiled. The others were run, and failed.
    file: str


class Source(Struct, frozen=True, kw_only=True):
    """A place in the backend's repository. By default, the line that raises."""

    file: str
    line: int | None = None
    url: str | None = None  # set by the judge, if the release has a tag
    caller: bool = False  # the frontend's line that led to the one that raises
    optimizer: str | None = None  # the guilty one, which this file defines


class Minimal(Struct, frozen=True, kw_only=True):
    model: str | None
    inputs: str | None
    script: str  # repro.py, or one HTML file
    nodes: int = 0
    of_nodes: int = 0
    reporters_weights: bool = False  # it still holds some of the reporter's values
    tests: tuple[RegressionTest, ...] = ()


class Setting(Struct, frozen=True, kw_only=True):
    """An option with which the whole model was run and passed."""

    description: str  # "disable the optimizer `Pad_Fusion`"
    options: dict[str, object] = {}


class Releases(Struct, frozen=True, kw_only=True):
    """The edges of a release search, beyond `first_bad` and `fixed_in`."""

    last_good: str | None = None
    last_bad: str | None = None
    oldest: str | None = None  # that could be tested
    newest: str | None = None
    untested: tuple[str, ...] = ()  # inside an edge, which is then a range
    broke_url: str | None = None
    fixed_url: str | None = None


class Finding(Struct, frozen=True, kw_only=True):
    backend: str
    version: str
    evidence: Literal["executed", "static"]
    kind: FindingKind
    message: str
    stage: str | None = None
    signature: str = ""  # the failure without names or numbers: equal for the same bug
    culprit: tuple[Node, ...] = ()  # empty: no op is known, or `whole_graph`
    whole_graph: str | None = None  # a fault of no one node: "the model has no shapes for its inner tensors"
    neighbours: tuple[Node, ...] = ()  # feed the culprit or read it, joined by tensor names
    optimizers: tuple[str, ...] = ()
    source: tuple[Source, ...] = ()
    settings: tuple[Setting, ...] = ()
    first_bad: str | UnsetType | None = UNSET
    fixed_in: str | UnsetType | None = UNSET
    releases: Releases | None = None
    minimal: Minimal | None = None
    trials: int = 0
    flaky: bool = False
    fatal: bool = True  # False: a static limit that only moves the culprit to the CPU
    unfinished: bool = False  # the budget ran out: the culprit is the smallest failing graph so far
    same_as_reported: bool | None = None  # set by the judge. None: the report gives no symptom to compare
    error: str | None = None  # of an invalid model: what the backend raised, which `message` explains
    says: tuple[str, ...] = ()  # of a static limit: pieces of what upstream prints when it is broken
    trigger: str | None = None  # of a rebuilt model: the type, attribute or opset that it fails for
    own_check: bool = False  # only the script's own comparison finds the values wrong
    # Of a tool's finding, whose culprit is an op or a step of the source framework.
    origin: str | None = None  # where that is in the reporter's code: "step `scale` of the pipeline"
    became: tuple[Node, ...] = ()  # the ONNX nodes that it was turned into
    cleared: str | None = None  # NAME@VERSION of a runtime that ran the graph as a reference does
    notes: tuple[str, ...] = ()

    @property
    def ops(self) -> tuple[str, ...]:
        """The culprit's, each once."""
        return tuple(dict.fromkeys(node.op for node in self.culprit))


class Gap(Struct, frozen=True, kw_only=True):
    """The value of a passing run's outputs that is farthest from a witness's, relative to its size."""

    output: str
    witness: str  # as a comment spells it
    got: str
    wanted: str
    largest: float = 0  # the largest absolute difference between finite values
    rounding: bool = True  # rounding explains it


class Run(Struct, frozen=True, kw_only=True):
    backend: str
    version: str | None
    pool: str
    outcome: Literal["fails", "passes", "not-run"]
    device: str | None = None
    stage: str | None = None
    reason: str | None = None
    pending: bool = False  # its pool has yet to report
    asked: bool = True
    variant: str | None = None  # "wasm": the same backend with other options
    stated_version: str | None = None  # set when it had no package and `version` is the nearest
    newest: bool = False  # the newest release on the index
    oldest: bool = False  # the oldest that can be installed
    every_release: bool = False  # it passes on all that can be installed
    processor: str | None = None
    system: str | None = None  # linux or macos
    made_up_inputs: bool = False
    values_checked: bool = True  # False: it ran, and nothing could settle whether its values are right
    on_cpu: tuple[str, ...] = ()  # nodes that fell back
    ops_on_cpu: dict[str, int] = {}  # how many of them have each op
    shapes: dict[str, tuple[int, ...]] = {}  # of the inputs that it was run with
    dynamic: bool = False  # the model takes other shapes too
    forecast: tuple[str, ...] = ()  # of a platform that was not run: how it would divide the graph, or fail
    deviations: tuple[Deviation, ...] = ()  # those that no field above tells
    gaps: tuple[Gap, ...] = ()  # at most one for each witness
    not_finite: tuple[str, ...] = ()  # outputs of a passing run that hold NaN or infinity
    explanation: str | None = None  # of a tool's pass: why the values differ through no fault, as a clause
    notes: tuple[str, ...] = ()


def not_run(backend: str, version: str | None, pool: str, reason: str) -> Run:
    return Run(backend=backend, version=version, pool=pool, outcome="not-run", reason=reason)


class Workaround(Struct, frozen=True, kw_only=True):
    """A change that was run and works. For a torch program, `script` defines `rewrite(module, inputs)`."""

    backend: str
    version: str
    rules: tuple[str, ...]
    costs: tuple[str, ...] = ()
    script: str
    verified_on: Literal["backend", "reference"]
    summary: str = ""  # imperative: "reshape the slope to [1,6,1,1]"
    changes: tuple[str, ...] = ()  # the same, one by one
    before: str = ""  # the changed nodes as text
    after: str = ""
    inputs: tuple[str, ...] = ()  # each set that it was verified on, in words
    tolerance: str = ""
    largest_difference: float = 0
    values_from: str | None = None  # what ran a converted torch program, if anything could


class Rewrite(Workaround, frozen=True, kw_only=True):
    """Of an ONNX model."""

    model: str
    remaining: str | None = None  # of a partial rewrite: how the model fails after it


class ScriptRun(Struct, frozen=True, kw_only=True):
    """What the reporter's script itself showed, whoever is at fault."""

    finished: bool = True  # it ran to its end, and exited with 0
    errors: tuple[str, ...] = ()  # that it met, caught or not
    warnings: tuple[str, ...] = ()
    died: bool = False
    own_check: Literal["passes", "fails"] | None = None  # None: it compares no values, or did not get there
    check_error: str | None = None  # what its own check raised
    numbers: str | None = None  # what its own check found, as a clause
    missing_module: bool = False  # it stopped for an import, which may be the reporter's or a package
    missing_model: bool = False  # it stopped for a model that is not there


class Observation(Struct, frozen=True, kw_only=True):
    """What one backend did with one subject. It says nothing about the report."""

    runs: tuple[Run, ...]  # the assigned one first
    findings: tuple[Finding, ...] = ()
    rewrite: Rewrite | None = None
    workaround: Workaround | None = None
    partial_rewrite: Rewrite | None = None  # in place of `rewrite`: it cures some faults, and one remains
    stopped: str | None = None  # why the work ended before it was done, as a clause
    rewrites_tried: tuple[str, ...] = ()  # when none verified
    searched: tuple[Run, ...] = ()  # of the whole model on releases that `runs` leaves out
    texts: dict[str, str] = {}  # path -> content, for the scripts that a comment quotes
    log: str = ""
    script: ScriptRun | None = None  # when the subject is a script
    own_fault: bool = False  # it was not run for a fault of whichop's
    setback: Setback | None = None  # that the step met

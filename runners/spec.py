"""What a backend module declares. Imported by the host and by the guest, so only the standard library."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, ContextManager, Dict, Mapping

if TYPE_CHECKING:
    from typing import Protocol
else:
    Protocol = object  # Python 3.7 has none

# JSON values, understood by one family of backends: session options, import arguments, an entry file.
Options = Dict[str, Any]
# By name. A value is a numpy array, a list (sequence), a dict (map) or None (an empty optional).
Values = Dict[str, Any]


@dataclass(frozen=True)
class Requirements:
    """What an environment holds. Equal requirements share one."""

    packages: tuple[str, ...]
    python: str | None = None  # None: the Python that whichop runs on, or else one that has wheels
    npm: tuple[str, ...] = ()  # "name@version", unpacked under the environment's `node_modules`
    before: str | None = None  # resolve as of this ISO date
    preferred: tuple[str, ...] = ()  # bounds on dependencies, which yield to a version in `packages`
    oldest: tuple[str, ...] = ()  # dependencies that get the oldest release which `packages` admit


@dataclass(frozen=True)
class Access:
    """What a backend needs from the host beyond its environment."""

    read: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    exclusive: str | None = None  # names a device that one job at a time may hold
    set_up: str | None = None  # "module:function", run in the guest before any trial or script


@dataclass(frozen=True)
class Trial:
    """One model to load once and run on each set of feeds. Lives in the guest."""

    model: Path  # external data lies beside it
    feeds: list[Values]
    options: Options
    # Call before each stage (import, compile, load, run), so that a crash is known to be in it.
    stage: Callable[[str], None]
    # Call with what should be known even if the trial then fails: `device` (text), `on_cpu` (node
    # names that fell back), `hints` (names of nodes or tensors that an error points at), `notes`
    # (sentences), `poisoned` (replace a resident guest).
    tell: Callable[..., None]


class Watch(Protocol):
    """How a watcher records what a script does with its backend. A handoff is one use of one ONNX model.

    A watcher imports all that it needs of whichop before the script starts, since the name `runners` is then
    left to the reporter.
    """

    settings: dict[str, Any]

    def wrap(self, module: str, attribute: str, hook: Callable[..., Any]) -> None:
        """Once the module is imported, calls of "function" or "Class.method" go to `hook(original, ...)`."""

    def readable(self, path: Any) -> Any:
        """The report's file that a script's path means. Anything else comes back as it is."""

    def hand_off(self, source: Any) -> str | None:
        """Keep a path, bytes or a ModelProto that the backend is given. None if it is no ONNX model."""

    def inexact(self, handoff: str | None) -> None:
        """The script does more with the model than a trial would."""

    def lacks(self, provider: str) -> bool:
        """The script asks for a provider that no backend stands for. True: go on with the CPU instead."""

    def stage(self, name: str, handoff: str | None) -> ContextManager[None]:
        """Errors and crashes within it are the backend's."""

    def feed(self, handoff: str | None, feeds: Callable[[], Values], exact: bool) -> str | None:
        """Keep the inputs of one run, and return its handoff. An error in `feeds` only loses them."""

    def gave(self, handoff: str | None, outputs: list[Any]) -> None:
        """Keep that run's outputs, which are in the model's order."""


@dataclass(frozen=True)
class Scripting:
    """How reporters' Python scripts use a family of backends."""

    modules: tuple[str, ...] = ()  # top-level ones: a script that imports one gets the backend
    used_by: tuple[str, ...] = ()  # so does a script that imports one of these libraries
    includes: str | None = None  # another backend, of which it brings its own release
    installed: bool = True  # False: a watcher stands in for it, and only trials run the real one
    packages: str = ""  # pattern for its builds on the index, which `pip install` lines do not choose
    watcher: str | None = None  # a module whose `install(watch: Watch)` runs before each script
    comparers: tuple[str, ...] = ()  # its modules with an `assert_allclose`
    argument_checkers: tuple[str, ...] = ()  # its modules that refuse a call before looking at the model
    # Patterns for errors that are not its bugs, by cause: "api", "arguments", "machine" or "file".
    causes: Mapping[str, str] = field(default_factory=dict)
    removed: Mapping[str, str] = field(default_factory=dict)  # pattern for a removed API's error -> reason
    only_sessions: bool = False  # all that it runs is an ONNX model, which trials can repeat
    makes_packages: bool = False  # its handoffs are Core ML packages that it made
    tries_ops_alone: bool = False  # after a crash, its watcher can find the op in a second run


@dataclass(frozen=True)
class Phrase:
    """One form in a backend's errors and warnings, pasted or observed.

    The pattern's named groups are facts: `status`, `op` (one, or a list), `node`, `provider`,
    `optimizer` and `tensor`.
    """

    pattern: str
    stage: str | None = None  # that any message with it comes from
    wraps: bool = False  # it stands around many errors, and so says nothing of which one this is
    warns: bool = False  # its line is a warning
    any_model: bool = False  # a driver, a library, a file or a format is at fault, whatever the model
    lacks_op: bool = False  # it says that the op, or its type, is not there, so a model would add nothing
    of_inputs: bool = False  # it says how the caller's inputs differ from those that the model declares


@dataclass(frozen=True, eq=False)  # hashed by identity, since it holds dicts
class Mentions:
    """How a report shows that it is about a backend. Texts are regular expressions, and all are optional."""

    prose: str = ""  # its names in a sentence, in any case
    code: str = ""  # in code that uses it
    error: str = ""  # in its errors, and in no other backend's
    form: str = ""  # starts a "label: answer" line of its tracker's issue form; the label is in lower case
    repository: str = ""  # in the OWNER/NAME of its tracker, in lower case
    error_line: str = ""  # in a line of a log that is its error about a model, if that is no exception
    headings: str = ""  # of its issue form, to know them in a paste that has lost its markup
    imports: Mapping[str, str] = field(default_factory=dict)  # name -> an import that reporters leave out

    spellings: Mapping[str, str] = field(default_factory=dict)  # package -> what stands before its version
    releases: str = ""  # how its versions start, to know one that is stated without a package
    implied_version: Callable[[Mapping[str, str]], str | None] | None = None  # by other packages' versions
    # From the reporter's text, what they say fails, and what they say works.
    options: Callable[[str, str, str], Options] | None = None

    # A provider's mentions count only in a report about the backend that it is a provider of.
    provider_of: str | None = None
    default_provider: Mentions | None = None
    other_providers: Mapping[str, Mentions] = field(default_factory=dict)  # those with no backend, by title
    fallback: bool = False  # reports about others name it too, to compare with or to fall back on

    # A converter or an API that is built on another backend takes its place wherever it is mentioned,
    # provided that the report matches `only_if`, and its code, form and error do not match `unless`.
    wraps: str | None = None
    only_if: str = ""
    unless: str = ""


@dataclass(frozen=True, eq=False)  # hashed by identity, since it holds a dict
class SourceRepository:
    """A backend's own source, for findings to point into."""

    files_at: Callable[[str], str]  # a release -> the address that its files' paths follow
    # Pattern for a path in a traceback or message, less all up to site-packages -> its file, as a template.
    paths: Mapping[str, str]
    frontend: str = ""  # the folder of its importers, whose line is shown beside a deeper one that raises
    optimizer_file: Callable[[str, str], str | None] | None = None  # from its name and the release
    op_tester: bool = False  # its kernels are tested with onnxruntime's OpTester


@dataclass(frozen=True)
class Tool:
    """An exporter, a converter or a checker: it makes or reads models, and runs none."""

    tracker: str  # the OWNER/NAME on GitHub where its bugs are filed
    takes_models: bool = False  # asked for by name, it is given any ONNX model


@dataclass(frozen=True)
class Backend:
    name: str
    title: str  # as a comment spells it
    family: str  # backends of one family take the same options
    pools: tuple[str, ...]
    package: str  # whose release is the backend's version
    requirements: Callable[[str], Requirements]

    # In the guest. `run` returns the outputs for each set of feeds, or raises: `NotRun` for a limit
    # of ours, anything else for the backend's error. None: the backend runs no ONNX model.
    run: Callable[[Trial], list[Values]] | None = None
    preload: Callable[[], None] | None = None  # imports, done once before the first fork
    resident: bool = False  # trials share one process, until it dies or is poisoned

    # On the host.
    registry: str = "pypi"  # or "npm"
    default_version: str | None = None  # None: the pin in whichop's extras
    compare_url: str | None = None  # upstream's comparison of two releases, with {old} and {new}
    access: Callable[[], Access] = Access  # raises NotRun, with the mend, where it cannot run
    # Source of `def run(model, feeds) -> list of outputs` for repro.py, imports first.
    repro: Callable[[Options], str] | None = None
    # For browsers: (version, options, model bytes, feeds, expected outputs or None) -> one HTML file.
    page: Callable[[str, Options, bytes, Values, Values | None], str] | None = None
    # The optimizers that can be switched off, the most specific first, and the options with all of
    # them off, or with the named ones off.
    optimizers: Callable[[Options], tuple[str, ...]] | None = None
    unoptimized: Callable[[Options], Options] | None = None
    without: Callable[[Options, list[str]], Options] | None = None
    # Other options that are run once after a failure and reported, by label: {"wasm": {...}}.
    alternatives: Callable[[Options], dict[str, Options]] | None = None
    coarse_float32: bool = False  # float32 may be computed with a 10-bit mantissa (TF32, float16)
    kernels_of: str | None = None  # another family, whose kernels and so whose bugs it shares
    witness: bool = False  # it is asked about another backend's values, when they are still in doubt
    providers: tuple[str, ...] = ()  # the names by which a script asks its family for this backend
    scripting: Scripting = Scripting()
    grammar: tuple[Phrase, ...] = ()  # of its messages
    static: bool = False  # on the `cpu` pool it only converts, or is checked against static limits
    mentions: Mentions = Mentions()
    repository: SourceRepository | None = None
    tool: Tool | None = None  # it is given only the subjects that name it

    @property
    def kernels(self) -> str:
        return self.kernels_of or self.family

    @property
    def real_pool(self) -> str:
        """Where it really runs. An earlier pool only converts, or checks limits."""
        return self.pools[-1]

"""Watch a module's way through TVM: import, passes, build and run."""

from __future__ import annotations

import contextlib
import inspect
import re
from dataclasses import dataclass, field, replace
from typing import Any, Iterator

from runners import backends
from runners.guest import capture
from runners.guest.capture import culprits, disputes, journal, onnx_models, torch_calls
from runners.guest.capture.files import plain
from runners.guest.capture.hooks import arguments, changed, harmless, stage, when_imported, wrap, wrapped
from runners.guest.capture.relax_ops import arrays_of
from runners.guest.programs import eager
from runners.guest.programs.routes.route import Capture, symbolic_axes
from runners.guest.programs.routes.tvm import Tvm
from runners.spec import Watch

_BACKENDS = backends.by_provider("tvm")
_ZERO = ("LegalizeOps", "AnnotateTIROpPattern", "FoldConstant", "FuseOps", "FuseTIR")
_DEVICES = ("cuda", "metal", "vulkan", "opencl", "rocm")
# Passes that are meant to change a program's values.
_LOSSY = re.compile(r"Precision|FastMath|Training")


@dataclass
class _Imported:
    """What one call of the PyTorch frontend was given."""

    graph: Any  # an ExportedProgram or a GraphModule
    source: torch_calls.Captured | None
    number: int | None
    inputs: list[Any] | None = None  # of its next run


@dataclass(frozen=True)
class _Origin:
    """Where a module came from, and what has been done to it since."""

    model: onnx_models.CapturedModel | None = None
    program: _Imported | None = None
    first: Any = None  # the module before any pass
    options: dict[str, Any] = field(default_factory=dict)
    handoff: str | None = None
    backend: str = "tvm"
    exact: bool = True  # the options say all that was done to it
    refusal: Exception | None = None  # it is a stand-in, and raises this when it is run


# By id, with the object held so that its id stays its own.
_origins: dict[int, tuple[Any, _Origin]] = {}
_pass_names: dict[int, tuple[Any, tuple[str, ...] | None]] = {}
_pipeline_names: dict[int, tuple[Any, str]] = {}
_built: set[str] = set()
_latest = _Origin()
# Each run of a torch program: its inputs, and what TVM gave.
_runs: list[tuple[_Imported, list[Any], list[Any]]] = []


def _origin(thing: Any) -> _Origin:
    """Helpers such as `detach_params` make new modules unseen, which come from the latest import."""
    if id(thing) in _origins:
        return _origins[id(thing)][1]
    return _latest if _latest.model or _latest.program else _Origin(first=thing)


def _remember(thing: Any, origin: _Origin) -> Any:
    global _latest
    _latest = origin
    _origins[id(thing)] = thing, origin
    return thing


def _with(origin: _Origin, options: dict[str, Any], **fields: Any) -> _Origin:
    """The origin after one more step, noted before the step is taken."""
    merged = {name: value for name, value in {**origin.options, **options}.items() if value not in (None, {})}
    origin = replace(origin, options=merged, **fields)
    if origin.program:
        torch_calls.note(origin.program.number, options={"options": merged})
    if origin.model is None:
        return origin
    # A module that is built a second time, another way, is another handoff.
    if origin.handoff is None or origin.handoff in _built:
        origin = replace(origin, handoff=onnx_models.hand_off(origin.model))
    journal.write("handoffs", origin.handoff, backend=origin.backend, options=merged, exact=origin.exact)
    return origin


@contextlib.contextmanager
def _stage(origin: _Origin, name: str, handoff: str | None, module: Any) -> Iterator[None]:
    patience = onnx_models.patiently() if origin.model else contextlib.nullcontext()
    program = torch_calls.key_of(origin.program.number) if origin.program else None
    with stage("tvm", name, handoff, (bool(origin.program), module, origin.first), program), patience:
        yield


def _attempt(origin: _Origin, name: str, module: Any, step: Any, instead: Any) -> Any:
    """Take a step. If it refuses an ONNX model, `instead` takes it with a stand-in."""
    try:
        with _stage(origin, name, origin.handoff, module):
            return _remember(step(), origin)
    except Exception as error:
        if origin.model is None or not capture.repairing:
            raise
        refusal = origin.refusal or error
    try:
        from tvm.relax.frontend.onnx import from_onnx

        stand_in = instead(from_onnx(onnx_models.stand_in(origin.model)))
    except Exception:
        raise refusal from None
    journal.deviate("continued", onnx_models.LED_ON)
    return _remember(stand_in, replace(origin, refusal=refusal))


def _from_onnx(original: Any, *args: Any, **kwargs: Any) -> Any:
    origin = _Origin()
    with harmless():
        given = arguments(original, args, kwargs)
        options = {"import": changed(original, given, "model")}
        origin = _with(_Origin(model=onnx_models.keep(given["model"])), options)
    return _attempt(origin, "import", None, lambda: original(*args, **kwargs), lambda module: module)


def _from_fx(graph: Any, ports: Any) -> torch_calls.Captured:
    import torch

    random, example = torch.Generator().manual_seed(0), []  # The script's own seed is left alone.
    for shape, dtype in ports:
        zeros = torch.zeros([size if isinstance(size, int) else 2 for size in shape])
        zeros = zeros.to(getattr(torch, str(dtype).replace("torch.", "")))
        example.append(zeros.uniform_(generator=random) if zeros.is_floating_point() else zeros)
    return torch_calls.Captured(graph, (tuple(example), {}), Capture("fx"))


def _from_torch(original: Any, *args: Any, **kwargs: Any) -> Any:
    given, source = arguments(original, args, kwargs), None
    graph = given.pop(next(iter(inspect.signature(original).parameters)), None)
    with harmless():
        source = (
            _from_fx(graph, given["input_info"]) if "input_info" in given else torch_calls.captured(graph)
        )
    number = torch_calls.hand_over(
        "tvm", source, lambda how: Tvm(how, given, symbolic_axes(graph) if how.how == "export" else [])
    )
    origin = _Origin(program=_Imported(graph, source, number))
    return _attempt(origin, "import", None, lambda: original(*args, **kwargs), None)


def compare() -> None:
    """After the script: what TVM gave it, beside what the graph gives in torch."""
    for program, inputs, outputs in _runs:
        with harmless():
            assert program.source
            inputs = inputs[: len(eager.tensors(program.source.example))]  # Weights may follow.
            graph = program.graph.module() if program.source.capture.how == "export" else program.graph
            wanted = eager.settled_outputs(graph, program.source.example, inputs)
            if wanted and outputs:
                message, typed = torch_calls.worst(outputs, wanted)
                torch_calls.compared("tvm", program.number, inputs, message, typed=typed)
                if message:
                    return


def _make_pass(original: Any, *args: Any, **kwargs: Any) -> Any:
    made = original(*args, **kwargs)
    given = changed(original, arguments(original, args, kwargs), "enable_warning")
    _pass_names[id(made)] = made, None if given else (original.__name__,)
    return made


def _make_sequence(original: Any, sequence: Any, passes: Any = None, *args: Any, **kwargs: Any) -> None:
    original(sequence, passes, *args, **kwargs)
    parts = [_pass_names.get(id(part), (None, None))[1] for part in passes or ()]
    _pass_names[id(sequence)] = sequence, None if None in parts else sum(filter(None, parts), ())


def _make_pipeline(original: Any, *args: Any, **kwargs: Any) -> Any:
    made = original(*args, **kwargs)
    name = "target-default" if "default" in original.__name__ else kwargs.get("name", (*args, "zero")[0])
    _pipeline_names[id(made)] = made, name
    _pass_names[id(made)] = made, _ZERO if name == "zero" else None
    return made


def _apply(original: Any, transform: Any, module: Any) -> Any:
    origin = _origin(module)
    names = _pass_names.get(id(transform), (None, None))[1]
    if names is not None:
        origin = _with(origin, {"passes": [*origin.options.get("passes", ()), *names], **_level()})
    elif id(transform) in _pipeline_names:
        origin = _with(origin, {"pipeline": _pipeline_names[id(transform)][1], **_level()})
    else:
        origin = _with(origin, {}, exact=False)
    return _attempt(origin, "compile", module, lambda: original(transform, module), lambda module: module)


def _level() -> dict[str, Any]:
    import tvm

    level = int(tvm.transform.PassContext.current().opt_level)
    return {} if level == 2 else {"opt_level": level}


def _left_device(kind: str) -> None:
    journal.deviate("provider", f"The script asks for `{kind}`, and was run on the CPU instead.")


def _cpu_for(kind: str) -> Any:
    def device(*_: Any, **__: Any) -> Any:
        import tvm

        _left_device(kind)
        return tvm.cpu()

    return device


def _only_the_cpu(tvm: Any) -> None:
    for kind in _DEVICES:
        setattr(tvm, kind, _cpu_for(kind))
    tvm.target.Target.from_device = staticmethod(lambda _: tvm.target.Target("llvm"))


def _build(original: Any, *args: Any, **kwargs: Any) -> Any:
    import tvm

    given = arguments(original, args, kwargs)
    module = next(iter(given.values()))
    origin = _origin(module)
    kind = "llvm"
    with harmless():
        target = given.get("target") or tvm.target.Target.current(allow_none=True) or "llvm"
        kind = str(tvm.target.Target(target).kind.name)
        if "device" in capture.repairs and _BACKENDS.get(kind) != "tvm":
            _left_device(kind)
            kind, args, kwargs, given = "llvm", (module, "llvm"), {}, {}
        journal.write("targets", kind, kind=kind, backend=_BACKENDS.get(kind), family="tvm")
        pipeline = given.get("relax_pipeline", given.get("pipeline", "default"))
        name = pipeline if isinstance(pipeline, str) else _pipeline_names.get(id(pipeline), (0, None))[1]
        options = {
            "build": None if original.__name__ == "compile" else "relax.build",
            "exec_mode": changed(original, given).get("exec_mode"),
            **({} if name in ("default", None) else {"pipeline": name}),
            **_level(),
        }
        exact = origin.exact and (name is not None or pipeline is None)
        origin = _with(origin, options, backend=_BACKENDS.get(kind, "tvm"), exact=exact)
        _built.add(origin.handoff or "")
    if not origin.program:
        culprits.before_use(module)
    if origin.model and _BACKENDS.get(kind) != "tvm" and capture.repairing:
        # The trials build for the device that it asked for, or say that they did not.
        journal.deviate("continued", f"The script was run for `llvm`, not `{kind}`, to learn its inputs.")
        args, kwargs = (module, "llvm"), {}
        for device in _DEVICES:
            setattr(tvm, device, tvm.cpu)
    step = lambda: original(*args, **kwargs)  # noqa: E731
    return _attempt(origin, "compile", module, step, lambda stand_in: original(stand_in, "llvm"))


def _make_machine(original: Any, machine: Any, *args: Any, **kwargs: Any) -> None:
    origin = _origin((*args, *kwargs.values())[0])
    with stage("tvm", "load", origin.handoff):
        original(machine, *args, **kwargs)
    _remember(machine, origin)


def _fed(origin: _Origin, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
    handoff = origin.handoff
    with harmless():
        if origin.model and handoff:
            names = [value.name for value in origin.model.inputs]
            # TVM changes the names that are not identifiers.
            renamed = iter(value for name, value in kwargs.items() if name not in names)
            rest = {name: kwargs[name] if name in kwargs else next(renamed) for name in names[len(args) :]}
            fields = {"backend": origin.backend, "options": origin.options, "exact": origin.exact}
            handoff = onnx_models.feed(origin.model, handoff, {**dict(zip(names, args)), **rest}, **fields)
        if origin.program:
            origin.program.inputs = plain([*args, *kwargs.values()])
    if origin.refusal:
        raise origin.refusal
    return handoff


def _running(origin: _Origin, handoff: str | None, call: Any) -> Any:
    with _stage(origin, "run", handoff, origin.first):
        result = call()
    with harmless():
        program = origin.program
        if not program:
            culprits.ran(origin.first)
        elif (
            program.source
            and program.inputs
            and result is not None
            and len(_runs) < torch_calls.MOST_COMPARED
        ):
            _runs.append((program, program.inputs, arrays_of(result)))
        arrays = arrays_of(result) if origin.model else []
        if origin.model and len(arrays) == len(origin.model.outputs):
            disputes.gave(handoff, dict(zip(origin.model.outputs, arrays)))
    return result


def _for_a_second_run(origin: _Origin, args: tuple[Any, ...]) -> list[Any] | None:
    """Copies of the inputs, if the module has no other witness and should still compute what it first did."""
    same_values = origin.exact and not any(map(_LOSSY.search, origin.options.get("passes", ())))
    if culprits.second_runs and same_values and not (origin.model or origin.program):
        with harmless():
            return arrays_of(args)
    return None


def _get_function(original: Any, machine: Any, name: str) -> Any:
    origin = _origin(machine)

    def call(function: Any, *args: Any) -> Any:
        inputs = _for_a_second_run(origin, args)
        result = _running(origin, _fed(origin, args, {}), lambda: function(*args))
        if inputs is not None:
            with harmless():
                culprits.ran_relax(origin.first, name, inputs, result)
        return result

    return wrapped(original(machine, name), call)


def _set_input(original: Any, machine: Any, func_name: str, *args: Any, **kwargs: Any) -> Any:
    origin = _origin(machine)
    _remember(machine, replace(origin, handoff=_fed(origin, args, kwargs)))
    return original(machine, func_name, *args, **kwargs)


def _stateful(original: Any, machine: Any, *args: Any, **kwargs: Any) -> Any:
    origin = _origin(machine)
    return _running(origin, origin.handoff, lambda: original(machine, *args, **kwargs))


_HOOKS = (
    ("tvm", "compile", _build),
    ("tvm", "build", _build),
    ("tvm.ir.transform", "Pass.__call__", _apply),
    ("tvm.ir.transform", "Sequential.__init__", _make_sequence),
    ("tvm.relax.pipeline", "get_pipeline", _make_pipeline),
    ("tvm.relax.pipeline", "get_default_pipeline", _make_pipeline),
    ("tvm.relax.vm_build", "build", _build),
    ("tvm.relax.frontend.onnx.onnx_frontend", "from_onnx", _from_onnx),
    ("tvm.relax.frontend.torch.exported_program_translator", "from_exported_program", _from_torch),
    ("tvm.relax.frontend.torch.fx_translator", "from_fx", _from_torch),
    ("tvm.runtime.vm", "VirtualMachine.__init__", _make_machine),
    ("tvm.runtime.vm", "VirtualMachine.__getitem__", _get_function),
    ("tvm.runtime.vm", "VirtualMachine.set_input", _set_input),
    ("tvm.runtime.vm", "VirtualMachine.invoke_stateful", _stateful),
    ("tvm.runtime.vm", "VirtualMachine.get_outputs", _stateful),
)


def install(watch: Watch) -> None:
    for module, attribute, hook in _HOOKS:
        watch.wrap(module, attribute, hook)
    capture.after_the_script.append(compare)
    if "device" in capture.repairs:
        when_imported("tvm")(_only_the_cpu)

    @when_imported("tvm.relax.transform")
    def _passes(module: Any) -> None:
        for name, value in list(vars(module).items()):
            if name[0].isupper() and inspect.isfunction(value):
                wrap(module, name, _make_pass)

"""OpenVINO's ONNX frontend and CPU plug-in, at float32 precision.

Inputs given to an `AsyncInferQueue` are not captured. For OpenVINO IR only the script runs, and no op is
named.
"""

from __future__ import annotations

import sys
import weakref
from typing import Any

from runners.backends import release
from runners.errors import NotRun, UnknownRelease
from runners.spec import Backend, Mentions, Options, Phrase, Requirements, Scripting, Trial, Values, Watch

# The first release with `openvino.Core` and `openvino.convert_model`.
OLDEST = (2023, 1)
PRECISION = "INFERENCE_PRECISION_HINT"
# The element types that numpy has too. The others come out as raw bits.
NUMERIC = ("boolean", "f16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64")
HEAD = """import sys

sys.modules["openvino_telemetry"] = None  # Otherwise importing OpenVINO sends usage data.
import openvino as ov


"""
# The source of each stage. Trials and repro.py both run it, so they cannot drift apart.
STEPS = {
    "import": ["core = ov.Core()", "network = core.read_model(source)"],
    "compile": [f"compiled = core.compile_model(network, 'CPU', {{{PRECISION!r}: 'f32'}})"],
    "run": [
        "ports = enumerate(compiled.inputs)",
        "inputs = {at: feeds[name] for at, port in ports for name in port.get_names() if name in feeds}",
        "request = compiled.create_infer_request()",
        "request.infer(inputs)",
        "outputs = [tensor.data.copy() for tensor in request.output_tensors]",
    ],
}
_OP = r"(?P<op>[\w.]+)-\d+"
GRAMMAR = (
    # Each layer that an error passes through adds a line before it.
    Phrase(r"Exception from src\S+:\d+:", wraps=True),
    Phrase(r"Check 'false' failed at \S+unconverted_ops_report\.cpp:\d+:", "import", wraps=True),
    Phrase(r"Check '.{1,600}?' failed at(?= src)", wraps=True),
    Phrase(r"FrontEnd API failed with \w+:", "import", wraps=True),
    Phrase(r"Model wasn't fully converted\.(?: Failed operations detailed log:)?", "import", wraps=True),
    Phrase(r"(?m)^Summary:$", wraps=True),
    Phrase(rf"-- {_OP} with a message:", "import", wraps=True),
    Phrase(r"While validating ONNX node '<Node\((?P<op>\w+)\): (?P<node>[^>\n]*)>':", "import", wraps=True),
    Phrase(r"While validating node '.{1,2000}?' with friendly_name '[^'\n]*':", wraps=True),
    Phrase(rf"No conversion rule found for operations: {_OP}", "import", lacks_op=True),
    Phrase(
        r"OpenVINO does not support the following ONNX operations: (?P<op>[\w., ]+)", "import", lacks_op=True
    ),
    Phrase(r"CPU plug-in doesn't support .{1,200}? Operation name: (?P<node>\S+)", "compile"),
    Phrase(r"\[CPU\] \w+ node with name '(?P<node>[^'\n]*)'"),
    Phrase(r"name is not registered in the OpenVINO Runtime|Cannot load library", any_model=True),
)
# onnxruntime has a provider of the same name, whose errors quote OpenVINO's.
_NAME = r"(?<!runtime[-_. ])openvino(?![-_ ]?(?:execution[ -]?provider|ep\b))"
_RAISED = r"(?:Exception from|failed at) src[/\\](?:inference|frontends|plugins|core)"
MENTIONS = Mentions(
    prose=_NAME,
    code=r"(import|from) openvino\b|\bov(\.|::)(Core|convert_model|compile_model)|\bovc ",
    error=rf"\A(?![\s\S]*(?i:onnxruntime))[\s\S]*?{_RAISED}",
    form=r"device used for inference:",
    repository=r"/openvino$",
    error_line=rf"{_RAISED}|No conversion rule found",
    imports={"openvino": "import openvino", "ov": "import openvino as ov"},
    spellings={"openvino": _NAME},
    releases=r"20\d\d\.",
    default_provider=Mentions(prose=r"cpu", code=r"[\"']CPU[\"']"),
    other_providers={
        name: Mentions(prose=f"i?{name}", code=rf"[\"']{name}[\"'.]", error=f"intel_{name.lower()}")
        for name in ("GPU", "NPU")
    },
)


def requirements(version: str) -> Requirements:
    if release(version) < OLDEST:
        raise UnknownRelease(f"whichop runs OpenVINO from 2023.1, and {version} is older")
    # These were built against numpy 1, and not all of them say so.
    old_numpy = ("numpy<2",) if release(version) < (2024, 4) else ()
    return Requirements((f"openvino=={version}", "onnx", *old_numpy))


def preload() -> None:
    import onnx  # noqa: F401

    exec(HEAD, {})


def run(trial: Trial) -> list[Values]:
    import onnx

    graph = onnx.load(str(trial.model), load_external_data=False).graph
    scope: dict[str, Any] = {"source": str(trial.model)}
    exec(HEAD, scope)
    for stage in ("import", "compile"):
        trial.stage(stage)
        exec("\n".join(STEPS[stage]), scope)
    ports = (*scope["compiled"].inputs, *scope["compiled"].outputs)
    tensors = all(
        one.type.WhichOneof("value") in ("tensor_type", None) for one in (*graph.input, *graph.output)
    )
    if not tensors or any(port.get_element_type().get_type_name() not in NUMERIC for port in ports):
        raise NotRun("it compiles, but whichop exchanges only tensors of numpy's numeric types with OpenVINO")
    trial.stage("run")
    results = []
    for scope["feeds"] in trial.feeds:
        exec("\n".join(STEPS["run"]), scope)
        results.append({output.name: value for output, value in zip(graph.output, scope["outputs"])})
    return results


def repro(options: Options) -> str:
    body = ["source = model.SerializeToString()", *(line for lines in STEPS.values() for line in lines)]
    return HEAD + "def run(model, feeds):\n" + "".join(f"    {line}\n" for line in [*body, "return outputs"])


def _outline(network: Any) -> object:
    """What changes when a script reshapes a model, or adds outputs or preprocessing."""
    return [str(port) for port in (*network.inputs, *network.outputs)], len(network.get_ops())


def _is_float32(config: Any) -> bool:
    """Whether it asks for nothing but the precision that trials have."""
    return all(str(value) in ("f32", "<Type: 'float32'>") for value in dict(config or {}).values())


def _feeds(ports: list[Any], inputs: Any) -> Values:
    """By each of a port's names. `inputs` is one value, a list, or a dict by name, index or port."""
    import numpy as np

    if not isinstance(inputs, dict):
        inputs = dict(enumerate(inputs if isinstance(inputs, (list, tuple)) else [inputs]))
    feeds = {}
    for key, value in inputs.items():
        if isinstance(key, str):
            port = next((port for port in ports if key in port.get_names()), None)
        else:
            port = ports[key] if isinstance(key, int) else key
        if port is not None:
            content = (
                value.data if hasattr(value, "byte_size") else value  # OpenVINO's Tensor
            )
            array = np.array(content, port.get_element_type().to_dtype())  # as OpenVINO converts it
            feeds.update(dict.fromkeys(port.get_names(), array))
    return feeds


class _Watcher:
    """Follows an ONNX model through a script: read or converted, compiled, and run."""

    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self.configured = False  # the script has set properties on a Core
        self.last: str | None = None  # the handoff of the model that was read last
        # A model -> its handoff, and its outline as it was read.
        self.read: weakref.WeakKeyDictionary[Any, tuple[str | None, object]] = weakref.WeakKeyDictionary()
        # A compiled model or a request -> the handoff that it runs, and whether trials do just the same.
        self.runs: weakref.WeakKeyDictionary[Any, tuple[str | None, bool]] = weakref.WeakKeyDictionary()

    def make_core(self, original: Any, core: Any, *args: Any, **kwargs: Any) -> None:
        original(core, *args, **kwargs)
        core.set_property("CPU", {PRECISION: "f32"})  # The default depends on the worker's processor.

    def set_property(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        self.configured = True
        return original(*args, **kwargs)

    def _import(self, load: Any, source: Any, as_it_is: bool) -> Any:
        source = self.watch.readable(source)
        handoff = self.watch.hand_off(source.getvalue() if hasattr(source, "getvalue") else source)
        self.last = handoff or self.last
        if not as_it_is:
            self.watch.inexact(handoff)
        with self.watch.stage("import", handoff):
            network = load(source)
        if handoff and as_it_is:
            self.read[network] = handoff, _outline(network)
        return network

    def read_model(self, original: Any, core: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
        return self._import(lambda source: original(core, source, *args, **kwargs), model, True)

    def convert_model(self, original: Any, input_model: Any, *args: Any, **kwargs: Any) -> Any:
        as_it_is = not (args or kwargs.keys() - {"verbose", "share_weights"})
        return self._import(lambda source: original(source, *args, **kwargs), input_model, as_it_is)

    def compile_model(
        self, original: Any, core: Any, model: Any, device_name: Any = None, config: Any = None, **kwargs: Any
    ) -> Any:
        if hasattr(model, "get_ops"):
            handoff, outline = self.read.get(model, (self.last, None))
            if outline != _outline(model):  # It is no longer the ONNX model, whose inputs may not even fit.
                self.watch.inexact(handoff)
                handoff = None
        else:
            model = self.watch.readable(model)
            handoff = self.watch.hand_off(model)
        if device_name != "CPU" and self.watch.lacks(str(device_name or "AUTO")):
            device_name, config = "CPU", None
        exact = _is_float32(config) and not self.configured
        if not exact:
            self.watch.inexact(handoff)
        with self.watch.stage("compile", handoff):
            compiled = original(core, model, device_name, config, **kwargs)
        self.runs[compiled] = handoff, exact
        return compiled

    def create_infer_request(self, original: Any, compiled: Any) -> Any:
        request = original(compiled)
        self.runs[request] = self.runs.get(compiled, (None, True))
        return request

    def infer(self, original: Any, runner: Any, inputs: Any = None, *args: Any, **kwargs: Any) -> Any:
        def feeds() -> Values:
            if not hasattr(runner, "model_inputs"):
                return _feeds(runner.inputs, inputs)
            # A request keeps the tensors that were set on it, for the inputs that a call leaves out.
            ports = runner.model_inputs
            return {**_feeds(ports, runner.input_tensors), **_feeds(ports, {} if inputs is None else inputs)}

        handoff, exact = self.runs.get(runner, (None, True))
        handoff = self.watch.feed(handoff, feeds, exact)
        with self.watch.stage("run", handoff):
            result = original(runner, inputs, *args, **kwargs)
        if result is not None:  # `start_async` has none
            self.watch.gave(handoff, list(result.values()))
        return result


def install(watch: Watch) -> None:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    watcher = _Watcher(watch)
    hooks: dict[str, Any] = {
        "Core.__init__": watcher.make_core,
        "Core.set_property": watcher.set_property,
        "Core.read_model": watcher.read_model,
        "Core.compile_model": watcher.compile_model,
        "CompiledModel.create_infer_request": watcher.create_infer_request,
        "CompiledModel.__call__": watcher.infer,
        "CompiledModel.infer_new_request": watcher.infer,
        "InferRequest.infer": watcher.infer,
        "InferRequest.start_async": watcher.infer,
    }
    for attribute, hook in hooks.items():
        watch.wrap("openvino", attribute, hook)
    watch.wrap("openvino.tools.ovc", "convert_model", watcher.convert_model)  # `openvino` takes it from there


BACKENDS = (
    Backend(
        name="openvino",
        title="OpenVINO",
        family="openvino",
        pools=("cpu",),
        package="openvino",
        requirements=requirements,
        run=run,
        preload=preload,
        compare_url="https://github.com/openvinotoolkit/openvino/compare/{old}...{new}",
        repro=repro,
        grammar=GRAMMAR,
        mentions=MENTIONS,
        witness=True,
        scripting=Scripting(
            modules=("openvino",),
            packages=r"openvino(-dev|-nightly)?",
            watcher=__name__,
            causes={
                "machine": r"name is not registered in the OpenVINO Runtime|Cannot load library",
                "file": r"Could not open the file|must be existing file/directory",
                "arguments": r"Port for tensor name \S+ was not found|Can't set the input tensor",
            },
        ),
    ),
)

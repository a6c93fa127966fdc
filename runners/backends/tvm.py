"""TVM's Relax ONNX frontend on the CPU, and what all of its targets share."""

from __future__ import annotations

import re
from typing import Any

from runners.spec import (
    Backend,
    Mentions,
    Options,
    Phrase,
    Requirements,
    Scripting,
    SourceRepository,
    Trial,
    Values,
)

IMPORT_ARGUMENTS = ("shape_dict", "dtype_dict", "opset", "keep_params_in_input", "sanitize_input_names")
# Passes that a build can do without. The last two are in every pipeline.
FUSING_PASSES = ("FuseOps", "FoldConstant")
OPTIONAL_PASSES = ("RewriteDataflowReshape", "StaticPlanBlockMemory")
# Under src/relax/transform. These are in files that are named after them.
PASSES_IN_OWN_FILES = """
AdjustMatmulOrder AnnotateTIROpPattern AttachGlobalSymbol CanonicalizeBindings CombineParallelMatmul
ConvertLayout DeadCodeElimination EliminateCommonSubexpr ExpandMatmulOfSum ExpandTupleArguments FoldConstant
FuseOps FuseTIR KillAfterLastUse LambdaLift LegalizeOps LiftTransformParams LowerAllocTensor Normalize
RemovePurityChecking RemoveUnusedOutputs RemoveUnusedParameters ReorderPermuteDimsAfterConcat
ReorderTakeAfterMatmul RewriteDataflowReshape StaticPlanBlockMemory ToMixedPrecision ToNonDataflow
TopologicalSort
"""
PASS_FILES = {
    "CallTIRRewrite": "call_tir_rewrite",
    "ConvertToDataflow": "convert_dataflow",
    "DataflowUseInplaceCalls": "dataflow_inplace",
    "DecomposeOpsForInference": "decompose_ops",
    "DecomposeOpsForTraining": "decompose_ops",
    **{name: "_".join(re.findall(r"TIR|[A-Z][a-z]+", name)).lower() for name in PASSES_IN_OWN_FILES.split()},
}
GRAMMAR = (
    Phrase(r"Error converting operator (?P<op>\w+), with inputs: .*", "import", wraps=True),
    Phrase(r"not supported for frontend \w+: (?P<op>[\w., ]+)", "import", lacks_op=True),
    Phrase(r"Unsupported function types? (?P<op>\[[^\]]*\]|[\w.]+)", "import", lacks_op=True),
    Phrase(r"CodeGenVM cannot handle this intrinsic now:\s.{0,80}?(?P<op>relax\.[\w.]+)", "compile"),
    Phrase(r"Check failed:", wraps=True),
    Phrase(r"Device API \w+ is not enabled|Cannot find (?:global )?function", any_model=True),
)
HEAD = """import numpy as np
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx


def to_numpy(value):
    if hasattr(value, "numpy"):
        return value.numpy()
    if isinstance(value, (int, float)) or "Shape" in type(value).__name__:
        return np.array(value, dtype=None if np.size(value) else "int64")
    return [to_numpy(item) for item in value]


"""


def requirements(version: str) -> Requirements:
    # Each wheel admits newer releases of its FFI package, and segfaults with some.
    # Its lower bound is the release that it was built for.
    return Requirements((f"apache-tvm=={version}", "onnx"), oldest=("apache-tvm-ffi",))


def preload() -> None:
    import onnx  # noqa: F401
    import tvm.relax.frontend.onnx  # noqa: F401


def _passes(options: Options) -> list[str]:
    return [name for name in options.get("passes", ()) if str(name).isidentifier()]


def steps(options: Options, target: str, device: str) -> dict[str, list[str]]:
    """The source of each stage. Trials and repro.py both run it, so they cannot drift apart."""
    imports = {name: value for name, value in options.get("import", {}).items() if name in IMPORT_ARGUMENTS}
    keywords = "".join(f", {name}={value!r}" for name, value in imports.items())
    context = [f"opt_level={int(options['opt_level'])}"] if "opt_level" in options else []
    context += [f"disabled_pass={list(options['disabled'])!r}"] if options.get("disabled") else []
    pipeline = options.get("pipeline")
    build = "module, target=target"
    if pipeline == "target-default":
        build += ", relax_pipeline=relax.pipeline.get_default_pipeline(target)"
    elif pipeline:
        build += f", relax_pipeline={str(pipeline)!r}"
    build += f", exec_mode={str(options['exec_mode'])!r}" if options.get("exec_mode") else ""
    builder = (
        "relax.build" if options.get("exec_mode") or options.get("build") == "relax.build" else "tvm.compile"
    )
    compiling = [f"module = relax.transform.{name}()(module)" for name in _passes(options)]
    compiling += [f"program = {builder}({build})"]
    if context:
        compiling = [
            f"with tvm.transform.PassContext({', '.join(context)}):",
            *(f"    {x}" for x in compiling),
        ]
    importing = [f"module = from_onnx(model{keywords})"]
    arguments = ["arguments = [tvm.runtime.tensor(value, device) for value in feeds.values()]"]
    if imports.get("keep_params_in_input"):
        importing += ["module, params = relax.frontend.detach_params(module)"]
        arguments += ["arguments += [tvm.runtime.tensor(p.numpy(), device) for p in params.get('main', [])]"]
    return {
        "import": importing,
        "compile": [f"target = tvm.target.Target({target!r})", *compiling],
        "load": [f"device = tvm.{device}()", "main = relax.VirtualMachine(program, device)['main']"],
        "run": [*arguments, "result = to_numpy(main(*arguments))"],
    }


def run(trial: Trial, target: str = "llvm", device: str = "cpu") -> list[Values]:
    import onnx

    model = onnx.load(str(trial.model))
    weights = {weight.name for weight in model.graph.initializer}
    inputs = [each.name for each in model.graph.input if each.name not in weights]
    names = [output.name for output in model.graph.output]
    ordered = [{name: feeds[name] for name in inputs if name in feeds} for feeds in trial.feeds]
    source = steps(trial.options, target, device)
    scope: dict[str, Any] = {"model": model}
    exec(HEAD, scope)
    for stage in ("import", "compile", "load"):
        trial.stage(stage)
        exec("\n".join(source[stage]), scope)
    trial.stage("run")
    outputs = []
    for scope["feeds"] in ordered:
        exec("\n".join(source["run"]), scope)
        outputs.append(dict(zip(names, [scope["result"]] if len(names) == 1 else scope["result"])))
    return outputs


def repro(options: Options, target: str = "llvm", device: str = "cpu") -> str:
    body = [line for lines in steps(options, target, device).values() for line in lines]
    body += ["return [result] if len(model.graph.output) == 1 else result"]
    return HEAD + "def run(model, feeds):\n" + "".join(f"    {line}\n" for line in body)


def optimizers(options: Options) -> tuple[str, ...]:
    fusing = FUSING_PASSES if options.get("pipeline") else ()
    pipeline = [f"the {options['pipeline']} pipeline"] if fusing else []
    return tuple(dict.fromkeys([*_passes(options), *fusing, *OPTIONAL_PASSES, *pipeline]))


def without(options: Options, names: list[str]) -> Options:
    pipeline = options.get("pipeline")
    return {
        **options,
        "passes": [name for name in _passes(options) if name not in names],
        "disabled": [
            *options.get("disabled", ()),
            *(n for n in names if n in FUSING_PASSES + OPTIONAL_PASSES),
        ],
        "pipeline": None if f"the {pipeline} pipeline" in names else pipeline,
    }


def unoptimized(options: Options) -> Options:
    return without(options, list(optimizers(options)))


def optimizer_file(name: str, version: str) -> str | None:
    return f"src/relax/transform/{PASS_FILES[name]}.cc" if name in PASS_FILES else None


CPU = Backend(
    name="tvm",
    title="TVM",
    family="tvm",
    pools=("cpu",),
    package="apache-tvm",
    requirements=requirements,
    run=run,
    preload=preload,
    compare_url="https://github.com/apache/tvm/compare/v{old}...v{new}",
    repro=repro,
    optimizers=optimizers,
    unoptimized=unoptimized,
    without=without,
    providers=("llvm", "c"),
    scripting=Scripting(
        modules=("tvm", "tvm_ffi"),
        packages=r"(apache-)?tvm.*|tlcpack.*|mlc-ai.*",
        watcher="runners.guest.capture.tvm_calls",
        comparers=("tvm.testing",),
        causes={
            "api": r"Undefined variable",
            "arguments": r"loc=param\[|expects \d+ arguments|Mismatched (number of arguments|type on arg)",
            "machine": r"Device API \w+ is not en",
        },
        removed={
            r"tvm\.relay\b|'relay' from 'tvm'|'tvm' has no attribute 'relay'": (
                "the script uses Relay, which TVM removed in 0.20, and no older release installs here"
            )
        },
        tries_ops_alone=True,
    ),
    grammar=GRAMMAR,
    repository=SourceRepository(
        files_at=lambda version: f"https://github.com/apache/tvm/blob/v{version}/",
        paths={
            r"(tvm/(?!3rdparty/).+\.py)": r"python/\1",
            # As its Linux and macOS wheels were built. The FFI package is built in /project too.
            r"(?:/project|.*/tvm/tvm)/((src|include/tvm)/(?!ffi/).+\.(cc|h|cu|mm))": r"\1",
        },
        frontend="python/tvm/relax/frontend/",
        optimizer_file=optimizer_file,
    ),
    mentions=Mentions(
        prose=r"tvm|relax\b|relay\b|tvmscript|from_onnx|from_exported_program|from_fx",
        code=r"import tvm|from tvm|\btvmc |apache-tvm|--target[ =](llvm|cuda|metal)|\brela[xy]\.",
        error=r"tvm[./:]|TVMError|relax\.|Error converting operator",
        form=r"(triage|tvm( version)?):",
        repository=r"tvm",
        error_line=r"Check failed|Error converting operator|LLVM ERROR",
        headings=r"triage",
        imports={
            "tvm": "import tvm",
            "relax": "from tvm import relax",
            "from_onnx": "from tvm.relax.frontend.onnx import from_onnx",
            "from_exported_program": "from tvm.relax.frontend.torch import from_exported_program",
            "I": "from tvm.script import ir as I",
            "R": "from tvm.script import relax as R",
        },
        spellings={"apache-tvm": r"(?:apache[-_ ])?tvm"},
        releases=r"0\.(\d\d(?!\d)|[6-9]\.)",
        default_provider=Mentions(prose=r"cpu|llvm", code=r"[\"']llvm"),
        other_providers={
            "Vulkan": Mentions(prose=r"vulkan", code=r"[\"']vulkan", error=r"Vulkan"),
            "OpenCL": Mentions(prose=r"opencl", code=r"[\"']opencl", error=r"OpenCL"),
            "ROCm": Mentions(prose=r"rocm", code=r"[\"']rocm", error=r"HIP failure|MIOPEN"),
        },
    ),
)
BACKENDS = (CPU,)

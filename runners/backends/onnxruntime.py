"""onnxruntime on the CPU, and what all of its providers share."""

from __future__ import annotations

import re
from typing import Any

from runners.backends import onnxruntime_mentions as mentions
from runners.backends import release
from runners.backends.onnxruntime_grammar import GRAMMAR
from runners.backends.onnxruntime_source import REPOSITORY
from runners.errors import NotRun
from runners.spec import Backend, Options, Requirements, Scripting, Trial, Values

_NO_LOCALE = "Failed to construct locale"
LEVELS = {
    "disable": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "layout": "ORT_ENABLE_LAYOUT",
    "all": "ORT_ENABLE_ALL",
}
# The attributes of SessionOptions that can change a result, and the enum of those that take one.
SESSION_ATTRIBUTES = {
    "enable_cpu_mem_arena": None,
    "enable_mem_pattern": None,
    "enable_mem_reuse": None,
    "inter_op_num_threads": None,
    "intra_op_num_threads": None,
    "use_deterministic_compute": None,
    "execution_mode": "ExecutionMode",
    "execution_order": "ExecutionOrder",
}
# Names for `disabled_optimizers`, which ignores those that a release lacks. Rewrite rules come first,
# then transformers from the last to run to the first: an earlier one often only prepares for a later one.
OPTIMIZERS = """
EliminateIdentity EliminateSlice EliminateDropout UnsqueezeElimination ExpandElimination CastElimination
CastChainElimination NoopElimination PreShapeNodeElimination DivMulFusion FuseReluClip GemmSumFusion
GemmTransposeFusion NotWhereFusion ConvAddFusion ConvMulFusion ConvBNFusion Pad_Fusion
MatMul_BatchNormalization_Fusion LabelEncoderFusion ClipQuantRewrite ReluQuantRewrite
FuseFp16InitializerToFp32NodeTransformer ConvAddActivationFusion NhwcTransformer NchwcTransformer
QDQFinalCleanupTransformer MatMulNBitsMlpFusion MatMulNBitsQkvFusion
MatMulNBitsQLoRAFusion DQMatMulNBitsFusion SwiGluFusion BiasSkipLayerNormFusion
GroupQueryAttentionPreNormFusion SliceConcatToSpaceToDepthFusion MatMulNBitsFusion
MatMulActivationFusion MatMulScaleFusion GeluApproximation
SkipLayerNormFusion BiasDropoutFusion BiasSoftmaxFusion BiasGeluFusion QuickGeluFusion FastGeluFusion
MatmulTransposeFusion GroupQueryAttentionFusion GatherToSliceFusion GatherSliceToSplitFusion
EmbedLayerNormFusion AttentionFusion SimplifiedLayerNormFusion LayerNormFusionL2 LayerNormFusion
GeluFusionL2 GeluFusion ConvActivationFusion DynamicQuantizeMatMulFusion MatMulIntegerToFloatFusion
GemmActivationFusion QDQSelectorActionTransformer QDQS8ToU8Transformer Avx2WeightS8ToU8Transformer
TransposeOptimizer_CPUExecutionProvider TransposeOptimizer WhereDummyDq WeightBiasQuantization
QDQPropagationTransformer LayerNormFusionL1 GeluFusionL1 ReshapeFusion MatMulAddFusion ConstantFolding
CommonSubexpressionElimination ConstantSharing DoubleQDQPairsRemover
"""


def requirements(version: str, package: str = "onnxruntime") -> Requirements:
    # Releases through 1.18 were built against numpy 1. `onnx` is for repro.py.
    old_numpy = ("numpy<2",) if release(version) < (1, 19) else ()
    return Requirements((f"{package}=={version}", "onnx", *old_numpy))


def preload() -> None:
    import onnxruntime  # noqa: F401

    import runners.adapters.ort_values  # noqa: F401


def option_lines(options: Options) -> list[str]:
    """Source that sets the reporter's options on `options`. Trials and repro.py both run it."""
    lines = ["options = ort.SessionOptions()"]
    if options.get("level") in LEVELS:
        lines += [f"options.graph_optimization_level = ort.GraphOptimizationLevel.{LEVELS[options['level']]}"]
    for name, value in options.get("session", {}).items():
        enum = SESSION_ATTRIBUTES.get(name)
        if enum and isinstance(value, int):
            lines += [f"options.{name} = ort.{enum}({int(value)})"]
        elif enum and re.fullmatch(r"[A-Z_]+", str(value).rpartition(".")[2]):
            lines += [f"options.{name} = ort.{enum}.{str(value).rpartition('.')[2]}"]
        elif name in SESSION_ATTRIBUTES and isinstance(value, int):
            lines += [f"options.{name} = {value!r}"]
    for key, value in options.get("config", {}).items():
        lines += [f"options.add_session_config_entry({str(key)!r}, {str(value)!r})"]
    for name, size in options.get("free_dimensions", {}).items():
        lines += [f"options.add_free_dimension_override_by_name({str(name)!r}, {int(size)})"]
    return lines


def session_options(options: Options) -> Any:
    import onnxruntime

    scope = {"ort": onnxruntime}
    exec("\n".join(option_lines(options)), scope)
    return scope["options"]


def session_keywords(options: Options) -> dict[str, Any]:
    disabled = [str(name) for name in options.get("disabled_optimizers", ())]
    return {"disabled_optimizers": disabled} if disabled else {}


def run(trial: Trial) -> list[Values]:
    import onnxruntime

    from runners.adapters import ort_values

    keywords = session_keywords(trial.options)
    if release(onnxruntime.__version__) >= (1, 1):  # Before that, a session took no providers.
        keywords["providers"] = ["CPUExecutionProvider"]
    if release(onnxruntime.__version__) >= (1,):
        options = session_options(trial.options)
    else:  # Levels were numbers, if there were any.
        options, level = onnxruntime.SessionOptions(), trial.options.get("level")
        if level in LEVELS and hasattr(options, "set_graph_optimization_level"):
            options.set_graph_optimization_level(min(list(LEVELS).index(level), 2))
    trial.stage("load")
    try:
        session = onnxruntime.InferenceSession(str(trial.model), options, **keywords)
    except Exception as error:
        if _NO_LOCALE in str(error):
            raise NotRun("this machine lacks the locale that the model asks for") from error
        raise
    trial.stage("run")
    return [ort_values.run(session, feeds) for feeds in trial.feeds]


def repro(options: Options) -> str:
    keywords = "".join(f", {name}={value!r}" for name, value in session_keywords(options).items())
    body = [
        *option_lines(options),
        f"session = ort.InferenceSession(model.SerializeToString(), options, "
        f"providers=['CPUExecutionProvider']{keywords})",
        "return session.run(None, feeds)",
    ]
    return "import onnxruntime as ort\n\n\ndef run(model, feeds):\n" + "".join(f"    {x}\n" for x in body)


def optimizers(options: Options) -> tuple[str, ...]:
    return () if options.get("level") == "disable" else tuple(OPTIMIZERS.split())


def unoptimized(options: Options) -> Options:
    return {**options, "level": "disable"}


def without(options: Options, names: list[str]) -> Options:
    return {**options, "disabled_optimizers": [*options.get("disabled_optimizers", ()), *names]}


CPU = Backend(
    name="onnxruntime",
    title="onnxruntime",
    family="onnxruntime",
    pools=("cpu",),
    package="onnxruntime",
    requirements=requirements,
    run=run,
    preload=preload,
    compare_url="https://github.com/microsoft/onnxruntime/compare/v{old}...v{new}",
    repro=repro,
    optimizers=optimizers,
    unoptimized=unoptimized,
    without=without,
    scripting=Scripting(
        modules=("onnxruntime",),
        # optimum runs its models with it, and onnxscript any op that is called outside a script function.
        # skl2onnx's graphs are checked with it.
        used_by=("optimum", "onnxscript", "skl2onnx"),
        packages=r"onnxruntime(-(?!extensions).*)?|ort-nightly.*",
        watcher="runners.guest.capture.onnxruntime_calls",
        causes={"file": r"NO_SUCHFILE", "machine": _NO_LOCALE},
        only_sessions=True,
    ),
    grammar=GRAMMAR,
    mentions=mentions.CPU,
    repository=REPOSITORY,
)
BACKENDS = (CPU,)

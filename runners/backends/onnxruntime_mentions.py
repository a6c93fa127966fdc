"""How reports speak of onnxruntime, its providers and its other APIs."""

from __future__ import annotations

import re
from collections.abc import Mapping

from runners.spec import Mentions, Options

_KERNEL_ERROR = r"Non-zero status code|Could not find an implementation|ShapeInferenceError"
_NOT_TENSORS = r"(?i:zipmap|non[- ]?tensor|sequence (output|type|of)|map (output|type))"
_WEB_PROVIDER = r"webgpu|wasm|webgl|webnn"
# The first transformers.js release to depend on each onnxruntime-web, from their published manifests.
_BUNDLED = (
    ("2.0.0", "1.14.0"),
    ("3.0.0a0", "1.20.0-dev.20241016-2b8fc5529b"),
    ("3.0.1", "1.21.0-dev.20241024-d9ca84ef96"),
    ("3.1.0", "1.20.1"),
    ("3.1.2", "1.21.0-dev.20241205-d27fecd3d3"),
    ("3.3.0", "1.21.0-dev.20250111-73f5b0c597"),
    ("3.3.1", "1.21.0-dev.20250114-228dd16893"),
    ("3.3.3", "1.21.0-dev.20250206-d981b153d3"),
    ("3.4.0", "1.22.0-dev.20250306-ccf8fdd9ea"),
    ("3.5.0", "1.22.0-dev.20250409-89f8206ba4"),
    ("4.0.0", "1.25.0-dev.20260327-722743c0e2"),
    ("4.1.0", "1.26.0-dev.20260410-5e55544225"),
    ("4.2.0", "1.26.0-dev.20260416-b7804b056c"),
    ("4.3.0", "1.31.0-dev.20260914-8d85527a0"),
)


def _coreml_options(text: str, failing: str, working: str) -> Options:
    names = "ModelFormat|MLComputeUnits|RequireStaticInputShapes|EnableOnSubgraphs"
    given = re.findall(rf"\b({names})\W{{1,8}}(MLProgram|NeuralNetwork|CPUOnly|CPUAnd\w+|ALL|[01])\b", text)
    chosen = dict(reversed(given))
    flags = sorted(set(re.findall(r"\bCOREML_FLAG_(?!USE_NONE)\w+", text)))
    if flags:
        chosen["flags"] = "|".join(flags)
    return {"provider_options": {"CoreMLExecutionProvider": chosen}} if chosen else {}


def _web_options(text: str, failing: str, working: str) -> Options:
    in_code = re.findall(
        rf"(?:executionProviders|device)[\"']? *: *\[? *(?:\{{ *name *: *)?[\"']({_WEB_PROVIDER})", text
    )
    good = re.findall(_WEB_PROVIDER, working.lower())
    said = re.findall(_WEB_PROVIDER, failing.lower())
    # WebAssembly is what the others are compared with, so it is the failing one only when it is alone.
    ranked = sorted([*said, *in_code], key=lambda name: (name in good and name not in said, name == "wasm"))
    file = re.search(r"\bort(\.(?:all|webgpu|wasm|webgl|jspi))?(?:\.bundle)?(?:\.min)?\.m?js\b", text)
    module = re.search(r"[\"']onnxruntime-web(?:/(all|webgpu|wasm|webgl|jspi))?[\"'][;)\n]", text + "\n")
    flavour = (file[1] or "") if file else (f".{module[1]}" if module[1] else "") if module else None
    options = {"provider": ranked[0]} if ranked else {}
    return options if flavour is None else options | {"entry": f"ort{flavour}.min.js"}


def _bundled_version(versions: Mapping[str, str]) -> str | None:
    from packaging.version import InvalidVersion, Version

    try:
        version = Version(versions.get("transformers.js", ""))
    except InvalidVersion:
        return None
    return next((runtime for first, runtime in reversed(_BUNDLED) if version >= Version(first)), None)


CPU = Mentions(
    prose=r"onnx[ _-]?runtime|onnxrt|ort\b|\w{0,12} ?execution ?provider|EP\b|InferenceSession",
    code=r"onnxruntime|OnnxRuntime|InferenceSession|Ort::|ORTSession|OrtSession",
    error=r"ONNXRuntimeError|onnxruntime|OnnxRuntime|OrtException|Non-zero status code|ExecutionProvider",
    form=r"onnx runtime (installation|api|installed from|version or commit id):",
    repository=r"onnxruntime",
    error_line=r"\[ONNXRuntimeError\]|\[ErrorCode:|Non-zero status code|\[E:onnxruntime"
    r"|\[\w{1,20}InferenceError\]"
    r"|Could not find an implementation for|Got invalid dimensions for|Invalid rank for input"
    r"|This is an invalid model| was false\. ",
    headings=r"onnx runtime (?:installation|version or commit id|api)"
    r"|execution provider(?: library version)?",
    imports={
        "onnxruntime": "import onnxruntime",
        "ort": "import onnxruntime as ort",
        "rt": "import onnxruntime as rt",
        "InferenceSession": "from onnxruntime import InferenceSession",
    },
    spellings={
        "onnxruntime-node": r"onnxruntime-node",
        # Rust's `ort` crate has versions of its own.
        "onnxruntime": r"(?:microsoft\.ml\.)?(?:onnx[ _-]?runtime|onnxrt|ort(?!\W{1,5}2\.0\.0-))"
        r"(?:[-_. ](?:gpu|cpu|directml|openvino|qnn|rocm|silicon|webgpu|objc|c|android|mobile|react-native"
        r"|nightly|managed|(?:linux|win|osx)-\w{3,10}(?:-gpu)?))?",
    },
    releases=r"1\.\d",
    implied_version=lambda versions: versions.get("onnxruntime-node"),
    default_provider=Mentions(prose=r"cpu|mlas", code=r"CPUExecution", error=r"providers/cpu/"),
    other_providers={
        "DirectML": Mentions(prose=r"directml|dml", code=r"DmlExecution|_DML", error=r"Dml[A-Z]|DML"),
        "OpenVINO": Mentions(prose=r"openvino", code=r"OpenVINO", error=r"OpenVINO"),
        "QNN": Mentions(prose=r"qnn", code=r"QNNExecution", error=r"QNN|qnn_"),
        "ROCm": Mentions(prose=r"rocm|migraphx", code=r"ROCMExecution|MIGraphX", error=r"HIP failure|MIOPEN"),
        "NNAPI": Mentions(prose=r"nnapi", code=r"Nnapi|NNAPI", error=r"NNAPI|ANEURALNETWORKS"),
        "XNNPACK": Mentions(prose=r"xnnpack", code=r"Xnnpack", error=r"xnn_"),
        "oneDNN": Mentions(prose=r"onednn|dnnl", code=r"DnnlExecution", error=r"Dnnl[A-Z]"),
    },
    fallback=True,
)
CUDA = Mentions(
    provider_of="onnxruntime",
    prose=r"cuda",
    code=r"CUDAExecution|_CUDA|CudaProvider|addCUDA|[\"']cuda[\"']\]",
    error=r"CUDA (failure|error)|CUBLAS|CUDNN|cudaError|cuda_call|CUDA_ERROR",
    fallback=True,
)
TENSORRT = Mentions(
    provider_of="onnxruntime",
    prose=r"tensor ?rt|trt",
    code=r"Tensor[rR][tT]",
    error=r"TensorRT|tensorrt_exec",
)
COREML = Mentions(
    provider_of="onnxruntime",
    prose=r"core ?ml",
    code=r"CoreML",
    error=r"Core ?ML|MLModel|coreml|neural network model",
    options=_coreml_options,
)
WEBGPU = Mentions(
    provider_of="onnxruntime", prose=r"webgpu", code=r"WebGpuExecution|[\"']webgpu", error=r"WebGPU|webgpu"
)
WEB = Mentions(
    wraps="onnxruntime",
    prose=r"(onnx ?runtime|ort)[- ]web|transformers\.js|\[web\]|in (the |a )?browser",
    code=r"onnxruntime-web|@(huggingface|xenova)/transformers|\bort(\.\w+){0,3}\.m?js|ort\.env\.wasm"
    r"|[\"'](webgpu|wasm|webgl|webnn)[\"']",
    error=r"\[WebGPU\]|ERROR_CODE: \d|ort-wasm|\bort(\.\w+){0,3}\.m?js|Can't create a session",
    form=rf"environment/platform:|transformers\.js version:|execution provider:.*'({_WEB_PROVIDER})'",
    repository=r"transformers\.js",
    # The native WebGPU provider's bugs are filed on the web form too, since only that one offers WebGPU.
    unless=r"onnx runtime api: (?!JavaScript)\w|onnxruntime-(node|react-native)[\"']"
    r"|environment/platform:(?!.*(web-app|extension)).*Server-side|[\"']WebGpuExecutionProvider[\"']",
    error_line=r"ERROR_CODE|\[WebGPU\] Kernel",
    spellings={
        "onnxruntime-web": r"(?:onnx[ -]?runtime|ort)[-_ ]web",
        "transformers.js": r"@(?:huggingface|xenova)/transformers|transformers\.js",
    },
    releases=r"1\.\d",
    implied_version=_bundled_version,
    options=_web_options,
)


def _api(name: str, only_if: str = "") -> Mentions:
    """An API is at fault, and not the CPU's kernels, when it cannot pass a model's values."""
    return Mentions(
        wraps="onnxruntime",
        prose=name,
        code=name,
        form=f".* api: ({name})",
        only_if=only_if,
        unless=_KERNEL_ERROR,
    )


APIS = {
    "objc": _api(r"Objective-C|onnxruntime[-_]objc|(?-i:\bORT(Session|Env|Value)\b)"),
    "node": _api(r"onnxruntime-node|node\.js", only_if=_NOT_TENSORS),
    "react-native": _api(r"react[- ]native", only_if=_NOT_TENSORS),
}

"""onnxruntime on accelerators. Each provider is a row of data, and all take one path.

Only WebGPU has been run, on a software adapter. The others were checked against 1.21.0 (`session_state.cc`,
`cuda_call.cc`, `setup.py`, the Python binding, the CUDA and TensorRT option tables) and against the Python of
1.32.0. The CUDA requirements resolve, but have never been installed.
"""

from __future__ import annotations

import dataclasses
import functools
import os
import re
from typing import Any, Callable

from runners import devices
from runners.backends import coreml_options, release
from runners.backends import onnxruntime as cpu
from runners.backends import onnxruntime_mentions as mentions
from runners.devices import apple, nvidia, vulkan
from runners.errors import NotRun, UnknownRelease
from runners.spec import Backend, Options, Requirements, Trial, Values

# Options that hold the reporter's paths, pointers or device numbers, or need their bound buffers: a
# captured graph replays on the first run's memory, so it would give stale values for other feeds.
LOCAL = re.compile(
    r"(?i)device_?id|compute_stream|gpu_external|_cache|_path|dump|webgpu(Instance|Device)|ProcTable"
    r"|calibration_table|bytestream|decryption|cuda_graph|GraphCapture"
)
# What a provider raises when the host lacks its libraries.
UNINSTALLED = re.compile(r"Failed to load library|Please install TensorRT|wasn't able to be loaded")
WEBGPU_PLUGIN = "onnxruntime-ep-webgpu==0.4.0"
GPU_DEFAULT = "1.32.0"


@dataclasses.dataclass(frozen=True)
class Provider:
    name: str
    title: str
    # Source that sets `providers`, or adds them to `options`. Trials and repro.py both run it.
    lines: Callable[[Options], list[str]]
    device: Callable[[], str | None] = lambda: os.environ.get(devices.NAME)
    compiles: bool = False  # it fuses nodes into partitions


def _given(options: Options, name: str) -> dict[str, str]:
    given = options.get("provider_options", {}).get(name, {})
    return {str(key): str(value) for key, value in given.items() if not LOCAL.search(str(key))}


def _listed(*names: str) -> Callable[[Options], list[str]]:
    return lambda options: [f"providers = {[(name, _given(options, name)) for name in names]!r}"]


def _coreml_lines(options: Options) -> list[str]:
    choices = coreml_options.named(options)
    if not choices:
        return [f"providers = [{coreml_options.PROVIDER!r}]"]
    return [
        f"named = tuple(map(int, ort.__version__.split('.')[:2])) >= {coreml_options.NAMED_SINCE}",
        f"choices = {choices!r} if named else {coreml_options.flagged(choices)!r}",
        f"providers = [({coreml_options.PROVIDER!r}, choices)]",
    ]


def _webgpu_lines(options: Options) -> list[str]:
    return [
        "import onnxruntime_ep_webgpu as webgpu",
        "ort.register_execution_provider_library('webgpu', webgpu.get_library_path())",
        "found = [device for device in ort.get_ep_devices() if device.ep_name == webgpu.get_ep_name()]",
        f"options.add_provider_for_devices(found[:1], {_given(options, WEBGPU.name)!r})",
        "providers = None",
    ]


COREML = Provider(coreml_options.PROVIDER, "Core ML", _coreml_lines, compiles=True)
CUDA = Provider("CUDAExecutionProvider", "CUDA", _listed("CUDAExecutionProvider"))
TENSORRT = Provider(
    "TensorrtExecutionProvider", "TensorRT", _listed("TensorrtExecutionProvider", CUDA.name), compiles=True
)
WEBGPU = Provider("WebGpuExecutionProvider", "WebGPU", _webgpu_lines, vulkan.device_name)


def _check_coreml_options(trial: Trial, installed: tuple[int, ...]) -> None:
    choices = coreml_options.named(trial.options)
    if not choices or installed >= coreml_options.NAMED_SINCE:
        return
    lost = coreml_options.beyond_flags(choices, installed)
    if lost:
        raise NotRun(f"this release's Python API has no way to set {lost[0]}")
    trial.tell(notes=["This release ignores Core ML options given by name, so they were passed as flags."])


def _session(provider: Provider, trial: Trial) -> Any:
    import onnxruntime

    from runners.adapters import placement

    if provider is COREML:
        _check_coreml_options(trial, release(onnxruntime.__version__))
    options = cpu.session_options(trial.options)
    scope = {"ort": onnxruntime, "options": options}
    exec("\n".join(provider.lines(trial.options)), scope)
    if scope["providers"] and provider.name not in onnxruntime.get_available_providers():
        raise NotRun(f"this build of onnxruntime has no {provider.title} provider")
    keywords = {"providers": scope["providers"], **cpu.session_keywords(trial.options)}
    create = functools.partial(placement.strict_session(), str(trial.model), options, **keywords)
    recorded = hasattr(onnxruntime.InferenceSession, "get_provider_graph_assignment_info")
    trial.stage("load")
    try:
        session, placed = placement.placed(options, create, recorded)
    except Exception as error:
        if UNINSTALLED.search(str(error)):
            raise NotRun(f"the {provider.title} provider did not start: {error}") from error
        raise
    if provider.name not in session.get_providers():
        raise NotRun(f"the {provider.title} provider did not start: {' '.join(placed.complaints)[:400]}")
    taken = placed.nodes.get(provider.name, 0)
    if not taken:
        raise NotRun(f"{provider.title} took none of the nodes")
    count = placed.partitions[provider.name]
    parts = f", in {count} partition{'' if count == 1 else 's'}" if provider.compiles else ""
    note = f"{provider.title} ran {taken} of {sum(placed.nodes.values())} nodes{parts}."
    trial.tell(on_cpu=placed.on_cpu, notes=[note])
    return session


def run(provider: Provider, trial: Trial) -> list[Values]:
    from runners.adapters import ort_values

    trial.tell(device=provider.device())
    with devices.faults():
        session = _session(provider, trial)
        trial.stage("run")
        return [ort_values.run(session, feeds) for feeds in trial.feeds]


def repro(provider: Provider, options: Options) -> str:
    keywords = "".join(f", {name}={value!r}" for name, value in cpu.session_keywords(options).items())
    body = [
        *cpu.option_lines(options),
        *provider.lines(options),
        f"session = ort.InferenceSession(model.SerializeToString(), options, providers{keywords})",
        f"assert {provider.name!r} in session.get_providers(), 'it fell back to another provider'",
        "session.disable_fallback()",
        "return session.run(None, feeds)",
    ]
    if provider in (CUDA, TENSORRT):
        body.insert(0, "getattr(ort, 'preload_dlls', str)()")
    return "import onnxruntime as ort\n\n\ndef run(model, feeds):\n" + "".join(f"    {x}\n" for x in body)


def cuda_requirements(version: str) -> Requirements:
    """With the CUDA and cuDNN that the release on PyPI was built for."""
    parts = ("cuda-runtime", "cuda-nvrtc", "cublas", "cufft", "curand")
    if release(version) < (1, 21):
        cuda, cudnn = (11, 8) if release(version) < (1, 19) else (12, 9)
        libraries = (*(f"nvidia-{part}-cu{cuda}" for part in parts), f"nvidia-cudnn-cu{cuda}=={cudnn}.*")
    elif release(version) == (1, 27):  # Its `cuda` extra names packages that were never published.
        libraries = ("cuda-toolkit[cudart,nvrtc,cublas,cufft,curand]==13.*", "nvidia-cudnn-cu13==9.*")
    else:
        return cpu.requirements(version, "onnxruntime-gpu[cuda,cudnn]")
    return Requirements(cpu.requirements(version, "onnxruntime-gpu").packages + libraries)


def webgpu_requirements(version: str) -> Requirements:
    if release(version, 3) < (1, 24, 4):
        raise UnknownRelease(f"the WebGPU plug-in needs onnxruntime 1.24.4 or later, not {version}")
    return Requirements((*cpu.requirements(version).packages, WEBGPU_PLUGIN))


def _coreml_alternatives(options: Options) -> dict[str, Options]:
    choices = coreml_options.named(options)
    other = "NeuralNetwork" if choices.get("ModelFormat") == "MLProgram" else "MLProgram"
    alternatives = {f"ModelFormat {other}": coreml_options.changed(options, ModelFormat=other)}
    if choices.get("MLComputeUnits") != "CPUOnly":
        alternatives["MLComputeUnits CPUOnly"] = coreml_options.changed(options, MLComputeUnits="CPUOnly")
    return alternatives


def _backend(provider: Provider, **fields: Any) -> Backend:
    shared = {
        "name": f"onnxruntime-{provider.title.replace(' ', '').lower()}",
        "title": f"onnxruntime {provider.title}",
        "pools": ("linux-gpu",),
        "run": functools.partial(run, provider),
        "repro": functools.partial(repro, provider),
        "coarse_float32": True,
        "providers": (provider.name,),
    }
    return dataclasses.replace(cpu.CPU, **{**shared, **fields})


ON_NVIDIA = {
    "package": "onnxruntime-gpu",
    "default_version": GPU_DEFAULT,
    "requirements": cuda_requirements,
}
BACKENDS = (
    _backend(
        COREML,
        mentions=mentions.COREML,
        pools=("cpu", "macos-arm"),
        access=apple.access,
        alternatives=_coreml_alternatives,
        static=True,
    ),
    _backend(CUDA, mentions=mentions.CUDA, access=nvidia.access, **ON_NVIDIA),
    _backend(TENSORRT, mentions=mentions.TENSORRT, access=nvidia.access_with_tensorrt, **ON_NVIDIA),
    _backend(
        WEBGPU,
        mentions=mentions.WEBGPU,
        requirements=webgpu_requirements,
        access=lambda: vulkan.access(lavapipe=False),
        coarse_float32=False,
        repository=None,  # The plug-in is built from another commit than the release.
    ),
)

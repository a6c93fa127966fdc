"""Choose a script's environment from its imports, `pip install` lines and stated versions."""

from __future__ import annotations

import fnmatch
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from runners.backends import BASELINE, scripted
from runners.environments.uv import find_links, run_uv
from runners.errors import NotInstallable
from runners.host import Host
from runners.settings import local_settings
from runners.spec import Requirements
from workers.contracts.deviation import Deviation
from workers.scripts.recipe import Recipe

_Default = TypeVar("_Default")

# Only these are installed for an import alone. Any other name may be the reporter's own module, and
# a package of that name would be a stranger's.
_SAME_NAME = """
    accelerate catboost datasets diffusers einops flax gymnasium h5py huggingface_hub hypothesis imageio jax
    joblib keras kornia librosa lightgbm matplotlib ml_dtypes monai networkx numba numpy onnx
    onnx_graphsurgeon onnx_ir onnxconverter_common onnxmltools onnxoptimizer onnxruntime_extensions
    onnxscript onnxsim onnxslim packaging pandas peft psutil pydantic pytest requests rich safetensors scipy
    sentence_transformers sentencepiece six skl2onnx soundfile sympy tabulate tensorflow tf2onnx tflite timm
    tokenizers torch torchaudio torchvision tqdm transformers typing_extensions ultralytics xgboost
"""
_PACKAGES = {name: name for name in _SAME_NAME.split()} | {
    "PIL": "pillow",
    "cv2": "opencv-python-headless",
    "optimum": "optimum-onnx",
    "pkg_resources": "setuptools",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
_NEED_COMPANIONS = frozenset(("timm", "ultralytics"))
# What libraries use without depending on it, by a pattern for the imports and the source.
_IMPLIED = (
    (
        r"\b(onnxruntime|onnx_coreml)\b|frontend\.onnx|from_onnx|\.onnx\b.*export|onnx\.export|torch\.onnx",
        ("onnx",),
    ),
    (r"\bonnxruntime\.(quantization|transformers|tools)", ("sympy",)),
    (r"\btvm\.(\w+\.)?testing", ("pytest", "scipy")),
    (
        r"frontend\.torch|\btransformers\b(?!\.float16)|\b(diffusers|optimum|sentence_transformers|peft|kornia|monai)\b",
        ("torch",),
    ),
    (rf"\b({'|'.join(sorted(_NEED_COMPANIONS))})\b", ("torch", "torchvision")),
)
# Never installed for a script: GPU libraries, interactive tools, and backends, whose releases we choose.
_USELESS = (
    r"nvidia-.*|tensorrt.*|cuda-.*|cupy.*|triton|tensorflow-gpu|pip|uv|jupyter.*|notebook|ipykernel|netron"
)
_NEVER = re.compile("|".join([_USELESS, *(one.scripting.packages or one.package for one in scripted())]))
# An onnxruntime release, and the first onnx whose default IR version and opset it cannot load.
_TOO_NEW_ONNX = {
    "1.32": "1.24", "1.25": "1.22", "1.24": "1.21", "1.23": "1.19", "1.21": "1.18", "1.18": "1.17",
    "1.17": "1.16", "1.15": "1.15", "1.14": "1.14", "1.12": "1.13", "1.11": "1.12",
    "1.9": "1.11", "1.8": "1.10", "1.6": "1.9", "1.3": "1.8", "1.0": "1.7", "0.4": "1.6", "0": "1.5",
}  # fmt: skip
# The complaint is then that very mismatch, which an older onnx would hide.
_ABOUT_FORMAT = re.compile(r"IR version|file format version|official released onnx opset", re.I)
_ONNX_1_13 = Version("1.13")
_TORCH = ("torch", "torchvision", "torchaudio")
# From here on, `torch.onnx.export` uses the exporter that needs onnxscript.
NEW_EXPORTER, _NEW_EXPORTER_DAY = Version("2.9"), "2025-10-15"
# A torch release, and the opset that `torch.onnx.export` writes from there on unless it is told another.
_DEFAULT_OPSET = {"2.8": 18, "2.1": 17, "1.13": 14, "1.12": 13, "0": 9}
# The first onnxruntime that loads IR version 10, the oldest that today's exporter and onnxscript write.
_LOADS_NEW_EXPORTS = Version("1.18")
# An older onnxruntime release, the default opset of a torch of its time, and the newest IR version it loads.
_LOADED_OPSET = {"1.13": 17, "1.12": 14, "0": 9}
# An older onnxruntime release, and the opset that `make_model` of the onnx of its time wrote.
_MADE_OPSET = {
    "1.17": 20, "1.15": 19, "1.14": 18, "1.12": 17, "1.11": 16, "1.9": 15, "1.8": 14, "1.6": 13, "1.3": 12,
    "1.0": 11, "0.4": 10, "0": 9,
}  # fmt: skip
_LOADED_IR = {"1.15": 9, "1.9": 8, "1.3": 7, "0": 6}


class NeedsCuda(NotInstallable):
    """The environment is too large for a job on the CPU."""


@dataclass(frozen=True)
class Choice:
    requirements: Requirements
    deviations: tuple[Deviation, ...] = ()
    refused: str | None = None  # why it must not be installed


def release(text: str | None) -> Version | None:
    """The public release in a stated version such as `2.9.1+cu128`."""
    try:
        return Version(Version(text or "").base_version)
    except InvalidVersion:
        return None


def allowed(package: str) -> bool:
    patterns = local_settings().script_packages
    return any(fnmatch.fnmatch(canonicalize_name(package), re.sub(r"[_.]", "-", p)) for p in patterns)


def package_for(module: str) -> str | None:
    return _PACKAGES.get(module)


def export_defaults(recipe: Recipe) -> dict[str, object]:
    """The arguments that make today's `torch.onnx.export` behave as the reporter's did.

    Where no torch is stated, an old onnxruntime or the report's day dates the script.
    """
    torch = release(recipe.versions.get("torch"))
    if torch and torch < NEW_EXPORTER:
        return {"dynamo": False, "opset_version": _since(_DEFAULT_OPSET, torch)}
    if not torch and (runtime := _old_runtime(recipe)):
        return {"dynamo": False, "opset_version": _since(_LOADED_OPSET, runtime)}
    return {"dynamo": False} if not torch and recipe.date and recipe.date < _NEW_EXPORTER_DAY else {}


def may_export_with(recipe: Recipe, dynamo: bool) -> bool:
    """Today's exporter was not the default of an older torch, and an old runtime cannot load its models."""
    return not dynamo or "opset_version" not in export_defaults(recipe)


def stated_releases(recipe: Recipe) -> dict[str, Version]:
    """Of the packages that the script uses."""
    stated: Mapping[str, str] = {canonicalize_name(name): text for name, text in recipe.versions.items()}
    used = _names(recipe, stated) | {one.package for one in scripted()}
    return {name: version for name in sorted(used) if (version := release(stated.get(name)))}


def newest_ir(recipe: Recipe) -> int | None:
    """The IR version for a script's models, where today's libraries write one that is too new."""
    runtime = _old_runtime(recipe)
    # A version that the script sets, or that came with an attached model, is the reporter's own.
    theirs = "ir_version" in recipe.source or recipe.files or recipe.hub_models
    return _since(_LOADED_IR, runtime) if runtime and not theirs else None


def model_defaults(recipe: Recipe) -> dict[str, int] | None:
    """For `make_model`, where the script's other libraries rule out an onnx as old as its onnxruntime."""
    runtime = _old_runtime(recipe)
    return {"opset": _since(_MADE_OPSET, runtime), "ir": _since(_LOADED_IR, runtime)} if runtime else None


def needs_an_old_converter(recipe: Recipe) -> bool:
    """Today's converters do not work with the onnx whose models an old onnxruntime loads.

    An old torch would bring CUDA, and an old TensorFlow needs packages that have no wheels.
    """
    converts = recipe.modules & {"skl2onnx", "onnxmltools", "onnxconverter_common"}
    return bool(converts and _old_runtime(recipe) and not recipe.modules & {"torch", "tensorflow", "keras"})


def _runtime(recipe: Recipe) -> Version | None:
    """The oldest onnxruntime that the report's models are for, whether or not the script imports it."""
    stated = (release(recipe.versions.get(name)) for name in ("onnxruntime", "onnxruntime-web"))
    return min(filter(None, stated), default=None)


def _old_runtime(recipe: Recipe) -> Version | None:
    """The stated onnxruntime, if it cannot load what today's libraries write and that is not the bug."""
    runtime = _runtime(recipe)
    old = runtime and runtime < _LOADS_NEW_EXPORTS and not _ABOUT_FORMAT.search(recipe.error or "")
    return runtime if old else None


def _since(table: Mapping[str, _Default], version: Version) -> _Default:
    return next(value for since, value in table.items() if version >= Version(since))


def without_library_versions(recipe: Recipe) -> Recipe:
    """The backends' own versions stay, since they tell which of their old names the script uses."""
    versions = {name: text for name, text in recipe.versions.items() if name not in _PACKAGES.values()}
    return replace(recipe, versions=versions)


def torch_alone(host: Host) -> Requirements:
    return Requirements((_configured(host, "torch") or "torch", "numpy"))


def choices(
    recipe: Recipe, backends: Sequence[Requirements], onnxruntime: str, host: Host
) -> Iterator[Choice]:
    """Environments to try, from the reporter's own to whatever installs."""
    base = tuple(dict.fromkeys(package for one in backends for package in one.packages))
    preferred = tuple(bound for one in backends for bound in one.preferred if recipe.own_pins)
    oldest = tuple(name for one in backends for name in one.oldest)
    python = next((one.python for one in backends if one.python), None)
    stated: Mapping[str, str] = {canonicalize_name(name): text for name, text in recipe.versions.items()}
    names = _names(recipe, stated)
    if lacking := _lacking_companions(host, names):
        yield Choice(Requirements(tuple(lacking)), refused=_needs_cuda(lacking[0]))
        if recipe.modules & _NEED_COMPANIONS:
            return
        names -= set(lacking)  # Many a script imports one for its pictures, and makes its model without it.
    # People install all three by habit, and one that is not configured would bring CUDA.
    listed = {
        name: text for name, text in _listed(recipe.packages).items() if name in names or name not in _TORCH
    }
    versions = {name: version for name in names if (version := release(stated.get(name)))}
    pins = {name: f"{name}=={version}" for name, version in versions.items()}
    loose = {}
    by_default = (
        re.search(r"make_(model|node)|skl2onnx|onnxmltools", recipe.source)
        and "ir_version" not in recipe.source
    )
    if by_default and not python and not _ABOUT_FORMAT.search(recipe.error or ""):
        oldest_runtime = min(filter(None, (Version(onnxruntime), _runtime(recipe))))
        loose["onnx"] = f"onnx<{_since(_TOO_NEW_ONNX, oldest_runtime)}"
    if "pkg_resources" in recipe.imports or recipe.before:  # Every environment used to have it.
        loose["setuptools"] = "setuptools<81"  # later ones are without it

    # A listed package may depend on torch, and must then get the configured build too.
    configured = _configured(host, "torch") if "torch" in names or listed else None
    only_build = configured if not local_settings().cuda_torch else None
    held_to_cpu = (only_build,) if only_build and "torch" not in names else ()
    torch = _torch(host, names) if "torch" in names and not python else {}
    ours = release(torch.get("torch", "").partition("==")[2])
    theirs = versions.get("torch")
    # The configured build is a tenth of the download. It will do within a major release, and across
    # them for an export, since the old exporter is still there.
    calls_export = bool(re.search(r"onnx\.export|dynamo_export", recipe.source))
    exports = calls_export and not recipe.before
    near = torch if ours and (theirs is None or theirs.major == ours.major or exports) else {}
    near = {} if recipe.exact_torch and theirs != ours else near
    exports_for_ort = exports and all(_name(one.packages[0]) == BASELINE for one in backends)
    asks_for_dynamo = re.search(r"dynamo(_export| ?= ?True)", recipe.source)
    if calls_export and not python and (theirs is None or theirs >= NEW_EXPORTER or asks_for_dynamo):
        names.add("onnxscript")
    if calls_export and not backends:  # to compare the graph with the module
        names.add("onnxruntime")

    def choice(wanted: Mapping[str, str], python: str | None) -> Choice:
        # Every backend brings numpy. Leaving it out lets a plain script share the backend's environment.
        held = {_name(package) for package in base} | ({"numpy"} if base else set())
        plain = {name: name for name in names if name not in held}
        extras = sorted(text for name, text in {**plain, **wanted}.items() if allowed(name))
        notes = [
            f"The script ran with {_spelled(wanted.get(name), name)}, not {name} {version}."
            for name, version in versions.items()
            if release(wanted.get(name, "").partition("==")[2]) != version and pins[name] not in base
        ]
        held_back = [bound for bound in preferred if _name(bound) not in wanted]
        notes += [f"The script ran with `{bound}`, which whichop asks for." for bound in held_back]
        packages = tuple(dict.fromkeys((*base, *extras)))
        bounds = (*preferred, *held_to_cpu, *_for_old_onnx(wanted.get("onnx", "onnx")))
        requirements = Requirements(packages, python, before=recipe.before, preferred=bounds, oldest=oldest)
        needed = wanted.get("torch", "torch for another Python").replace("==", " ")
        from_index = only_build and "torch" in names and wanted.get("torch") != only_build
        refused = _needs_cuda(needed) if from_index else None
        return Choice(requirements, tuple(Deviation("packages", note) for note in notes), refused)

    exact = {**loose, **listed, **pins, **near}
    essential: dict[str, str] = {name: pins[name] for name in ("torch", "onnx") if name in pins}
    if recipe.exact_torch:
        yield choice({**loose, "torch": pins["torch"], **near}, python)
        return
    yield from dict.fromkeys(
        [
            choice(exact, python),
            choice(exact, python or "3.7"),
            choice({**loose, **essential, **near}, python),
            choice({**loose, **torch}, python),
            choice(torch, python),
            # An old backend may have no wheel for the configured build's Python. An export can do without it.
            *([choice({**loose, **essential}, python)] if near and theirs and not exports_for_ort else []),
        ]
    )


def _for_old_onnx(requirement: str) -> tuple[str, ...]:
    """Before 1.13, onnx admits releases of protobuf and numpy that it cannot be imported with."""
    limits = [one for one in Requirement(requirement).specifier if one.operator in ("<", "<=", "==")]
    old = any(
        not one.contains("1.13.0") and (release(one.version) or _ONNX_1_13) <= _ONNX_1_13 for one in limits
    )
    return ("numpy<1.24", "protobuf<3.21") if old else ()


def _spelled(requirement: str | None, name: str) -> str:
    version = release((requirement or "").partition("==")[2])
    return f"{name} {version}" if version else f"another release of {name}"


def _name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def _names(recipe: Recipe, stated: Mapping[str, str]) -> set[str]:
    text = "\n".join(
        (
            *recipe.imports,
            *re.findall(r"[\w.]*(?:onnx\.(?:dynamo_)?export|from_onnx|tvm\.testing)", recipe.source),
        )
    )
    names = {_PACKAGES[module] for module in recipe.modules if module in _PACKAGES}
    names |= {module for module in recipe.modules if canonicalize_name(module) in stated}
    names |= {name for pattern, implied in _IMPLIED if re.search(pattern, text) for name in implied}
    names |= {"numpy", "pytest"} if any(step.tests for step in recipe.steps) else {"numpy"}
    return {name for name in map(canonicalize_name, names) if allowed(name) and not _NEVER.fullmatch(name)}


def _listed(packages: Sequence[str]) -> dict[str, str]:
    """The requirements of `pip install` lines that name a package on the index."""
    listed = {}
    for text in packages:
        try:
            one = Requirement(text)
        except InvalidRequirement:
            continue
        name = re.sub(r"^opencv-python$", r"\g<0>-headless", canonicalize_name(one.name))
        if not one.url and not _NEVER.fullmatch(name):
            listed[name] = f"{name}{one.specifier}"
    return listed


def _needs_cuda(package: str) -> str:
    return (
        f"the script needs {package}, which would bring gigabytes of CUDA libraries that this "
        "machine's operator has not allowed"
    )


def _lacking_companions(host: Host, names: set[str]) -> list[str]:
    """Those that must match the configured torch's build, and are not configured beside it."""
    wanted = [name for name in _TORCH[1:] if name in names]
    if not wanted or local_settings().cuda_torch or not _configured(host, "torch"):
        return []
    return [name for name in wanted if not _configured(host, name)]


def _torch(host: Host, names: set[str]) -> dict[str, str]:
    """Pins for the configured builds, unless a companion that must match torch's build is not among them."""
    pins = {name: _configured(host, name) for name in _TORCH if name in names}
    return {name: pin for name, pin in pins.items() if pin} if all(pins.values()) else {}


def _configured(host: Host, package: str) -> str | None:
    """The pin for the newest release of a package that pip's find-links offers."""
    links = [word for link in find_links() for word in ("--find-links", link)]
    if not links:
        return None
    words = ["--no-index", "--no-deps", "--no-header", "--no-annotate", "--only-binary", ":all:"]
    done = run_uv(
        host, "pip", "compile", "--quiet", "--python", sys.executable, *words, *links, "-", text=package
    )
    return done.stdout.strip() if done.returncode == 0 else None

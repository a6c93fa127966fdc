"""The packages that a script needs, by its imports, `pip install` lines and stated versions."""

from __future__ import annotations

import fnmatch
import re
import sys
from collections.abc import Mapping, Sequence

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from runners.backends import scripted
from runners.environments.uv import find_links, run_uv
from runners.host import Host
from runners.settings import local_settings
from runners.spec import Requirements
from workers.scripts.recipe import Recipe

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
NEED_COMPANIONS = frozenset(("timm", "ultralytics"))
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
    (rf"\b({'|'.join(sorted(NEED_COMPANIONS))})\b", ("torch", "torchvision")),
)
# Never installed for a script: GPU libraries, interactive tools, and backends, whose releases we choose.
_USELESS = (
    r"nvidia-.*|tensorrt.*|cuda-.*|cupy.*|triton|tensorflow-gpu|pip|uv|jupyter.*|notebook|ipykernel|netron"
)
_NEVER = re.compile("|".join([_USELESS, *(one.scripting.packages or one.package for one in scripted())]))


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


def stated_releases(recipe: Recipe) -> dict[str, Version]:
    """Of the packages that the script uses."""
    stated: Mapping[str, str] = {canonicalize_name(name): text for name, text in recipe.versions.items()}
    used = needed(recipe, stated) | {one.package for one in scripted()}
    return {name: version for name in sorted(used) if (version := release(stated.get(name)))}


def without_library_versions(recipe: Recipe) -> Recipe:
    """The backends' own versions stay, since they tell which of their old names the script uses."""
    versions = {name: text for name, text in recipe.versions.items() if name not in _PACKAGES.values()}
    return replace(recipe, versions=versions)


def torch_alone(host: Host) -> Requirements:
    return Requirements((configured_pin(host, "torch") or "torch", "numpy"))


def needed(recipe: Recipe, stated: Mapping[str, str]) -> set[str]:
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


def listed_requirements(packages: Sequence[str]) -> dict[str, str]:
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


def configured_pin(host: Host, package: str) -> str | None:
    """The pin for the newest release of a package that pip's find-links offers."""
    links = [word for link in find_links() for word in ("--find-links", link)]
    if not links:
        return None
    words = ["--no-index", "--no-deps", "--no-header", "--no-annotate", "--only-binary", ":all:"]
    done = run_uv(
        host, "pip", "compile", "--quiet", "--python", sys.executable, *words, *links, "-", text=package
    )
    return done.stdout.strip() if done.returncode == 0 else None

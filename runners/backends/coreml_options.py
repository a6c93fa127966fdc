"""The options of onnxruntime's Core ML provider, which were flags until 1.21 gave them names.

The flags were checked against the names in the macOS wheels of 1.18.1 to 1.20.1.
"""

from __future__ import annotations

import re

from runners.spec import Options

PROVIDER = "CoreMLExecutionProvider"
NAMED_SINCE = (1, 21)
FLAGS = {
    "COREML_FLAG_CREATE_MLPROGRAM": ("ModelFormat", "MLProgram"),
    "COREML_FLAG_USE_CPU_ONLY": ("MLComputeUnits", "CPUOnly"),
    "COREML_FLAG_USE_CPU_AND_GPU": ("MLComputeUnits", "CPUAndGPU"),
    "COREML_FLAG_ONLY_ENABLE_DEVICE_WITH_ANE": ("MLComputeUnits", "CPUAndNeuralEngine"),
    "COREML_FLAG_ONLY_ALLOW_STATIC_INPUT_SHAPES": ("RequireStaticInputShapes", "1"),
    "COREML_FLAG_ENABLE_ON_SUBGRAPH": ("EnableOnSubgraphs", "1"),
}

# What needs no flag.
DEFAULTS = {
    "ModelFormat": "NeuralNetwork",
    "MLComputeUnits": "ALL",
    "RequireStaticInputShapes": "0",
    "EnableOnSubgraphs": "0",
}
# The Python API reads only these flags, each from this release, and passes over others without a word.
READ_SINCE = {
    "COREML_FLAG_CREATE_MLPROGRAM": (1, 19),
    "COREML_FLAG_USE_CPU_ONLY": (1, 19),
    "COREML_FLAG_ONLY_ALLOW_STATIC_INPUT_SHAPES": (1, 19),
    "COREML_FLAG_USE_CPU_AND_GPU": (1, 20),
}


def named(options: Options) -> dict[str, str]:
    """The reporter's choices, however they were spelt, as 1.21 names them."""
    given = {str(k): str(v) for k, v in options.get("provider_options", {}).get(PROVIDER, {}).items()}
    flags = re.findall(r"\w+", given.pop("flags", ""))
    given.pop("ModelCacheDirectory", None)  # a path on their machine
    return {**dict(FLAGS[flag] for flag in flags if flag in FLAGS), **given}


def flagged(choices: dict[str, str]) -> dict[str, str]:
    """The same choices for a release before 1.21, which would ignore their names without a word."""
    return {"flags": "|".join(flag for flag, (key, value) in FLAGS.items() if choices.get(key) == value)}


def beyond_flags(choices: dict[str, str], release: tuple[int, ...]) -> list[str]:
    """The choices that a release before 1.21 cannot be given from Python."""
    possible = {*DEFAULTS.items(), *(FLAGS[flag] for flag, since in READ_SINCE.items() if since <= release)}
    return [f"{key}={value}" for key, value in choices.items() if (key, value) not in possible]


def changed(options: Options, **choices: str) -> Options:
    return {**options, "provider_options": {PROVIDER: {**named(options), **choices}}}

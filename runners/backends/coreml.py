"""Apple's converters: coremltools, and onnx-coreml, which it replaced. Only a Mac compiles and predicts.

Those two stages have never run. They were checked against `models/model.py` of coremltools 3.4 and 9.0, and
`converter.py` and `_backend_rep.py` of onnx-coreml 1.3.
"""

from __future__ import annotations

from typing import Any

from runners.backends import release
from runners.devices import apple
from runners.errors import NotRun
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

# The last Python with wheels for coremltools 3, whose private modules onnx-coreml imports.
OLD_PYTHON = "3.7"
OLD_COREMLTOOLS = {"1.0": "3.0", "1.1": "3.1"}
# Arguments of convert() after which the Core ML model no longer takes or gives the same arrays.
CHANGE_VALUES = ("image_input_names", "image_output_names", "class_labels")
GRAMMAR = (
    Phrase(r"convert function for op '(?P<op>[\w.:]+)' not implemented", "convert", lacks_op=True),
    Phrase(r"Unsupported fx node (?P<node>\S+), kind (?P<op>[\w.]+)", "convert", lacks_op=True),
    Phrase(r"(?:while converting op|Unsupported ONNX ops) of type: (?P<op>[\w,]+)", "convert"),
    Phrase(r'Op "(?P<node>[^"]*)" \(op_type: (?P<op>\w+)\)', "convert"),
    # An error raised with several arguments is shown as a tuple, which puts all of its words in quotes.
    Phrase(r"""\('(?=Op ")""", wraps=True),
    Phrase(r"You will not be able to run predict\(\) on this Core ML model\.", "compile", wraps=True),
    Phrase(r"Underlying exception message was:", wraps=True),
    Phrase(r"Error compiling model|compiler error|mlmodelc|execution plan", "compile"),
    Phrase(r"Unable to compute the prediction|Error computing NN outputs|Espresso|E5RT", "run"),
)


def coremltools_requirements(version: str) -> Requirements:
    major = release(version)[0]
    bounds = ["numpy<2"] if major < 8 else []
    if major < 7:
        bounds = ["numpy<1.24", "protobuf<3.21"]
    # From numpy 2.4, these fail on any torch model that reads a size, which would hide the reporter's bug.
    preferred = ("numpy<2.4",) if 8 <= major <= 9 else ()
    packages = (f"coremltools=={version}", "pillow", *bounds)
    return Requirements(packages, OLD_PYTHON if major < 5 else None, preferred=preferred)


def coremltools_files(version: str) -> str:
    """The release that the index calls 8.3.0 is tagged 8.3."""
    tag = version[:-2] if release(version, 3)[2:] == (0,) else version
    return f"https://github.com/apple/coremltools/blob/{tag}/"


def onnx_coreml_requirements(version: str) -> Requirements:
    coremltools = OLD_COREMLTOOLS.get(version, "3.3")
    return Requirements(
        (f"onnx-coreml=={version}", f"coremltools=={coremltools}", "onnx==1.5.0", "protobuf<3.21"), OLD_PYTHON
    )


def preload() -> None:
    import onnx_coreml  # noqa: F401


def _laid_out(value: Any, feature: Any) -> Any:
    """Before iOS 13 an input is declared as [C] or [C,H,W], and comes with a sequence and a batch axis."""
    declared = list(feature.type.multiArrayType.shape)
    if not declared or list(value.shape) == declared:
        return value
    leading = list(value.shape[:2]) if (value.ndim, len(declared)) == (3, 1) else [1, -1]
    return value.reshape(leading + declared + [1] * (3 - len(declared)))


def _as_declared(value: Any, declared: Any) -> Any:
    """Core ML answers in its own rank and type."""
    import numpy as np
    from onnx.mapping import TENSOR_TYPE_TO_NP_TYPE  # type: ignore[import-not-found]

    shape = [dimension.dim_value for dimension in declared.shape.dim]
    shaped = value.reshape(shape) if np.prod(shape) == value.size else value
    return shaped.astype(TENSOR_TYPE_TO_NP_TYPE[declared.elem_type])


def run(trial: Trial) -> list[Values]:
    import onnx
    import onnx_coreml
    from onnx_coreml import converter

    from runners.adapters import coreml

    source = onnx.load(str(trial.model))

    def compile_spec(spec: Any) -> Any:
        trial.stage("compile")
        return model_class(spec)

    # convert() ends by compiling, which is another stage.
    model_class, converter.MLModel = converter.MLModel, compile_spec
    trial.stage("convert")
    with coreml.compiling():
        model = onnx_coreml.convert(source, **trial.options)
    coreml.on_a_mac("it converts")
    if any(trial.options.get(name) for name in CHANGE_VALUES):
        raise NotRun(
            "it compiles, but its images or class labels cannot be compared with the ONNX model's values"
        )
    features = {feature.name: feature for feature in model.get_spec().description.input}
    feeds = [
        {n: _laid_out(v, features[n]) for n, v in given.items() if n in features} for given in trial.feeds
    ]
    declared = {output.name: output.type.tensor_type for output in source.graph.output}
    results = coreml.predictions(model, feeds)
    return [{name: _as_declared(outputs[name], declared[name]) for name in declared} for outputs in results]


def repro(options: Options) -> str:
    target = options.get("minimum_ios_deployment_target") or options.get("target_ios", "12")  # 1.0's name
    return f"""import warnings

import onnx_coreml
from onnx_coreml._backend_rep import CoreMLRep
from onnx_coreml._graph import _input_from_onnx_input

# A failed compile is only a warning.
warnings.filterwarnings("error", "You will not be able to run predict")
OPTIONS = {options!r}


def run(model, feeds):
    converted = onnx_coreml.convert(model, **OPTIONS)
    outputs = {{output.name: _input_from_onnx_input(output) for output in model.graph.output}}
    runner = CoreMLRep(converted, outputs, False, {str(target)!r})
    return list(runner.run([feeds[name] for name in runner.input_names]))
"""


BACKENDS = (
    Backend(
        name="coremltools",
        title="coremltools",
        family="coremltools",
        grammar=GRAMMAR,
        pools=("cpu", "macos-arm"),
        package="coremltools",
        requirements=coremltools_requirements,
        mentions=Mentions(
            prose=r"core ?ml ?tools|ct\.convert|mlpackage|mlmodel",
            code=r"import coremltools|from coremltools|\bct\.convert",
            error=r"coremltools|PyTorch convert function|MIL Ops",
            form=r"coremltools version:",
            repository=r"coremltools",
            error_line=r"Warning: You will not be able to run predict|convert function for op",
            imports={
                "coremltools": "import coremltools",
                "ct": "import coremltools as ct",
                "mb": "from coremltools.converters.mil import Builder as mb",
            },
            spellings={"coremltools": r"core ?ml ?tools|ct"},
            releases=r"\d{1,2}\.\d(?!\d)",
        ),
        compare_url="https://github.com/apple/coremltools/compare/{old}...{new}",
        repository=SourceRepository(
            files_at=coremltools_files,
            paths={r"(coremltools/.+\.py)": r"\1"},
            frontend="coremltools/converters/mil/frontend/",
        ),
        scripting=Scripting(
            modules=("coremltools",),
            watcher="runners.guest.capture.coreml_calls",
            causes={"machine": r"only supported on macOS"},
            argument_checkers=(
                "coremltools.converters._converters_entry",
                "coremltools.converters.mil.input_types",
            ),
            makes_packages=True,
        ),
        access=apple.access_if_mac,
        coarse_float32=True,
        static=True,
    ),
    Backend(
        name="onnx-coreml",
        title="onnx-coreml",
        family="onnx-coreml",
        grammar=GRAMMAR,
        pools=("cpu", "macos-arm"),
        package="onnx-coreml",
        requirements=onnx_coreml_requirements,
        mentions=Mentions(
            wraps="coremltools",
            prose=r"onnx[-_]coreml(?! ?version)",
            code=r"onnx_coreml|converters\.onnx",
            error=r"onnx_coreml|converters[./]onnx",
            repository=r"onnx-coreml",
            spellings={"onnx-coreml": r"onnx[-_]coreml"},
        ),
        run=run,
        preload=preload,
        default_version="1.3",
        # It needs Python 3.7, which would rule out the configured torch.
        scripting=Scripting(modules=("onnx_coreml",), includes="coremltools", installed=False),
        access=apple.access_if_mac,
        repro=repro,
        coarse_float32=True,
        static=True,
    ),
)

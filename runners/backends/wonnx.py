"""wonnx, compiled to wasm, on WebGPU in Chromium."""

from __future__ import annotations

import math
from typing import Any

from runners.adapters.browser import chromium
from runners.adapters.browser.scripts import Library
from runners.errors import NotRun
from runners.spec import Backend, Mentions, Options, Phrase, Trial, Values

LIBRARY = Library("@webonnx/wonnx-wasm", "wonnx.js", "wonnx")
GRAMMAR = (
    Phrase(r"(?:GPU model|IR|compile) error:", "load", wraps=True),
    Phrase(r"compiling node '(?P<node>[^']*)' failed:", "load", wraps=True),
    Phrase(r"(?:op|operator) (?P<op>[A-Z]\w+) is not implemented", "load", lacks_op=True),
)


def shaped(flat: Any, declared: Any) -> Any:
    """wonnx returns flat lists, of the size and type that the model declares."""
    import numpy as np
    from onnx.helper import tensor_dtype_to_np_dtype

    values = np.asarray(flat).astype(tensor_dtype_to_np_dtype(declared.elem_type))
    shape = [dimension.dim_value for dimension in declared.shape.dim]
    return values.reshape(shape) if math.prod(shape) == values.size else values


def run(trial: Trial) -> list[Values]:
    import onnx

    from runners.adapters.browser.session import Session, whole_model
    from runners.adapters.browser.tensors import type_of

    graph = onnx.load(trial.model, load_external_data=False).graph
    declared = {output.name: output.type.tensor_type for output in graph.output}
    session = Session(trial, LIBRARY, whole_model(trial.model))
    others = {type_of(value) for feeds in trial.feeds for value in feeds.values()} - {"float32"}
    if others:
        raise NotRun(
            f"the model loads, but wonnx's JavaScript API takes no {min(others)} input, only float32"
        )
    results = []
    for feeds in trial.feeds:
        flat = {output["name"]: memoryview(content).cast("d") for output, content in session.run(feeds)}
        results.append({name: shaped(flat[name], declared[name]) for name in declared if name in flat})
    return results


def page(version: str, options: Options, model: bytes, feeds: Values, expected: Values | None) -> str:
    from runners.adapters.browser.page import write

    return write(LIBRARY, version, model, feeds, expected)


BACKENDS = (
    Backend(
        name="wonnx",
        title="wonnx",
        family="wonnx",
        grammar=GRAMMAR,
        pools=("browser",),
        package=LIBRARY.package,
        requirements=lambda version: chromium.requirements(LIBRARY.package, version),
        run=run,
        resident=True,
        registry="npm",
        default_version="0.5.1",
        compare_url="https://github.com/webonnx/wonnx/compare/v{old}...v{new}",
        access=chromium.access,
        page=page,
        mentions=Mentions(
            prose=r"wonnx|\bnnx",
            code=r"wonnx|\bnnx ",
            error=r"wonnx|GpuError|SessionError|IR error|wgpu",
            form=r"wonnx.*:",
            repository=r"wonnx",
            spellings={"wonnx": r"(?:@webonnx/)?wonnx(?:-wasm)?"},
            releases=r"0\.\d\.",
        ),
    ),
)

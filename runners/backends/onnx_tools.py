"""onnx's own checker, shape inference, version converter and inliner, as a tool that can be blamed."""

from __future__ import annotations

from runners.backends import release
from runners.spec import Backend, Requirements, SourceRepository, Tool

# The functions that can be blamed, under `onnx.`, and the stage that a finding gives for each.
STAGES = {
    "checker.check_model": "check",
    "shape_inference.infer_shapes": "infer",
    "version_converter.convert_version": "convert-version",
    "inliner.inline_local_functions": "inline",
    "inliner.inline_selected_functions": "inline",
}
FULL_CHECK = "checker.check_model", {"full_check": True}


def requirements(version: str) -> Requirements:
    # Older releases admit later ones of these than they work with.
    bounds = {"numpy<2": (1, 17), "protobuf<3.21": (1, 13)}
    return Requirements(
        (f"onnx=={version}", *(one for one, until in bounds.items() if release(version) < until))
    )


BACKENDS = (
    Backend(
        name="onnx",
        title="onnx",
        family="onnx",
        pools=("cpu",),
        package="onnx",
        requirements=requirements,
        default_version="1.24.0",
        compare_url="https://github.com/onnx/onnx/compare/v{old}...v{new}",
        repository=SourceRepository(
            files_at=lambda version: f"https://github.com/onnx/onnx/blob/v{version}/",
            paths={r"(?:.*/)?(onnx/.+\.(?:cc|h))": r"\1"},
        ),
        tool=Tool(tracker="onnx/onnx", takes_models=True),
    ),
)

"""scikit-learn's converter, as a tool that can be blamed."""

from __future__ import annotations

from runners.spec import Backend, Requirements, SourceRepository, Tool


def requirements(version: str) -> Requirements:
    return Requirements((f"skl2onnx=={version}", "onnxruntime"))


BACKENDS = (
    Backend(
        name="skl2onnx",
        title="skl2onnx",
        family="skl2onnx",
        pools=("cpu",),
        package="skl2onnx",
        requirements=requirements,
        default_version="1.20.0",
        compare_url="https://github.com/onnx/sklearn-onnx/compare/{old}...{new}",
        repository=SourceRepository(
            files_at=lambda version: f"https://github.com/onnx/sklearn-onnx/blob/{version}/",
            paths={r"(skl2onnx/.+\.py)": r"\1"},
            frontend="skl2onnx/operator_converters/",
        ),
        tool=Tool(tracker="onnx/sklearn-onnx"),
    ),
)

"""onnx's own checker, shape inference, version converter and inliner, as a tool that can be blamed."""

from __future__ import annotations

from runners.spec import Backend, Requirements, SourceRepository, Tool


def requirements(version: str) -> Requirements:
    return Requirements((f"onnx=={version}",))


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
        tool=Tool(tracker="onnx/onnx"),
    ),
)

"""torch's two ONNX exporters, as a tool that can be blamed."""

from __future__ import annotations

from runners.spec import Backend, Phrase, Requirements, SourceRepository, Tool

EXPORTER = "torch-onnx"
GRAMMAR = (
    Phrase(
        r"Exporting the operator '?(?P<op>[\w.:]+)'? to ONNX opset version \d+ is not supported",
        "export",
        lacks_op=True,
    ),
    Phrase(r"No ONNX function found for <OpOverload\(op='(?P<op>[\w.]+)'", "export", lacks_op=True),
)


def requirements(version: str) -> Requirements:
    return Requirements((f"torch=={version}", "numpy", "onnx", "onnxscript", "onnxruntime"))


BACKENDS = (
    Backend(
        name=EXPORTER,
        grammar=GRAMMAR,
        title="torch.onnx",
        family="torch-onnx",
        pools=("cpu",),
        package="torch",
        requirements=requirements,
        default_version="2.13.0",
        compare_url="https://github.com/pytorch/pytorch/compare/v{old}...v{new}",
        repository=SourceRepository(
            files_at=lambda version: f"https://github.com/pytorch/pytorch/blob/v{version}/",
            paths={r"(torch/.+\.py)": r"\1"},
            frontend="torch/onnx/",
        ),
        tool=Tool(tracker="pytorch/pytorch"),
    ),
)

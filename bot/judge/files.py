"""Gives the files of findings and of a rewrite the names that people see, and source files their links."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PurePosixPath

from msgspec.structs import replace

from bot.judge.result import Result
from workers.contracts.source import linked

# A worker's paths are not trusted, so only these endings carry over into a name.
SUFFIXES = {".onnx", ".npz", ".py", ".html", ".mlmodel", ".mlpackage", ".json", ".zip", ".cc"}
TEST_STEMS = {"pytest": "test_regression", "onnx": "test_data", "op-tester": "op_test"}


def with_names(result: Result, texts: Mapping[str, str]) -> Result:
    """`minimal.onnx` and `repro.py` for the first finding, `minimal-2.onnx` for the second, and so on."""
    files: dict[str, str] = {}

    def named(path: str, stem: str) -> str:
        suffix = PurePosixPath(path).suffix
        name = stem + (suffix if suffix in SUFFIXES else ".bin")
        files[name] = path
        return name

    findings = []
    for number, finding in enumerate(result.findings, 1):
        if minimal := finding.minimal:
            tail = f"-{number}" if number > 1 else ""
            minimal = replace(
                minimal,
                model=minimal.model and named(minimal.model, f"minimal{tail}"),
                inputs=minimal.inputs and named(minimal.inputs, f"minimal{tail}"),
                script=named(minimal.script, f"repro{tail}"),
                tests=tuple(
                    # pytest imports a test by its name, which therefore has no hyphen.
                    replace(test, file=named(test.file, TEST_STEMS[test.form] + tail.replace("-", "_")))
                    for test in {test.form: test for test in minimal.tests}.values()
                ),
            )
        findings.append(replace(finding, minimal=minimal, source=linked(finding)))
    if rewrite := result.rewrite:
        rewrite = replace(
            rewrite, model=named(rewrite.model, "rewritten"), script=named(rewrite.script, "rewrite")
        )
    if workaround := result.workaround:
        workaround = replace(workaround, script=named(workaround.script, "rewrite"))
    if partial := result.partial_rewrite:
        model, script = named(partial.model, "rewritten-partly"), named(partial.script, "partial_rewrite")
        partial = replace(partial, model=model, script=script)
    return replace(
        result,
        partial_rewrite=partial,
        workaround=workaround,
        findings=tuple(findings),
        rewrite=rewrite,
        files=files,
        texts={name: texts[path] for name, path in files.items() if path in texts},
    )

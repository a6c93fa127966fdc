"""A minimal model as regression tests in the forms that backends' own test suites use."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath

import numpy as np
import onnx
from onnx import numpy_helper

from workers.contracts.observation import Minimal, RegressionTest, TestForm
from workers.onnx.diagnosis import repro
from workers.onnx.diagnosis.failure import Failure
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.engine import Engine
from workers.onnx.graph import op_tester, source
from workers.onnx.graph.cut import Cut
from workers.onnx.graph.view import free_inputs

FILE_NAMES: dict[TestForm, str] = {"op-tester": "op_test.cc", "pytest": "test.py", "onnx": "test_data.zip"}
# In a test's name.
MOST_OPS = 3


def _name(sample: Sample) -> str:
    ops = dict.fromkeys(sample.view.nodes[unit].op_type.lower() for unit in sample.view.units)
    return re.sub(r"\W", "_", "_".join(["test", *list(ops)[:MOST_OPS]])[:60], flags=re.ASCII) + "_regression"


def _pytest(sample: Sample, failure: Failure, cut: Cut) -> str | None:
    engine, backend = sample.engine, sample.engine.backend
    if not backend.repro:
        return None
    actual = next(iter(engine.trial(cut.model, cut.feeds).outputs), {}) if failure.kind == "mismatch" else {}
    text = source.test_function(
        f"Fails on {backend.title} {engine.version}.",
        _name(sample),
        backend.repro(engine.options),
        cut,
        sample.expected,
        actual,
        sample.tolerance,
    )
    return text if repro.fails(engine, failure, cut, text) else None


def _test_data(sample: Sample, failure: Failure) -> bytes | None:
    """A zip of one folder as ONNX's backend tests and `onnx_test_runner` read it."""
    graph = sample.model.graph
    ports = {
        "input": {each.name: sample.feeds.get(each.name) for each in free_inputs(graph)},
        "output": {each.name: sample.expected[each.name] for each in graph.output},
    }
    files = {"model.onnx": sample.model.SerializeToString()}
    for port, values in ports.items():
        for index, (name, value) in enumerate(values.items()):
            if not isinstance(value, np.ndarray):
                return None
            tensor = numpy_helper.from_array(value, name)
            files[f"test_data_set_0/{port}_{index}.pb"] = tensor.SerializeToString()
    inputs = [onnx.TensorProto.FromString(data) for name, data in files.items() if "/input_" in name]
    read = Cut(sample.model, {tensor.name: numpy_helper.to_array(tensor) for tensor in inputs})
    with sample.engine.using(options={}):  # The folder has no place for any.
        if not failure.shown_by(sample.engine, read):
            return None
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(f"{_name(sample)}/{name}", data)
    return stream.getvalue()


def _op_tester(sample: Sample, failure: Failure, cut: Cut) -> str | None:
    engine, backend, model = sample.engine, sample.engine.backend, sample.model
    if not (backend.repository and backend.repository.op_tester and backend.unoptimized):
        return None
    if len(sample.view.units) != 1 or sample.dynamic or model.functions:
        return None
    node = sample.view.nodes[sample.view.units[0]]
    opset = next((entry.version for entry in model.opset_import if entry.domain == node.domain), None)
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    values |= {**sample.evaluation.values, **cut.feeds}
    text = op_tester.case(node, opset, values, cut.feeds, sample.tolerance) if opset else None
    with engine.using(options=backend.unoptimized({})):  # As OpTester runs it.
        return text if text and failure.shown_by(engine, cut) else None


def _forms(sample: Sample, failure: Failure, cut: Cut) -> Iterator[tuple[TestForm, str | bytes | None]]:
    """The one that is nearest to the backend's own tests first."""
    yield "op-tester", _op_tester(sample, failure, cut)
    yield "pytest", _pytest(sample, failure, cut)
    yield "onnx", _test_data(sample, failure)


def write(
    engine: Engine, failure: Failure, cut: Cut, minimal: Minimal
) -> tuple[tuple[RegressionTest, ...], dict[str, str]]:
    """The tests that were seen to fail, saved beside the minimal model, and their texts by path."""
    # A hang would take minutes to run again. A warning and dirtied memory concern a whole process.
    if failure.kind in ("hang", "warning") or engine.dirty_runs:
        return (), {}
    sample = Sample.of(engine, cut)
    if not (sample.sound and sample.expected and sample.expected.keys() == sample.view.outputs.keys()):
        return (), {}
    tests, texts = [], {}
    for form, content in _forms(sample, failure, cut):
        if content is None:
            continue
        path = str(PurePosixPath(minimal.script).with_name(FILE_NAMES[form]))
        tests.append(RegressionTest(form=form, file=path))
        if isinstance(content, str):
            texts[path] = content
        (engine.folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return tuple(tests), texts

"""Capture's allowances for older scripts and releases, whose real environments would take minutes."""

from types import SimpleNamespace

import onnx
import pytest

from runners.guest.capture import coreml_ops, journal, onnx_models, onnxruntime_calls, torch_exports
from runners.guest.programs import eager
from tests.support.materials import model_bytes
from workers.scripts.execution import imported_backends
from workers.scripts.model_formats import model_defaults
from workers.scripts.recipe import Recipe


def test_the_op_is_found_in_the_loop_of_older_coremltools():
    def convert_nodes(context, graph):
        for node in graph:
            if node.kind == "kron":
                raise RuntimeError("not implemented")

    graph = [SimpleNamespace(name="12", kind=kind, inputs=[]) for kind in ("relu", "kron", "add")]
    with pytest.raises(RuntimeError) as raised:
        convert_nodes({}, graph)
    assert coreml_ops.failing_op(raised.value) == {"name": "kron", "op": "kron", "inputs": []}


def test_a_script_that_passes_training_means_the_old_exporter(monkeypatch):
    monkeypatch.setattr(journal, "write", lambda *_, **__: "")

    def export(model, training=None, dynamo=True):
        pass

    def exporter(proposed, **given):
        torch_exports._with_defaults(export, {"export_defaults": {}, "dynamo": proposed}, given)
        return given.get("dynamo")

    assert exporter(None, training="EVAL") is False
    assert exporter(None) is None
    # The other exporter is only for a call that chooses none.
    assert exporter(False) is False
    assert exporter(False, dynamo=True) is True


def test_a_layer_that_is_left_in_training_mode_is_named():
    def module(kind, **fields):
        return SimpleNamespace(modules=lambda: [type(kind, (), fields)()])

    assert eager.left_training(module("BatchNorm2d", training=True)) == "BatchNorm2d"
    assert eager.left_training(module("Dropout", training=False, p=0.5)) is None
    assert eager.left_training(module("Dropout", training=True, p=0.0)) is None


def test_a_models_ir_version_is_lowered_and_never_raised(tmp_path, monkeypatch):
    monkeypatch.setenv("WHICHOP_CAPTURE", str(tmp_path))
    (tmp_path / "journal").mkdir()
    aged = [onnxruntime_calls._aged(model_bytes(), newest) for newest in (7, 9, None)]
    assert [onnx.load_model_from_string(one).ir_version for one in aged] == [7, 8, 8]


def test_onnxscript_brings_the_onnxruntime_that_runs_its_ops():
    (backend,) = imported_backends(Recipe(steps=(), imports=("onnxscript.opset18",)))
    assert backend.name == "onnxruntime"


def test_make_model_writes_what_it_wrote_then_unless_it_is_told(monkeypatch):
    monkeypatch.setattr(journal, "write", lambda *_, **__: "")
    recipe = Recipe(steps=(), imports=(), versions={"onnxruntime": "1.7.0"})
    monkeypatch.setattr(onnx_models, "defaults", model_defaults(recipe))
    graph, told = onnx.GraphProto(), {"opset_imports": [onnx.helper.make_opsetid("", 11)]}
    made = [onnx_models._make_as_then(onnx.helper.make_model, graph, **more) for more in ({}, told)]
    assert [(one.ir_version, one.opset_import[0].version) for one in made] == [(7, 13), (7, 11)]

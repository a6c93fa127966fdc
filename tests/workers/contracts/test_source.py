"""Paths in tracebacks and messages become files of the backend's repository, or nothing."""

import pytest

from runners import backends
from runners.backends import onnxruntime
from workers.contracts.source import of_optimizers, raised_at

SITE = "/cache/env/lib/python3.11/site-packages"
SESSION = [f"{SITE}/onnxruntime/capi/onnxruntime_inference_collection.py:480"]


@pytest.mark.parametrize(
    ("backend", "frames", "message", "places"),
    [
        (
            "onnxruntime",
            SESSION,
            "FAIL : /onnxruntime_src/onnxruntime/core/graph/graph_utils.cc:29 int Index() was false",
            [("onnxruntime/core/graph/graph_utils.cc", 29)],
        ),
        (
            "onnxruntime-coreml",
            SESSION,
            "/Users/builder/1/s/include/onnxruntime/core/framework/tensor.h:7 no",
            [("include/onnxruntime/core/framework/tensor.h", 7)],
        ),
        ("onnxruntime", SESSION, "upsamplebase.h:334 and /build/vcpkg/onnx/defs/schema.cc:5", []),
        (
            "onnxruntime",
            [f"{SITE}/onnxruntime/quantization/operators/pad.py:40", f"{SITE}/numpy/lib/x.py:3"],
            "",
            [("onnxruntime/python/tools/quantization/operators/pad.py", 40)],
        ),
        ("onnxruntime-webgpu", [], "/onnxruntime_src/onnxruntime/core/providers/webgpu/a.cc:1", []),
        (
            "tvm",
            [
                "/project/src/relax/op/nn/../op.h:3",
                "/project/src/ffi/a.cc:4",
                "/project/3rdparty/b/src/c.h:5",
            ],
            "a node called /project/src/ir/other.cc:9",
            [("src/relax/op/op.h", 3)],
        ),
        (
            "coremltools",
            [
                f"{SITE}/coremltools/converters/mil/frontend/torch/converter.py:1",
                f"{SITE}/coremltools/converters/mil/frontend/torch/ops.py:2",
                f"{SITE}/coremltools/converters/mil/mil/operation.py:3",
            ],
            "",
            [
                ("coremltools/converters/mil/mil/operation.py", 3),
                ("coremltools/converters/mil/frontend/torch/ops.py", 2),
            ],
        ),
    ],
)
def test_the_place_that_raises(backend, frames, message, places):
    assert [(one.file, one.line) for one in raised_at(backends.find(backend), frames, message)] == places


def test_every_optimizer_that_can_be_blamed_on_onnxruntime_has_a_file():
    names = onnxruntime.optimizers({})
    assert tuple(one.optimizer for one in of_optimizers(onnxruntime.CPU, "1.32.0", names)) == names


@pytest.mark.parametrize(
    ("release", "name", "files"),
    [
        ("onnxruntime@1.16.0", "TransposeOptimizer", ["onnxruntime/core/optimizer/transpose_optimizer.cc"]),
        (
            "onnxruntime@1.15.1",
            "TransposeOptimizer",
            ["onnxruntime/core/optimizer/transpose_optimizer/ort_transpose_optimizer.cc"],
        ),
        ("tvm@0.26.0", "AnnotateTIROpPattern", ["src/relax/transform/annotate_tir_op_pattern.cc"]),
        ("tvm@0.26.0", "the zero pipeline", []),
    ],
)
def test_an_optimizers_file(release, name, files):
    backend, version = release.split("@")
    assert [one.file for one in of_optimizers(backends.find(backend), version, [name])] == files

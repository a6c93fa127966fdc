"""The `linux-gpu` pool, on an NVIDIA GPU."""

import numpy as np
import onnx
import pytest

from runners import backends
from runners.calls.runner import Runner
from runners.devices import nvidia
from runners.host import this_host
from tests.support.accelerators import HEALTHY, IMAGE, investigated, parsed, require, saved
from workers.releases.proof import examine

pytestmark = pytest.mark.hardware


@pytest.fixture(scope="module", autouse=True)
def gpu():
    require(nvidia.access, "linux-gpu")


def cuda(folder):
    return Runner(this_host(), backends.find("onnxruntime-cuda"), "1.32.0", folder)


@pytest.mark.parametrize(
    "name", [backend.name for backend in backends.every() if "linux-gpu" in backend.pools]
)
def test_a_known_good_model_passes(name):
    backend = backends.find(name)
    require(backend.access, "tensorrt")
    proof = examine(this_host(), backend)
    assert proof.reason is None
    assert "driver" in proof.device


@pytest.mark.parametrize("version", ["1.18.1", "1.20.2", "1.21.1"])
def test_older_releases_get_their_own_cuda(version):
    assert examine(this_host(), backends.find("onnxruntime-cuda"), version).reason is None


def test_only_the_assigned_gpu_is_visible(tmp_path):
    with cuda(tmp_path) as runner:
        listed = runner.script("import glob; print(*glob.glob('/dev/nvidia[0-9]*'))").log.split()
    assert listed == [nvidia.access().devices[0]]


def test_running_out_of_device_memory_is_not_a_failure(tmp_path):
    options = {"provider_options": {"CUDAExecutionProvider": {"gpu_mem_limit": "1"}}}
    with cuda(tmp_path) as runner:
        outcome = runner.trial(saved(tmp_path, parsed(HEALTHY)), {"x": IMAGE}, options=options)
    assert (outcome.status, outcome.message) == ("fault", "the device ran out of memory")


def test_tf32_rounding_is_not_a_bug(tmp_path):
    model = parsed("g (float[256,1024] x) => (float[256,256] y) { y = MatMul(x, w) }")
    weights = np.random.default_rng(0).normal(size=(1024, 256)).astype("float32")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    found = investigated(tmp_path, model, "onnxruntime-cuda")
    assert (found.runs[0].outcome, found.findings) == ("passes", ())

"""The path that all providers share, for real on WebGPU."""

import ast
import sys

import numpy as np
import pytest

from runners import backends
from runners.adapters import placement
from runners.backends import coreml_options, onnxruntime_providers
from runners.calls.runner import Runner
from runners.errors import UnknownRelease
from runners.host import this_host
from tests.support.accelerators import HEALTHY, HEALTHY_OUTPUT, IMAGE, parsed, saved

WEBGPU = "WebGpuExecutionProvider"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="native WebGPU is run on Linux")


@pytest.fixture(scope="module")
def webgpu(tmp_path_factory):
    with Runner(
        this_host(), backends.find("onnxruntime-webgpu"), "1.32.0", tmp_path_factory.mktemp("job")
    ) as runner:
        yield runner


def trial(runner, text, feeds, **options):
    return runner.trial(saved(runner.guest.folder, parsed(text)), feeds, options=options)


def forcing(*names):
    return {WEBGPU: {"forceCpuNodeNames": "\n".join(names), "deviceId": "7"}}


@on_linux
def test_a_healthy_model_runs_on_the_provider(webgpu):
    outcome = trial(webgpu, HEALTHY, {"x": IMAGE})
    np.testing.assert_allclose(outcome.outputs[0]["y"], HEALTHY_OUTPUT, atol=1e-5)
    assert outcome.told.on_cpu == ()
    assert outcome.told.notes[0].startswith("WebGPU ran")
    assert outcome.told.device


CHAIN = "g (float[4] x) => (float[4] y) { a = Exp(x)\n b = Sin(a)\n y = Tanh(b) }"
FOUR = {"x": np.ones(4, "float32")}


@on_linux
def test_provider_options_arrive_and_placement_is_told(webgpu):
    outcome = trial(webgpu, CHAIN, FOUR, provider_options=forcing("Sin_b"))
    assert (outcome.status, outcome.told.on_cpu) == ("pass", ("Sin_b",))
    assert outcome.told.notes == ("WebGPU ran 2 of 3 nodes.",)


@on_linux
def test_a_run_wholly_on_the_cpu_is_refused(webgpu):
    outcome = trial(webgpu, CHAIN, FOUR, provider_options=forcing("Exp_a", "Sin_b", "Tanh_y"))
    assert outcome.status == "fault"
    assert "took none of the nodes" in outcome.message


@on_linux
def test_a_providers_error_is_not_retried_on_the_cpu(webgpu):
    outcome = trial(webgpu, CHAIN, FOUR, provider_options={WEBGPU: {"preferredLayout": "sideways"}})
    assert (outcome.status, outcome.stage) == ("error", "load")
    assert "sideways" in outcome.message


@on_linux
@pytest.mark.parametrize("name", ["onnxruntime-cuda", "onnxruntime-tensorrt", "onnxruntime-coreml"])
def test_a_build_without_the_provider_is_not_run(webgpu, name):
    model = saved(webgpu.guest.folder, parsed(CHAIN))
    arguments = {"model": model, "feeds": [FOUR], "options": {}, "until": None}
    reply = webgpu.guest.call(
        "runners.guest.trial:run", module=onnxruntime_providers.__name__, name=name, **arguments
    )
    assert reply.status == "fault"
    assert "has no" in reply.message


@on_linux
def test_older_releases_placement_is_read_from_the_log(webgpu):
    lines = onnxruntime_providers.WEBGPU.lines({"provider_options": forcing("Sin_b")})
    model = saved(webgpu.guest.folder, parsed(CHAIN))
    script = [
        "import onnxruntime as ort",
        "from runners.adapters import placement",
        "options = ort.SessionOptions()",
        *lines,
        f"start = lambda: ort.InferenceSession({str(model)!r}, options)",
        "_, placed = placement.placed(options, start, False)",
        f"print(placed.on_cpu, placed.nodes[{WEBGPU!r}] >= 2)",
    ]
    assert webgpu.script("\n".join(script)).log.splitlines()[-1] == "['Sin_b'] True"


@on_linux
def test_the_repro_runs_alone(webgpu):
    model = saved(webgpu.guest.folder, parsed(CHAIN))
    call = f"import numpy, onnx\nprint(run(onnx.load({str(model)!r}), {{'x': numpy.zeros(4, 'f')}})[0].shape)"
    assert webgpu.script(webgpu.backend.repro({}) + call).log.splitlines()[-1] == "(4,)"


def test_core_ml_partitions_in_the_log():
    where = "[V:onnxruntime:, session_state.cc:1249 VerifyEachNodeIsAssignedToAnEp]"
    placed = placement.from_log(
        "number of nodes in the graph: 8 number of nodes supported by CoreML: 7\n"
        f"{where}  Node(s) placed on [CoreMLExecutionProvider]. Number of nodes: 2\n"
        f"{where}   1_CoreML_0 (CoreMLExecutionProvider_1_CoreML_0_0)\n"
        f"{where}  Node(s) placed on [CPUExecutionProvider]. Number of nodes: 1\n"
        f"{where}   Softsign (/soft (1))\n"
    )
    assert (placed.nodes[coreml_options.PROVIDER], placed.partitions[coreml_options.PROVIDER]) == (7, 2)
    assert placed.on_cpu == ["/soft (1)"]


FLAGS = "COREML_FLAG_CREATE_MLPROGRAM|COREML_FLAG_USE_CPU_ONLY"
NAMES = {"ModelFormat": "MLProgram", "MLComputeUnits": "CPUOnly"}


@pytest.mark.parametrize("given", [{"flags": FLAGS}, {**NAMES, "ModelCacheDirectory": "/Users/someone"}])
@pytest.mark.parametrize(("version", "spelt"), [("1.20.1", {"flags": FLAGS}), ("1.21.0", NAMES)])
def test_core_ml_options_are_spelt_for_the_release(given, version, spelt):
    scope = {"ort": type("ort", (), {"__version__": version})}
    exec(
        "\n".join(onnxruntime_providers.COREML.lines({"provider_options": {coreml_options.PROVIDER: given}})),
        scope,
    )
    assert scope["providers"] == [(coreml_options.PROVIDER, spelt)]


@pytest.mark.parametrize(
    ("units", "release", "lost"),
    [
        ("ALL", (1, 18), False),
        ("CPUOnly", (1, 18), True),
        ("CPUOnly", (1, 19), False),
        ("CPUAndGPU", (1, 19), True),
        ("CPUAndGPU", (1, 20), False),
        ("CPUAndNeuralEngine", (1, 20), True),
    ],
)
def test_a_choice_that_an_old_release_would_ignore_is_known(units, release, lost):
    assert (
        coreml_options.beyond_flags({"MLComputeUnits": units}, release) == [f"MLComputeUnits={units}"] * lost
    )


def test_options_that_need_the_reporters_machine_are_left_out():
    given = {"device_id": 3, "enable_cuda_graph": 1, "user_compute_stream": 9, "use_tf32": 0}
    scope = {}
    exec(onnxruntime_providers.CUDA.lines({"provider_options": {"CUDAExecutionProvider": given}})[0], scope)
    assert scope["providers"] == [("CUDAExecutionProvider", {"use_tf32": "0"})]


@pytest.mark.parametrize(
    ("version", "wanted"),
    [
        ("1.18.1", {"nvidia-cublas-cu11", "nvidia-cudnn-cu11==8.*", "numpy<2"}),
        ("1.20.2", {"nvidia-cublas-cu12", "nvidia-cudnn-cu12==9.*"}),
        ("1.27.0", {"nvidia-cudnn-cu13==9.*", "onnxruntime-gpu==1.27.0"}),
        ("1.32.0", {"onnxruntime-gpu[cuda,cudnn]==1.32.0"}),
    ],
)
def test_cuda_libraries_match_the_release(version, wanted):
    assert wanted <= set(backends.find("onnxruntime-cuda").requirements(version).packages)


def test_the_gpu_default_is_the_cpu_one():
    assert backends.default_version(backends.find("onnxruntime")) == onnxruntime_providers.GPU_DEFAULT


def test_webgpu_has_no_old_releases():
    with pytest.raises(UnknownRelease):
        backends.find("onnxruntime-webgpu").requirements("1.24.3")


@pytest.mark.parametrize(
    "backend", [b for b in backends.every() if b.repro], ids=lambda backend: backend.name
)
def test_every_repro_defines_run(backend):
    functions = [node.name for node in ast.parse(backend.repro({})).body if isinstance(node, ast.FunctionDef)]
    assert "run" in functions

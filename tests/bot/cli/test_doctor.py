import sys

import pytest

from bot.cli import main
from runners.devices import apple


@pytest.mark.skipif(sys.platform != "linux", reason="software Vulkan is run on Linux")
def test_a_backend_that_passes_names_its_device(capsys, monkeypatch):
    monkeypatch.setenv("WHICHOP_GPU", "software")
    assert main(["doctor", "--backend", "wonnx-native"]) == 0
    assert capsys.readouterr().out.endswith("ok  wonnx-native 0.5.1  llvmpipe (software adapter)\n")


@pytest.mark.skipif(apple.is_mac(), reason="this is a Mac")
def test_a_converter_passes_on_cpu_and_not_on_the_mac_pool(capsys):
    assert main(["doctor", "--backend", "coremltools"]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert lines[-6].split() == ["ok", "coremltools", "9.0", "conversion"]
    assert lines[-3].split()[0] == "no"
    assert "--pool macos-arm" in lines[-1]


def test_cuda_is_never_proved_without_a_gpu(capsys, monkeypatch):
    monkeypatch.setenv("WHICHOP_GPU", "software")
    assert main(["doctor", "--backend", "onnxruntime-cuda", "--backend", "tvm-cuda"]) == 1
    assert capsys.readouterr().out.count("needs an NVIDIA GPU") == 2


@pytest.mark.parametrize("words", [["--backend", "nonesuch"], ["--backend", "tvm", "--pool", "browser"]])
def test_bad_usage(capsys, words):
    assert main(["doctor", *words]) == 2
    assert capsys.readouterr().err.startswith("whichop: ")

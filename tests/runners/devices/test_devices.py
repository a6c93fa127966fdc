import sys

import pytest

from runners import devices
from runners.devices import nvidia, vulkan
from runners.errors import NotRun

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="GPUs are looked for only on Linux")

LOG = """<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log><driver_version>580.65</driver_version>
<gpu><product_name>First</product_name><uuid>GPU-a</uuid><minor_number>3</minor_number></gpu>
<gpu><product_name>Second</product_name><uuid>GPU-b</uuid><minor_number>0</minor_number></gpu>
</nvidia_smi_log>"""


@pytest.fixture
def two_gpus(tmp_path, monkeypatch):
    program = tmp_path / "nvidia-smi"
    program.write_text(f"#!/bin/sh\necho '{LOG}'\n")
    program.chmod(0o755)
    for name in ("nvidia0", "nvidia3", "nvidiactl", "nvidia-uvm"):
        (tmp_path / name).touch()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(nvidia, "DEV", tmp_path)
    return tmp_path


@pytest.mark.parametrize(("setting", "node", "uuid"), [("", "nvidia3", "GPU-a"), (" 1 ", "nvidia0", "GPU-b")])
def test_only_the_assigned_gpu_is_lent(two_gpus, monkeypatch, setting, node, uuid):
    monkeypatch.setenv("WHICHOP_GPU", setting)
    access = nvidia.access()
    assert access.devices == tuple(str(two_gpus / name) for name in (node, "nvidiactl", "nvidia-uvm"))
    assert access.variables["CUDA_VISIBLE_DEVICES"] == uuid
    assert access.set_up == "runners.devices.nvidia:set_up"
    assert access.variables[devices.NAME].endswith("driver 580.65")
    assert access.exclusive == devices.lock(int(setting or 0))
    assert vulkan.access(lavapipe=True).devices == access.devices


@pytest.mark.parametrize(
    ("setting", "mend"),
    [("2", "numbered 0 to 1"), ("software", "needs an NVIDIA")],
)
def test_a_wrong_assignment_is_explained(two_gpus, monkeypatch, setting, mend):
    monkeypatch.setenv("WHICHOP_GPU", setting)
    with pytest.raises(NotRun, match=mend):
        nvidia.access()


def test_a_broken_driver_is_explained(two_gpus):
    (two_gpus / "nvidia-uvm").unlink()
    with pytest.raises(NotRun, match="nvidia-modprobe"):
        nvidia.access()
    (two_gpus / "nvidia-smi").write_text("#!/bin/sh\nexit 9\n")
    with pytest.raises(NotRun, match="does not answer"):
        nvidia.access()


def test_software_vulkan_is_lent_no_device(two_gpus, monkeypatch):
    monkeypatch.setenv("WHICHOP_GPU", "software")
    access = vulkan.access(lavapipe=True)
    assert (access.devices, access.exclusive) == ((), None)


@pytest.mark.parametrize(
    ("message", "raised"),
    [
        ("CUDA failure 2: out of memory ; GPU=0", NotRun),
        ("CUBLAS failure 3: CUBLAS_STATUS_ALLOC_FAILED ; GPU=0", NotRun),
        ("CUDA failure 35: CUDA driver version is insufficient for CUDA runtime version", NotRun),
        ("vkQueueSubmit failed with VK_ERROR_DEVICE_LOST", NotRun),
        ("CUDA failure 700: an illegal memory access was encountered", RuntimeError),
        ("CUDNN failure 3000: CUDNN_STATUS_NOT_SUPPORTED", RuntimeError),
    ],
)
def test_the_devices_faults_are_not_the_backends(message, raised):
    with pytest.raises(raised), devices.faults():
        raise RuntimeError(message)

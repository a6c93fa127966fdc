"""What is decided without a browser: which Chromium, which entry file, and whose failure."""

import pytest

from runners import backends
from runners.adapters.browser import chromium, failures
from runners.adapters.browser.browser import Adapter
from runners.backends.onnxruntime_web import entry_of
from runners.errors import NotRun


@pytest.fixture
def bare(monkeypatch, tmp_path):
    """A host with nothing on its PATH but this folder."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv(chromium.SETTING, raising=False)
    return tmp_path


@pytest.mark.parametrize("name", ["onnxruntime-web", "wonnx"])
def test_without_a_browser_the_reason_says_what_to_install(bare, name):
    with pytest.raises(NotRun, match="apt install chromium"):
        backends.find(name).access()


def test_a_launcher_script_leads_to_the_program_behind_it(bare):
    launcher, real = bare / "bin/chromium", bare / "lib/chromium/chromium"
    launcher.write_text("#!/bin/sh\n")
    launcher.chmod(0o755)
    with pytest.raises(NotRun):
        chromium.find()
    real.parent.mkdir(parents=True)
    real.write_bytes(b"\x7fELF")
    real.chmod(0o755)
    assert chromium.find() == real


def test_a_setting_that_names_nothing_is_not_passed_over(monkeypatch):
    monkeypatch.setenv(chromium.SETTING, "/no/such/browser")
    with pytest.raises(NotRun, match=chromium.SETTING):
        chromium.find()


def test_a_release_before_webgpu_is_not_run():
    with pytest.raises(NotRun, match=r"from 1\.17"):
        backends.find("onnxruntime-web").requirements("1.16.3")


@pytest.mark.parametrize(
    ("version", "options", "entry"),
    [
        ("1.22.0", {}, "ort.webgpu.min.js"),
        ("1.31.1", {"entry": "ort.min.js"}, "ort.min.js"),
        ("1.20.1", {"entry": "ort.min.js"}, "ort.webgpu.min.js"),
        ("1.20.1", {"entry": "ort.min.js", "provider": "wasm"}, "ort.min.js"),
        ("1.18.0", {"entry": "ort.all.bundle.min.mjs"}, "ort.all.min.js"),
        ("1.22.0-dev.20250409-89f8206ba4", {"entry": "ort.wasm.mjs"}, "ort.webgpu.mjs"),
        ("1.22.0", {"entry": "../../x.js"}, "ort.webgpu.min.js"),
    ],
)
def test_the_entry_file(version, options, entry):
    assert entry_of(version, options) == entry


def judged(message, taken, offered, kind="GPUValidationError"):
    notes = []
    adapter = Adapter("swiftshader", True, [], {"maxBufferSize": offered})
    report = {"thrown": None, "uncaptured": {"type": kind, "message": message}, "log": ""}
    with pytest.raises(Exception) as raised:
        failures.raise_if_any(
            {**report, "limits": {"maxBufferSize": taken}},
            adapter,
            lambda **told: notes.extend(told["notes"]),
        )
    return raised.value, " ".join(notes)


TOO_LARGE = "Buffer size (2147483648) exceeds the max buffer size limit (1073741824)."


def test_a_buffer_beyond_the_adapter_is_our_limit():
    error, _ = judged(TOO_LARGE, taken=1 << 30, offered=1 << 30)
    assert isinstance(error, NotRun)
    assert "1024 MiB" in str(error)


def test_a_buffer_beyond_what_the_library_asked_for_is_its_failure():
    error, notes = judged(TOO_LARGE, taken=1 << 28, offered=1 << 32)
    assert type(error).__name__ == "GPUValidationError"
    assert "maxBufferSize = 268435456" in notes


def test_running_out_of_gpu_memory_is_our_limit():
    assert isinstance(judged("vkAllocateMemory failed", 1, 1, "GPUOutOfMemoryError")[0], NotRun)

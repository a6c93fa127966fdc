"""An environment is made once and whole, whoever else asks for it or dies over it."""

import contextlib
import functools
import http.server
import os
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from runners.environments import bytecode, uv
from runners.environments.python import environment, is_cached, location
from runners.errors import NotInstallable, UnknownRelease
from runners.spec import Requirements
from tests.support.wheels import host_with_index, publish

WANTED = Requirements(("onnxruntime==1.0",))
ASKER = f"""
import logging, pathlib, sys
from runners.spec import Requirements
from runners.environments import uv
from runners.environments.python import environment
from runners.host import Host

logging.basicConfig(level=logging.INFO, stream=sys.stdout, format="%(message)s")
with environment(Host(pathlib.Path(sys.argv[1])), {WANTED!r}) as place:
    print("weighs", next(place.path.rglob("weight")).stat().st_size)
"""


@pytest.fixture
def index(tmp_path, monkeypatch):
    """An index that holds its wheel back until `go` is set, and a way to start processes that want it."""
    publish(tmp_path / "index", "1.0", size=1000)
    host = host_with_index(tmp_path, monkeypatch)
    asked, go, askers = threading.Event(), threading.Event(), []

    class Slow(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path.endswith(".whl"):
                asked.set()
                go.wait()
            with contextlib.suppress(ConnectionError):
                super().do_GET()

    def ask():
        command = [sys.executable, "-u", "-c", ASKER, host.cache]
        askers.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0))
        return askers[-1]

    handler = functools.partial(Slow, directory=tmp_path / "index")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("UV_HTTP_TIMEOUT", "600")
        yield SimpleNamespace(host=host, asked=asked, go=go, ask=ask)
        go.set()
        for asker in askers:
            asker.communicate()
        server.shutdown()


def test_of_two_that_ask_at_once_one_installs_and_both_get_it_whole(index):
    first = index.ask()
    assert index.asked.wait(120)
    second = index.ask()
    assert second.stdout.readline().startswith("Waiting for another process")
    assert not is_cached(index.host, WANTED)
    index.go.set()
    assert first.stdout.read().splitlines() == ["Installing onnxruntime==1.0", "weighs 1000"]
    assert second.stdout.read().splitlines() == ["weighs 1000"]


@pytest.mark.parametrize("with_its_uv", [True, False])
def test_what_a_killed_builder_left_is_never_used(index, with_its_uv):
    first = index.ask()
    assert index.asked.wait(120)
    (os.killpg if with_its_uv else os.kill)(first.pid, signal.SIGKILL)
    first.wait()
    half = location(index.host, WANTED)
    (half / "left-over").touch()
    assert ((half / "bin/python").exists(), is_cached(index.host, WANTED)) == (True, False)

    second = index.ask()
    if not with_its_uv:  # It is still writing there.
        assert second.stdout.readline().startswith("Waiting for another process")
    index.go.set()
    assert second.stdout.read().splitlines()[-2:] == ["Installing onnxruntime==1.0", "weighs 1000"]
    assert not (half / "left-over").exists()


@pytest.mark.parametrize("damage", ["", '{"base": "/us', "[]"])
def test_one_whose_marker_was_cut_short_is_made_again(tmp_path, monkeypatch, damage):
    publish(tmp_path / "index", "1.0")
    host = host_with_index(tmp_path, monkeypatch)
    with environment(host, WANTED) as place:
        place.path.with_suffix(".json").write_text(damage)
    assert not is_cached(host, WANTED)
    with environment(host, WANTED):
        assert is_cached(host, WANTED)


@pytest.mark.parametrize("package", ["-e .", "x @ file:///x", "./x", "x.whl", "onnxruntime==2.0"])
def test_only_names_and_versions_on_the_index_are_installed(tmp_path, monkeypatch, package):
    publish(tmp_path / "index", "1.0")
    host, wanted = host_with_index(tmp_path, monkeypatch), Requirements((package,))
    with pytest.raises(UnknownRelease), environment(host, wanted):
        pass
    assert not location(host, wanted).exists()


def test_bytecode_is_shared_only_where_the_source_is(tmp_path, monkeypatch):
    planted = f"shared/__pycache__/planted.{sys.implementation.cache_tag}.pyc"
    publish(tmp_path / "index", "1.0", name="shared", files={"shared/__init__.py": "", planted: "?"})
    for version in ("1.0", "2.0"):
        publish(tmp_path / "index", version, files={"onnxruntime/__init__.py": f"v = {version}"})
    host = host_with_index(tmp_path, monkeypatch)
    monkeypatch.setenv("UV_LINK_MODE", "hardlink")
    compiled = []
    for version in ("1.0", "2.0"):
        with environment(host, Requirements((f"onnxruntime=={version}", "shared"))) as place:
            compiled.append(sorted(place.path.glob("lib/*/site-packages/[os]*/__pycache__/*.pyc")))
    assert [old.samefile(new) for old, new in zip(*compiled, strict=True)] == [False, True]


def test_compiling_is_sandboxed_and_stopped_in_time(tmp_path, monkeypatch):
    host = host_with_index(tmp_path, monkeypatch)
    python, place = tmp_path / "base/bin/python", tmp_path / "environments/one"
    for folder in (python.parent, place / "lib"):
        folder.mkdir(parents=True)
    python.write_text(f"#!/bin/sh\ntouch {place}/outside {place}/lib/inside\nexec sleep 600\n")
    python.chmod(0o755)
    monkeypatch.setattr(bytecode, "SECONDS", 2)
    bytecode.compile_all(host, place, python)
    assert [path.name for path in place.rglob("*side")] == ["inside"]


@pytest.mark.parametrize(
    ("asked", "installed"), [("numpy", "1.0"), ("numpy<3", "1.0"), ("numpy==2.0", "2.0")]
)
def test_a_preferred_bound_yields_to_a_version_that_is_asked_for(tmp_path, monkeypatch, asked, installed):
    publish(tmp_path / "index", "1.0", "2.0", name="numpy")
    wanted = Requirements((asked,), preferred=("numpy<2",))
    with environment(host_with_index(tmp_path, monkeypatch), wanted) as place:
        assert [found.name for found in place.path.rglob("numpy-*")] == [f"numpy-{installed}.dist-info"]


def test_only_the_named_dependency_is_held_at_the_bound_that_a_release_declares(tmp_path, monkeypatch):
    publish(tmp_path / "index", "1.0", needs=("ffi>=2", "numpy>=1"))
    for name in ("ffi", "numpy"):
        publish(tmp_path / "index", "1.0", "2.0", "3.0", name=name)
    wanted = Requirements(("onnxruntime==1.0",), oldest=("ffi",))
    with environment(host_with_index(tmp_path, monkeypatch), wanted) as place:
        installed = sorted(found.stem for found in place.path.rglob("*.dist-info"))
    assert installed == ["ffi-2.0", "numpy-3.0", "onnxruntime-1.0"]


def test_two_builds_of_cudnn_are_refused(tmp_path, monkeypatch):
    for name in ("nvidia_cudnn_cu12", "nvidia_cudnn_cu13"):
        publish(tmp_path / "index", "9.0", name=name)
        (tmp_path / "index" / name).rename(tmp_path / "index" / name.replace("_", "-"))
    host = host_with_index(tmp_path, monkeypatch)
    with environment(host, Requirements(("nvidia-cudnn-cu12",))):
        pass
    both = Requirements(("nvidia-cudnn-cu12", "nvidia-cudnn-cu13"))
    with pytest.raises(NotInstallable, match="two releases of CUDA"), environment(host, both):
        pass


@pytest.mark.parametrize(
    ("uvs_own", "installed"), [("", "1.0"), ("UV_DEFAULT_INDEX", "2.0"), ("uv.toml", "2.0")]
)
def test_pips_index_is_used_unless_uv_has_its_own(tmp_path, monkeypatch, uvs_own, installed):
    pips, uvs = publish(tmp_path / "pip", "1.0"), publish(tmp_path / "index", "2.0")
    host = host_with_index(tmp_path, monkeypatch)
    monkeypatch.delenv("PIP_INDEX_URL", raising=False)
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {pips}\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    if uvs_own != "UV_DEFAULT_INDEX":
        monkeypatch.delenv("UV_DEFAULT_INDEX")
    if uvs_own == "uv.toml":
        (tmp_path / "uv.toml").write_text(f'index-url = "{uvs}"\n')
        monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
        monkeypatch.delenv("UV_NO_CONFIG")
    with environment(host, Requirements(("onnxruntime",))) as place:
        assert [found.stem for found in place.path.rglob("*.dist-info")] == [f"onnxruntime-{installed}"]


@pytest.mark.parametrize(
    ("setting", "version", "asks"),
    [(None, "3.11", True), (None, "3.9", False), ("manual", "3.9", True), ("never", "3.11", False)],
)
def test_a_python_with_wheels_is_downloaded_where_there_is_none(
    tmp_path, monkeypatch, setting, version, asks
):
    asked = []

    class Mirror(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    host = host_with_index(tmp_path, monkeypatch)
    monkeypatch.setattr(uv, "OWN_PYTHON", "3.14")
    monkeypatch.delenv("UV_PYTHON_DOWNLOADS", raising=False)
    if setting:
        monkeypatch.setenv("UV_PYTHON_DOWNLOADS", setting)
    for name in ("PATH", "PYENV_ROOT", "UV_PYTHON_INSTALL_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    with http.server.HTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("UV_PYTHON_INSTALL_MIRROR", f"http://127.0.0.1:{server.server_port}")
        assert uv.find_python(host, version) is None
        server.shutdown()
    assert any(f"cpython-{version}." in path for path in asked) == asks

"""From a stated version to an installable one, against an index in a folder."""

import dataclasses
import shutil

import pytest

from runners import backends
from runners.environments import releases as listing
from runners.environments.python import environment
from runners.errors import NotInstallable, NotRun, UnknownRelease
from runners.spec import Requirements
from tests.support.servers import free_ports
from tests.support.wheels import host_with_index, publish, wheel
from workers.releases import Resolved, resolve
from workers.releases.versions import nearest, releases_around

BACKEND = dataclasses.replace(
    backends.find("onnxruntime"), requirements=lambda version: Requirements((f"onnxruntime=={version}",))
)
RELEASES = ["1.9.0", "1.20.0", "1.20.0.post1", "1.20.2", "1.22.0"]


@pytest.fixture
def host(tmp_path, monkeypatch):
    publish(tmp_path / "index", *RELEASES, "1.23.0rc1")
    publish(tmp_path / "index", "1.24.0", tag="py3-none-win_arm64")
    return host_with_index(tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("stated", "near"),
    [
        ("1.2.0", "1.9.0"),
        ("1.20.1", "1.20.2"),
        ("1.20.9", "1.20.2"),
        ("1.22.dev0", "1.22.0"),
        ("1.20.0-dev.20240827-1d059b8702", "1.20.0"),
        ("1.21.0", "1.22.0"),
        ("2.0", "1.22.0"),
        ("8f3ab12", "1.22.0"),
        ("0012345", "1.22.0"),
        ("main", "1.22.0"),
    ],
)
def test_the_nearest_release(stated, near):
    assert nearest(stated, RELEASES) == near


def test_releases_for_an_older_python_are_listed_only_around_a_version_that_needs_them(host, monkeypatch):
    publish(host.cache.parent / "index", "1.2.0", "1.4.1", tag="cp38-none-any")
    publish(host.cache.parent / "index", "1.0.0", tag="cp37-none-any")
    monkeypatch.setattr(listing, "find_python", lambda _, version: version != "3.7")
    assert releases_around(host, BACKEND, "1.20.0") == RELEASES
    assert releases_around(host, BACKEND, "1.4.1") == ["1.2.0", "1.4.1", *RELEASES]
    assert resolve(host, BACKEND, "1.4.2") == Resolved("1.4.1", "1.4.2")
    assert resolve(host, BACKEND, "1.0.0") == Resolved("1.2.0", "1.0.0")


def test_releases_are_those_with_a_wheel_for_this_platform(host, monkeypatch):
    assert listing.releases(host, BACKEND) == RELEASES
    assert resolve(host, BACKEND, "newest") == Resolved("1.22.0")
    assert resolve(host, BACKEND, "v1.20") == Resolved("1.20.0")
    assert resolve(host, BACKEND, "1.23.0rc1") == Resolved("1.23.0rc1")
    assert resolve(host, BACKEND, "1.21.dev0") == Resolved("1.22.0", "1.21.dev0")
    with pytest.raises(
        UnknownRelease, match=r"no release 1\.24\.0 for this platform: the nearest is 1\.22\.0"
    ):
        resolve(host, BACKEND, "1.24.0", exact=True)

    monkeypatch.setenv("WHICHOP_NEWEST", "tvm@0.25.0, onnxruntime@1.21")
    assert resolve(host, BACKEND, "newest") == resolve(host, BACKEND, None) == Resolved("1.20.2")
    monkeypatch.setenv("WHICHOP_NEWEST", "onnxruntime=1.21")
    with pytest.raises(NotRun, match="WHICHOP_NEWEST"):
        resolve(host, BACKEND, "newest")


def test_the_list_is_kept_a_while_and_outlives_the_index(host, tmp_path, monkeypatch):
    listing.releases(host, BACKEND)
    publish(tmp_path / "index", "1.25.0")
    assert listing.releases(host, BACKEND)[-1] == "1.22.0"
    monkeypatch.setattr(listing, "FRESH_SECONDS", 0)
    assert listing.releases(host, BACKEND)[-1] == "1.25.0"

    monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{free_ports(1)[0]}/simple")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    assert listing.releases(host, BACKEND)[-1] == "1.25.0"
    shutil.rmtree(host.cache / "releases")
    with pytest.raises(NotInstallable, match="did not answer") as refusal:
        resolve(host, BACKEND, "1.20.0", exact=True)
    assert not isinstance(refusal.value, UnknownRelease)


def test_a_cached_release_needs_no_index(host, tmp_path):
    with environment(host, BACKEND.requirements("1.20.2")):
        shutil.rmtree(tmp_path / "index")
    assert resolve(host, BACKEND, "1.20.2", exact=True) == Resolved("1.20.2")
    assert not (host.cache / "releases").exists()


def installed(host, version):
    with environment(host, BACKEND.requirements(version)) as place:
        return place.path, [path.name for path in place.path.glob("lib/*/site-packages/*.dist-info")]


def test_an_operators_build_goes_wherever_a_version_goes(host, tmp_path):
    wheel(tmp_path / "config/whichop/dist", "1.30.0")
    own, _ = installed(host, "1.9.0")
    (tmp_path / "config/whichop/builds.toml").write_text(f"""
        onnxruntime.my-fix.wheel = "dist/*.whl"
        onnxruntime.nightly.index = "{publish(tmp_path / "nightly", "1.31.0.dev1", "1.31.0.dev2")}"
        onnxruntime.mine.environment = "{own}"
    """)
    for name, release in {"my-fix": "1.30.0", "nightly": "1.31.0.dev2", "mine": "1.9.0"}.items():
        version = resolve(host, BACKEND, name, exact=True).version
        assert version.startswith(f"{release}+{name}.")
        assert resolve(host, BACKEND, version, exact=True) == Resolved(version)
        place, packages = installed(host, version)
        assert (packages, place == own) == ([f"onnxruntime-{release}.dist-info"], name == "mine")

    before = resolve(host, BACKEND, "my-fix").version
    wheel(tmp_path / "config/whichop/dist", "1.30.0", size=5)
    assert resolve(host, BACKEND, "my-fix").version != before


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[onnxruntime.a\n", "line 1"),
        ("[ort.a]\nwheel='x'", "unknown backend"),
        ("[onnxruntime.a]\nweel='x'", "exactly one of"),
        ("[onnxruntime]\nwheel='x'", "each build is a table"),
        ("[onnxruntime.a]\nwheel='x.whl'", "is missing"),
    ],
)
def test_a_mistake_in_the_builds_file_is_named(host, tmp_path, monkeypatch, text, said):
    (tmp_path / "builds.toml").write_text(text)
    monkeypatch.setenv("WHICHOP_BUILDS_FILE", str(tmp_path / "builds.toml"))
    with pytest.raises(NotInstallable, match=said):
        resolve(host, BACKEND, "a")

"""The cache's size limits."""

import pytest

from runners.environments.eviction import size_of
from runners.environments.python import environment, is_cached, location
from runners.errors import NotInstallable
from runners.spec import Requirements
from tests.support.wheels import host_with_index, publish

MIB = 1 << 20
RELEASES = {version: Requirements((f"onnxruntime=={version}",)) for version in ("1.0", "2.0", "3.0", "4.0")}


def test_the_longest_unused_goes_first_and_never_one_in_use(tmp_path, monkeypatch):
    publish(tmp_path / "index", *RELEASES, size=MIB)
    host = host_with_index(tmp_path, monkeypatch, cache=int(3.9 * MIB))
    with environment(host, RELEASES["1.0"]) as held:
        for version in ("2.0", "3.0", "2.0", "4.0"):
            with environment(host, RELEASES[version]):
                pass
        assert next(held.path.rglob("weight")).stat().st_size == MIB
    assert [version for version, one in RELEASES.items() if is_cached(host, one)] == ["1.0", "2.0", "4.0"]
    assert size_of(host.cache) <= host.limits.cache
    with environment(host, RELEASES["3.0"]) as again:
        assert again.python.exists()


def test_an_environment_over_its_own_limit_is_refused_and_removed(tmp_path, monkeypatch):
    publish(tmp_path / "index", "1.0", size=2 * MIB)
    host = host_with_index(tmp_path, monkeypatch, environment=MIB)
    with pytest.raises(NotInstallable, match="take more than"), environment(host, RELEASES["1.0"]):
        pass
    assert not location(host, RELEASES["1.0"]).exists()

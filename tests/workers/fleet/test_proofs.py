"""What a worker remembers of a backend that it could not try."""

import pytest

from runners.errors import IndexDown
from runners.settings import FleetSettings
from tests.support.inline_service import download_site
from tests.support.wheels import host_with_index
from workers.fleet.proofs import Proofs


def test_an_index_that_is_down_is_not_held_against_a_backend(tmp_path, monkeypatch):
    host = host_with_index(tmp_path, monkeypatch)
    proofs = Proofs(host, ("cpu",), FleetSettings(data_dir=tmp_path, disk_floor_gib=0.001))
    with download_site(tmp_path / "site") as site:
        monkeypatch.setenv("UV_DEFAULT_INDEX", site.url)
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        site.down = True
        with pytest.raises(IndexDown, match="503"):
            proofs.refusal("onnxruntime", "cpu")
        assert "did not answer" in proofs.summary()[1]["onnxruntime"]
        site.down = False
        assert "could not be installed" in proofs.refusal("onnxruntime", "cpu")

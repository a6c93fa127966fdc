"""The store, on a folder and on a real S3 server."""

import os
import time
from dataclasses import replace

import pytest

from runners.settings import DAY, GIB, FleetSettings
from tests.support.servers import free_ports, s3_server
from workers.contracts.messages import BadMessage, Blob, new_token
from workers.fleet.files import MissingFile, NoRoom, StoreUnavailable, free_disk, open_store
from workers.fleet.files import store as store_module


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    url = ""
    if request.param == "s3":
        url = request.getfixturevalue("s3").url.replace("/jobs", f"/{new_token()}")
    return open_store(FleetSettings(data_dir=tmp_path / "data", files_url=url, disk_floor_gib=1 / GIB))


def folder_of(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return path


def with_settings(store, **changes):
    return open_store(replace(store.settings, **changes))


def test_a_folder_comes_back_the_same_and_equal_files_are_stored_once(store, tmp_path):
    large = os.urandom(9 << 20)  # over the size at which S3 uploads come in parts
    files = {"files/модель 1.onnx": large, "prepared/0/model.onnx": large, "files/empty": b""}
    manifest = store.save("job", folder_of(tmp_path / "here", files))
    store.copy("job", manifest, "case")
    store.delete("job")

    store.restore("case", manifest, tmp_path / "there")

    assert {name: (tmp_path / "there" / name).read_bytes() for name in manifest} == files
    assert [stored.scope for stored in store.storage.contents()] == ["case", "case"]
    with pytest.raises(MissingFile, match="no longer stored"):
        store.restore("job", manifest, tmp_path / "gone")


def test_links_pipes_and_skipped_files_stay_behind(store, tmp_path):
    outside = folder_of(tmp_path / "outside", {"planted": b"secret"})
    job = folder_of(tmp_path / "job", {"old": b"1", "new": b"2"})
    (job / "file-link").symlink_to(outside / "planted")
    (job / "folder-link").symlink_to(outside)
    os.mkfifo(job / "pipe")
    assert list(store.save("job", job, skip={"old"})) == ["new"]


def test_a_file_that_was_replaced_in_storage_is_refused(store, tmp_path):
    manifest = store.save("job", folder_of(tmp_path / "job", {"a": b"right"}))
    store.delete("job")
    store.storage.put("job", manifest["a"].digest, folder_of(tmp_path, {"b": b"wrong"}) / "b")
    with pytest.raises(MissingFile, match="damaged"):
        store.restore("job", manifest, tmp_path / "there")


def test_the_oldest_go_first_when_over_quota_and_all_when_expired(store, tmp_path, monkeypatch):
    job = folder_of(tmp_path / "job", {"a": bytes(100)})
    for scope in ("1-kept", "2-old", "3-new"):
        store.save(scope, job)
        time.sleep(0.02)
    store.storage.put("backups", "not-ours.tar", job / "a")
    now = time.time()

    assert with_settings(store, files_quota_gib=1 / GIB).tidy() == []  # just written
    monkeypatch.setattr(store_module.time, "time", lambda: now + DAY)
    assert store.tidy() == []
    assert with_settings(store, files_quota_gib=250 / GIB).tidy(keep={"1-kept"}) == ["2-old"]
    assert with_settings(store, files_expiry_days=0.5).tidy(keep={"1-kept"}) == ["3-new"]
    assert {stored.scope for stored in store.storage.contents()} == {"1-kept", "backups"}


def test_nothing_is_written_under_the_floor(tmp_path):
    store = open_store(
        FleetSettings(data_dir=tmp_path / "data", disk_floor_gib=2 * free_disk(tmp_path) / GIB)
    )
    with pytest.raises(NoRoom, match="WHICHOP_DISK_FLOOR_GIB"):
        store.save("job", folder_of(tmp_path / "job", {"a": b"1"}))
    with pytest.raises(NoRoom):
        store.restore("job", {}, tmp_path / "there")
    assert [path.name for path in tmp_path.iterdir()] == ["job"]


@pytest.mark.parametrize("path", ["../a", "/a", "a/../../b", "a//b", "", "a\0"])
def test_a_path_cannot_leave_the_folder(tmp_path, path):
    with pytest.raises(BadMessage, match="not a path inside"):
        open_store(FleetSettings(data_dir=tmp_path)).restore(
            "job", {path: Blob("0" * 64, 0)}, tmp_path / "job"
        )


@pytest.mark.parametrize("scope", ["", "..", "a/b"])
def test_a_scope_cannot_name_another_folder(tmp_path, scope):
    with pytest.raises(ValueError, match="matching regex"):
        open_store(FleetSettings(data_dir=tmp_path / "data")).delete(scope)


def test_a_wrong_key_and_a_server_that_is_away_are_reported_without_the_key(s3, tmp_path):
    away = f"{s3.url.rpartition(':')[0]}:{free_ports(1)[0]}"
    for url in (s3.url.replace(s3.secret, "wrong-secret"), away):
        with pytest.raises(StoreUnavailable, match="the bucket whichop cannot be used") as caught:
            open_store(FleetSettings(data_dir=tmp_path, files_url=url)).storage.check()
        assert "wrong-secret" not in str(caught.value) and s3.secret not in str(caught.value)


def test_a_bucket_needs_its_own_keys(tmp_path, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    with pytest.raises(ValueError, match="needs keys"):
        open_store(FleetSettings(data_dir=tmp_path, files_url="s3://bucket?endpoint=http://127.0.0.1:9"))

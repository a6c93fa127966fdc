"""Local files, names and external data."""

import pytest

LINK = "https://files.example.org/m/net.onnx"


@pytest.mark.parametrize(
    "link",
    [LINK, "https://github.com/user-attachments/files/1/net.onnx.txt", "https://drive.google.com/open?id=1a"],
)
def test_local_file_stands_in_for_its_link(sites, fetch, model, tmp_path, link):
    (tmp_path / "net.onnx").write_bytes(model())
    files, found = fetch(link, local=[tmp_path / "net.onnx"])
    assert files == {"net.onnx": model()}
    assert not found.failures
    assert not sites.requests


def test_offline_fetches_nothing_and_is_not_the_reporters_fault(sites, fetch):
    _, found = fetch(LINK, offline=True)
    assert [(failure.url, failure.ours) for failure in found.failures] == [(LINK, True)]
    assert not sites.requests


def test_local_model_brings_its_external_data_and_a_folder_its_tree(fetch, model, tmp_path):
    (tmp_path / "case" / ".git").mkdir(parents=True)
    contents = {"net.onnx": model(location="w.bin"), "w.bin": b"w", "case/in.npy": b"i"}
    for name, data in (contents | {"other.bin": b"o", "case/.git/HEAD": b"h"}).items():
        (tmp_path / name).write_bytes(data)
    assert fetch("", local=[tmp_path / "net.onnx", tmp_path / "case"])[0] == contents


def test_external_data_comes_from_beside_the_model(sites, fetch, model):
    name = "weights/" + "w" * 150
    sites.pages |= {"files.example.org/m/net.onnx": model(location=name), f"files.example.org/m/{name}": b"w"}
    assert fetch(LINK)[0][name] == b"w"


@pytest.mark.parametrize("location", ["../../secret", "/etc/passwd", "C:\\secret"])
def test_external_data_may_not_leave_the_folder(sites, fetch, model, location):
    sites.pages["files.example.org/m/net.onnx"] = model(location=location)
    files, found = fetch(LINK)
    assert list(files) == ["net.onnx"]
    assert "points outside" in found.failures[0].reason
    assert len(sites.requests) == 1


def test_name_in_a_link_may_not_leave_the_folder(sites, fetch, model, tmp_path):
    sites.pages["files.example.org/..%2F..%2Fnet.onnx"] = model()
    files, found = fetch("https://files.example.org/..%2F..%2Fnet.onnx")
    assert not files
    assert "points outside" in found.failures[0].reason
    assert not (tmp_path / "net.onnx").exists()


def test_two_files_of_one_name_are_both_kept_and_a_dead_link_blocks_neither(sites, fetch, model):
    sites.pages |= {"a.example.org/net.onnx": model("a"), "b.example.org/net.onnx": model("b")}
    files, found = fetch(
        "https://a.example.org/net.onnx https://a.example.org/in.npz https://b.example.org/net.onnx"
    )
    assert files == {"net.onnx": model("a"), "2/net.onnx": model("b")}
    assert [failure.reason for failure in found.failures] == ["the link to `in.npz` is gone or private"]


def test_links_past_the_limit_are_named(sites, fetch, model):
    places = [f"files.example.org/m{number}.onnx" for number in range(18)]
    sites.pages |= dict.fromkeys(places, model())
    files, found = fetch("\n".join(f"https://{place}" for place in places))
    assert len(files) == len(sites.requests) == 16
    assert [(failure.url, failure.reason, failure.ours) for failure in found.failures] == [
        (f"https://{place}", "only the first 16 links of a report are fetched", True) for place in places[16:]
    ]

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pytest

from workers.contracts.paths import Refused, inside
from workers.prepare.inventory import take_inventory
from workers.prepare.unpack import Unpacker, UnpackLimits


def zipped(*members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members:
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(*members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in members:
            member = tarfile.TarInfo(name)
            if isinstance(data, str):
                member.type, member.linkname, data = tarfile.SYMTYPE, data, b""
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


@pytest.fixture
def opened(tmp_path):
    def opened(data, name="case.zip", **limits):
        (tmp_path / name).write_bytes(data)
        files = Unpacker(UnpackLimits(**limits)).unpack(tmp_path / name, tmp_path / "out")
        return {path.relative_to(tmp_path).as_posix(): path.read_bytes() for path in files}

    return opened


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_nested_archives_keep_their_tree(opened, compress):
    inner = compress(tarred(("m/net.onnx", b"model")))
    outer = zipped(("a/inner.tar.gz", inner), ("__MACOSX/._a", b"x"), ("a\\run.py", b"code"))
    assert opened(outer, "misnamed.txt") == {"out/a/m/net.onnx": b"model", "out/a/run.py": b"code"}


def test_single_compressed_file_loses_its_extension(opened):
    assert opened(gzip.compress(b"model"), "net.onnx.gz") == {"out/net.onnx": b"model"}


def test_compressed_file_under_its_plain_name(opened):
    assert list(opened(zipped(("net.onnx", gzip.compress(b"model")))).values()) == [b"model"]


def test_other_files_and_npz_stay_whole(opened):
    assert list(opened(b"model", "net.onnx")) == ["net.onnx"]
    assert list(opened(zipped(("in.npz", zipped(("x.npy", b"x")))))) == ["out/in.npz"]


def test_links_are_left_out(opened, tmp_path):
    assert opened(tarred(("up", str(tmp_path)), ("up/planted", b"x"))) == {"out/up/planted": b"x"}
    assert not (tmp_path / "planted").exists()


def encrypted():
    data = bytearray(zipped(("a", b"x")))
    data[data.index(b"PK\x01\x02") + 8] |= 1
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "limits", "reason"),
    [
        (zipped(("../planted", b"x")), {}, "points outside"),
        (zipped(("..\\planted", b"x")), {}, "points outside"),
        (zipped(("/planted", b"x")), {}, "points outside"),
        (tarred(("a/../../planted", b"x")), {}, "points outside"),
        (zipped(("a/" * 40 + "b", b"x")), {}, "not a usable file name"),
        (zipped(("a", b"x"), ("a/b", b"x")), {}, "both a file and a folder"),
        (
            zipped(("a", bytes(600)), ("b.gz", gzip.compress(bytes(600)))),
            {"size": 1000},
            "unpacks to more than",
        ),
        (zipped(*((str(n), b"x") for n in range(4))), {"files": 3}, "more than 3 files"),
        (zipped(*((f".git/{n}", b"x") for n in range(4))), {"entries": 3}, "more than 3 entries"),
        (zipped(("b", zipped(("c", zipped(("d", b"x")))))), {"depth": 2}, "more than 2 deep"),
        (zipped(("a", b"x" * 99))[:-30], {}, "cut short"),
        (gzip.compress(b"x" * 99)[:-9], {}, "cut short"),
        (encrypted(), {}, "needs a password"),
        (b"7z\xbc\xaf\x27\x1c....", {}, "7z"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(opened, tmp_path, data, limits, reason):
    with pytest.raises(Refused, match=reason):
        opened(data, **limits)
    assert not (tmp_path / "planted").exists()


def test_what_is_left_out_does_not_count_as_a_file(opened):
    litter = [(f"repo/.git/objects/{n}", b"x") for n in range(5)]
    assert list(opened(zipped(("repo/", b""), *litter, ("repo/net", b"x")), files=1)) == ["out/repo/net"]


def inventory_of(folder, data):
    (folder / "case.zip").write_bytes(data)
    return take_inventory(("case.zip",), folder, folder / "out")


def test_a_damaged_member_takes_no_other_with_it_and_is_named_if_a_run_could_need_it(tmp_path):
    cut = gzip.compress(b"x" * 99)[:-9]
    data = bytearray(zipped(("first.log", b"x" * 99), ("run.log.gz", cut), ("in.npy.gz", cut), ("net", b"x")))
    data[data.index(b"PK\x01\x02") + 16] ^= 1  # the first one's checksum
    found = inventory_of(tmp_path, data)
    assert [path.name for path in (tmp_path / "out").rglob("*") if path.is_file()] == ["net"]
    assert [item.name for item in found.items] == ["net"]
    assert [reason.partition(" is damaged")[0] for reason in found.refusals] == ["`in.npy` in `case.zip`"]


def test_the_limit_on_size_is_a_setting(tmp_path, monkeypatch):
    monkeypatch.setenv("WHICHOP_UNPACK_MAX_GIB", "0.001")
    found = inventory_of(tmp_path, zipped(("zeros", bytes(2 << 20))))
    assert found.refusals == ("`case.zip` unpacks to more than 0.001 GiB",)


def test_a_reports_archives_share_the_limit(tmp_path):
    (tmp_path / "zeros.gz").write_bytes(gzip.compress(bytes(600)))
    unpacker = Unpacker(UnpackLimits(size=1000))
    assert unpacker.unpack(tmp_path / "zeros.gz", tmp_path / "first")
    with pytest.raises(Refused, match="unpacks to more than"):
        unpacker.unpack(tmp_path / "zeros.gz", tmp_path / "second")


def test_inside_follows_links(tmp_path):
    (tmp_path / "job").mkdir()
    (tmp_path / "job" / "up").symlink_to(tmp_path)
    assert inside(tmp_path / "job", "a\\b") == tmp_path / "job" / "a" / "b"
    with pytest.raises(Refused):
        inside(tmp_path / "job", "up/secret")

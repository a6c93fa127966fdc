"""Unpack strangers' archives, nested ones too, within limits and never outside the folder given."""

import bz2
import errno
import gzip
import io
import lzma
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from workers.contracts.paths import Refused, inside
from workers.contracts.text import quoted
from workers.prepare.kinds import ARCHIVES, FileKind, kind_of


@dataclass(frozen=True)
class UnpackLimits:
    # A 2 GB model with its external data, inputs and a second copy to compare with.
    size: int = 8 << 30
    # A zipped project with its virtual environment left out has a few hundred.
    files: int = 10_000
    # The deepest seen is a .tar.gz, zipped to be attached: three layers.
    depth: int = 5


_Stream = IO[bytes] | io.BufferedIOBase
_Members = Iterator[tuple[str, _Stream | None]]  # None: a member that holds no file

_OPENERS: dict[FileKind, Callable[[Path], _Stream]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, EOFError)
_LITTER = re.compile(r"(^|/)(__MACOSX/|\._|\.DS_Store$|\.git/|__pycache__/|Thumbs\.db$)")
_CHUNK = 1 << 20


@dataclass
class Unpacker:
    """Opens one report's archives, which share its limits."""

    limits: UnpackLimits = UnpackLimits()
    name: str = ""  # of the archive in hand
    size: int = 0
    files: int = 0

    def unpack(self, path: Path, into: Path) -> list[Path]:
        """The files in an archive, written under `into`. Any other file comes back as it is."""
        self.name = path.name
        return self._expand(path, into, depth=0)

    def _expand(self, path: Path, into: Path, depth: int) -> list[Path]:
        kind = kind_of(path)
        if kind == "unsupported-archive" and not depth:
            raise self._refusal("is a 7z, RAR or zstd archive, and only zip and tar archives are read")
        if kind not in ARCHIVES:
            return [path]
        if depth >= self.limits.depth:
            raise self._refusal(f"nests archives more than {self.limits.depth} deep")
        found = []
        for member in self._extract(path, kind, into):
            inner = self._expand(member, member.parent, depth + 1)
            if inner != [member]:
                member.unlink()
            found += inner
        return found

    def _extract(self, path: Path, kind: FileKind, into: Path) -> list[Path]:
        written = []
        try:
            for name, stream in _members(path, kind):
                self.files += 1
                if self.files > self.limits.files:
                    raise self._refusal(f"holds more than {self.limits.files:,} files")
                target = inside(into, name)
                if stream is not None and target != into and not _LITTER.search(name):
                    written.append(self._write(stream, _unused(target)))
        except (FileExistsError, NotADirectoryError):
            raise self._refusal("uses one name for both a file and a folder") from None
        except NotImplementedError:
            raise self._refusal("is split or compressed in a way that cannot be read") from None
        except _Encrypted:
            raise self._refusal("needs a password") from None
        except (*_DAMAGE, ValueError, OSError) as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL, errno.ENAMETOOLONG):
                raise  # our disk, not their archive
            raise self._refusal("is damaged, cut short or one part of a split archive") from None
        return written

    def _write(self, stream: _Stream, target: Path) -> Path:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as file:
            # Counted as it is written, since the sizes in headers may lie.
            while chunk := stream.read(_CHUNK):
                self.size += len(chunk)
                if self.size > self.limits.size:
                    raise self._refusal(f"unpacks to more than {self.limits.size / (1 << 30):.3g} GiB")
                file.write(chunk)
        return target

    def _refusal(self, what: str) -> Refused:
        return Refused(f"{quoted(self.name)} {what}")


class _Encrypted(Exception):
    pass


def _members(path: Path, kind: FileKind) -> _Members:
    if kind == "zip":
        yield from _zip_members(path)
    elif kind == "tar":
        yield from _tar_members(path)
    else:
        name = re.sub(
            r"\.(t(?=[gbx]))?(gz|gzip|bz2|xz)(\.txt)?$", lambda m: ".tar" if m[1] else "", path.name
        )
        with _OPENERS[kind](path) as stream:
            yield name or "unpacked", stream


def _zip_members(path: Path) -> _Members:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if member.flag_bits & 1:
                raise _Encrypted
            if member.is_dir() or member.filename.endswith("\\") or stat.S_ISLNK(member.external_attr >> 16):
                yield member.filename, None
                continue
            with archive.open(member) as stream:
                yield member.filename, stream


def _tar_members(path: Path) -> _Members:
    with tarfile.open(path, "r:") as archive:
        for member in archive:
            # Links and devices are left out. `tar -P` keeps a leading slash, which tar itself drops.
            yield member.name.lstrip("/"), archive.extractfile(member) if member.isreg() else None


def _unused(path: Path) -> Path:
    """The path, or else the same name in a numbered folder, so that scripts still find the file."""
    candidate, count = path, 1
    while candidate.exists():
        count += 1
        candidate = path.parent / f"copy-{count}" / path.name
    return candidate

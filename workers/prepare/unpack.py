"""Unpack strangers' archives, nested ones too, within limits and never outside the folder given.

7z, RAR, zstd, split and encrypted archives are refused. Sizes are counted as files are written, since
headers can lie.
"""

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
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

from runners.settings import GIB, LocalSettings
from workers.contracts.paths import Refused, inside
from workers.contracts.text import quoted
from workers.prepare.kinds import ARCHIVES, FileKind, kind_of


@dataclass(frozen=True)
class UnpackLimits:
    size: int = int(LocalSettings.unpack_max_gib * GIB)
    # A zipped project with its virtual environment left out has a few hundred.
    files: int = 10_000
    # With the folders, links and `.git` files that are left out. Each takes half a kilobyte of memory.
    entries: int = 1_000_000
    # The deepest seen is a .tar.gz, zipped to be attached: three layers.
    depth: int = 5


_Stream = IO[bytes] | io.BufferedIOBase
_Members = Iterator[tuple[str, Callable[[], _Stream] | None]]  # None: a member that holds no file

_OPENERS: dict[FileKind, Callable[[Path], _Stream]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, EOFError)
_LITTER = re.compile(r"(^|/)(__MACOSX/|\._|\.DS_Store$|\.git/|__pycache__/|Thumbs\.db$)")
_CHUNK = 1 << 20


class _Unreadable(Exception):
    """One archive or one member of it. The message says why, with no subject."""


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except NotImplementedError:
        raise _Unreadable("is split or compressed in a way that cannot be read") from None
    except (*_DAMAGE, ValueError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL, errno.ENAMETOOLONG):
            raise  # our disk, not their archive
        raise _Unreadable("is damaged, cut short or one part of a split archive") from None


@dataclass
class Unpacker:
    """Opens one report's archives, which share its limits."""

    limits: UnpackLimits = UnpackLimits()
    name: str = ""  # of the archive in hand
    size: int = 0
    files: int = 0
    entries: int = 0
    # Members of the archive in hand that could not be read: the name, and why.
    unreadable: list[tuple[str, str]] = field(default_factory=list)
    _copies: Counter[Path] = field(default_factory=Counter)

    def unpack(self, path: Path, into: Path) -> list[Path]:
        """The files in an archive, written under `into`. Any other file comes back as it is."""
        self.name, self.unreadable = path.name, []
        try:
            found = self._expand(path, into, depth=0)
        except _Unreadable as reason:
            raise self._refusal(str(reason)) from None
        except (FileExistsError, NotADirectoryError):
            raise self._refusal("uses one name for both a file and a folder") from None
        if self.unreadable and not found:
            raise self._refusal(self.unreadable[0][1])
        return found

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
            with self._member(member):
                inner = self._expand(member, member.parent, depth + 1)
                if inner != [member]:
                    member.unlink()
                found += inner
        return found

    @contextmanager
    def _member(self, path: Path) -> Iterator[None]:
        """One that cannot be read is left out, and takes no other with it."""
        try:
            yield
        except _Unreadable as reason:
            path.unlink(missing_ok=True)
            self.unreadable.append((path.name, str(reason)))

    def _extract(self, path: Path, kind: FileKind, into: Path) -> list[Path]:
        written = []
        with _reading():
            for name, opener in _members(path, kind):
                self.entries += 1
                if self.entries > self.limits.entries:
                    raise self._refusal(f"holds more than {self.limits.entries:,} entries")
                if opener is None or _LITTER.search(name) or (target := inside(into, name)) == into:
                    continue
                self.files += 1
                if self.files > self.limits.files:
                    raise self._refusal(f"holds more than {self.limits.files:,} files")
                target = self._unused(target)
                with self._member(target), _reading(), opener() as stream:
                    written.append(self._write(stream, target))
        return written

    def _unused(self, path: Path) -> Path:
        """The path, or else the same name in a numbered folder, so that scripts still find the file."""
        candidate = path
        while candidate.exists():
            self._copies[path] += 1
            candidate = path.parent / f"copy-{self._copies[path] + 1}" / path.name
        return candidate

    def _write(self, stream: _Stream, target: Path) -> Path:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as file:
            # Counted as it is written, since the sizes in headers may lie.
            while chunk := stream.read(_CHUNK):
                self.size += len(chunk)
                if self.size > self.limits.size:
                    raise self._refusal(f"unpacks to more than {self.limits.size / GIB:.3g} GiB")
                file.write(chunk)
        return target

    def _refusal(self, what: str) -> Refused:
        return Refused(f"{quoted(self.name)} {what}")


def _members(path: Path, kind: FileKind) -> _Members:
    if kind == "zip":
        yield from _zip_members(path)
    elif kind == "tar":
        yield from _tar_members(path)
    else:
        name = re.sub(
            r"\.(t(?=[gbx]))?(gz|gzip|bz2|xz)(\.txt)?$", lambda m: ".tar" if m[1] else "", path.name
        )
        yield name or "unpacked", partial(_OPENERS[kind], path)


def _zip_members(path: Path) -> _Members:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if member.is_dir() or member.filename.endswith("\\") or stat.S_ISLNK(member.external_attr >> 16):
                yield member.filename, None
            else:
                yield member.filename, partial(_open_zipped, archive, member)


def _open_zipped(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> _Stream:
    if member.flag_bits & 1:
        raise _Unreadable("needs a password")
    return archive.open(member)


def _tar_members(path: Path) -> _Members:
    with tarfile.open(path, "r:") as archive:
        for member in archive:
            # Links and devices are left out. `tar -P` keeps a leading slash, which tar itself drops.
            yield (
                member.name.lstrip("/"),
                partial(archive.fileobject, archive, member) if member.isreg() else None,
            )

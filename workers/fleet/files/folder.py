"""Storage in a folder, for one machine or a shared file system."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from workers.fleet.files.disk import need_room
from workers.fleet.files.errors import MissingFile
from workers.fleet.files.storage import CHUNK, StoredFile


class Folder:
    def __init__(self, root: Path, floor: int) -> None:
        self._root = root
        self._floor = floor

    def put(self, scope: str, name: str, source: Path) -> None:
        target = self._root / scope / name
        if target.exists():
            target.touch()
            return
        need_room(self._root, self._floor, source.stat().st_size)
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        target.parent.mkdir(exist_ok=True)
        # A killed writer leaves only a partial file under another name, which goes with its scope.
        handle, partial = tempfile.mkstemp(dir=target.parent, prefix="partial-")
        try:
            shutil.copyfile(source, partial)
            os.fsync(handle)
            Path(partial).replace(target)
        finally:
            os.close(handle)
            Path(partial).unlink(missing_ok=True)

    def get(self, scope: str, name: str) -> Iterator[bytes]:
        try:
            with (self._root / scope / name).open("rb") as file:
                while chunk := file.read(CHUNK):
                    yield chunk
        except FileNotFoundError:
            raise MissingFile("a file of this job is no longer stored") from None

    def delete(self, scope: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._root / scope)

    def contents(self) -> Iterator[StoredFile]:
        for path in self._root.glob("*/*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                yield StoredFile(path.parent.name, path.name, status.st_size, status.st_mtime)

    def check(self) -> None:
        need_room(self._root, self._floor)

"""Moves jobs' folders between machines, and keeps what is stored within its quota and age."""

from __future__ import annotations

import hashlib
import re
import tempfile
import time
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec

from runners.settings import DAY, GIB, FleetSettings
from workers.contracts.messages import Blob, Manifest, Token, check_manifest
from workers.fleet.files.disk import need_room
from workers.fleet.files.errors import MissingFile
from workers.fleet.files.folder import Folder
from workers.fleet.files.storage import Storage

# Files are stored a moment before the database names them, so the quota never takes the newest.
_GRACE_SECONDS = 600
# Anything else in the folder or the bucket is someone else's, and is never deleted.
_OURS = re.compile(r"[0-9A-Za-z][0-9A-Za-z_-]{0,127}/(?:[0-9a-f]{64}|partial-\w+)")


def _checked(scope: str) -> str:
    return msgspec.convert(scope, Token)


@dataclass(frozen=True)
class Store:
    """Files by their digest. Each scope has its own copies, so deleting one leaves nothing of it."""

    storage: Storage
    settings: FleetSettings

    def save(self, scope: str, folder: Path, skip: Container[str] = ()) -> Manifest:
        """Stores the regular files under `folder`, but for the paths in `skip`. Links are not followed."""
        files = {}
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder).as_posix()
            if name in skip or path.is_symlink() or not path.is_file():
                continue
            with path.open("rb") as file:
                files[name] = Blob(hashlib.file_digest(file, "sha256").hexdigest(), path.stat().st_size)
        check_manifest(files)
        for digest, name in {blob.digest: name for name, blob in files.items()}.items():
            self.storage.put(_checked(scope), digest, folder / name)
        return files

    def read(self, scope: str, blob: Blob) -> Iterator[bytes]:
        """The file in pieces. Raises MissingFile, at the latest after the last, if it has been altered."""
        digest, size = hashlib.sha256(), 0
        for chunk in self.storage.get(_checked(scope), blob.digest):
            digest.update(chunk)
            size += len(chunk)
            if size > blob.size:
                break
            yield chunk
        if Blob(digest.hexdigest(), size) != blob:
            raise MissingFile("a stored file of this job is damaged")

    def restore(self, scope: str, files: Manifest, folder: Path) -> None:
        check_manifest(files)
        need_room(folder, self.settings.floor, sum(blob.size for blob in files.values()))
        folder.mkdir(parents=True, exist_ok=True)
        for name, blob in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("wb") as file:
                file.writelines(self.read(scope, blob))

    def copy(self, scope: str, files: Manifest, to_scope: str) -> None:
        self.settings.data_dir.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.settings.data_dir, prefix="copy-") as folder:
            self.restore(scope, files, Path(folder))
            self.save(to_scope, Path(folder))

    def delete(self, scope: str) -> None:
        self.storage.delete(_checked(scope))

    def tidy(self, keep: Container[str] = ()) -> list[str]:
        """Deletes the scopes that have expired, then the oldest until the rest fit. Returns them."""
        sizes: Counter[str] = Counter()
        written: dict[str, float] = {}
        for stored in self.storage.contents():
            if _OURS.fullmatch(f"{stored.scope}/{stored.name}"):
                sizes[stored.scope] += stored.size
                written[stored.scope] = max(written.get(stored.scope, 0), stored.written)
        total, deleted = sizes.total(), []
        for scope in sorted(written, key=written.__getitem__):
            age = time.time() - written[scope]
            crowded = total > self.settings.files_quota_gib * GIB and age > _GRACE_SECONDS
            if scope not in keep and (crowded or age > self.settings.files_expiry_days * DAY):
                self.delete(scope)
                total -= sizes[scope]
                deleted.append(scope)
        return deleted


def open_store(settings: FleetSettings) -> Store:
    """Raises ValueError for an address that cannot be used. Nothing is contacted yet."""
    url = settings.files_url
    if urlsplit(url).scheme == "s3":
        # boto3 takes a third of a second to import.
        from workers.fleet.files.bucket import Bucket

        return Store(Bucket(url), settings)
    if url.startswith("file:"):
        url = unquote(urlsplit(url).path)
    root = Path(url).expanduser().resolve() if url else settings.data_dir / "files"
    return Store(Folder(root, settings.floor), settings)

"""What the store needs of a folder or a bucket."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

CHUNK = 1 << 20


class StoredFile(NamedTuple):
    scope: str
    name: str
    size: int
    written: float


class Storage(Protocol):
    def put(self, scope: str, name: str, source: Path) -> None:
        """Stores the whole file or nothing."""

    def get(self, scope: str, name: str) -> Iterator[bytes]: ...

    def delete(self, scope: str) -> None: ...

    def contents(self) -> Iterator[StoredFile]: ...

    def check(self) -> None:
        """Raises OSError, with the reason, if nothing could be stored now."""

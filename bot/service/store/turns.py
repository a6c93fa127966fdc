"""Makes SQLite's writers take turns.

SQLite's own wait polls ever more slowly, so the bot's busy threads would starve the listener for seconds.
"""

from __future__ import annotations

import fcntl
import sqlite3
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any

WRITES = ("INSERT", "UPDATE", "DELETE")
# Writes take milliseconds, so a longer wait means a stalled disk.
PATIENCE_SECONDS = 30

# By database. Only one thread of a process queues for the file, so processes alternate.
_queues: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


class TurnTaking(sqlite3.Connection):
    """Holds its turn from its first write until the transaction ends."""

    def __init__(self, database: str, *arguments: Any, **options: Any) -> None:
        self._queue, self._has_turn = _queues[database], False
        self._file = Path(f"{database}-turn").open("a")  # noqa: SIM115
        super().__init__(database, *arguments, **options)

    def take_turn(self) -> None:
        if not self._has_turn:
            if not self._queue.acquire(timeout=PATIENCE_SECONDS):
                raise sqlite3.OperationalError("database is locked")
            self._has_turn = True
            fcntl.flock(self._file, fcntl.LOCK_EX)

    def _end_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            fcntl.flock(self._file, fcntl.LOCK_UN)
            self._queue.release()

    def commit(self) -> None:
        try:
            super().commit()
        finally:
            self._end_turn()

    def rollback(self) -> None:
        try:
            super().rollback()
        finally:
            self._end_turn()

    def close(self) -> None:
        super().close()
        self._end_turn()
        self._file.close()


def before_execute(_: object, cursor: Any, statement: str, *__: object) -> None:
    if statement.startswith(WRITES):
        cursor.connection.take_turn()

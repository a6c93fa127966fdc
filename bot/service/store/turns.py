"""Makes SQLite's writers take turns.

SQLite's own wait polls ever more slowly, so the bot's busy threads would starve the listener for seconds.
"""

from __future__ import annotations

import sqlite3
import threading
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from runners.locks import locked

WRITES = ("INSERT", "UPDATE", "DELETE")
# Writes take milliseconds, so a longer wait means a stalled disk.
PATIENCE_SECONDS = 30

# By database. Only one thread of a process queues for the file, so processes alternate.
_queues: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


class TurnTaking(sqlite3.Connection):
    """Holds its turn from its first write until the transaction ends."""

    def __init__(self, database: str, *arguments: Any, **options: Any) -> None:
        self._queue, self._file = _queues[database], Path(f"{database}-turn")
        self._has_turn, self._turn = False, ExitStack()
        super().__init__(database, *arguments, **options)

    def take_turn(self) -> None:
        if not self._has_turn:
            if not self._queue.acquire(timeout=PATIENCE_SECONDS):
                raise sqlite3.OperationalError("database is locked")
            self._has_turn = True
            self._turn.callback(setattr, self, "_has_turn", False)
            self._turn.callback(self._queue.release)
            self._turn.enter_context(locked(self._file))

    def commit(self) -> None:
        with self._turn:
            super().commit()

    def rollback(self) -> None:
        with self._turn:
            super().rollback()

    def close(self) -> None:
        with self._turn:
            super().close()


def before_execute(_: object, cursor: Any, statement: str, *__: object) -> None:
    if statement.startswith(WRITES):
        cursor.connection.take_turn()

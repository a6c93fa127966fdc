"""Named locks among all who share the database. One dies with its holder, so none needs an expiry."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from sqlalchemy import Engine, func, select, text

from runners.locks import locked


@contextmanager
def _file_lock(engine: Engine, key: int, wait: bool) -> Iterator[bool]:
    folder = Path(f"{engine.url.database}-locks")
    folder.mkdir(exist_ok=True)
    path = folder / f"{key:x}"
    while True:
        with ExitStack() as stack:
            try:
                descriptor = stack.enter_context(locked(path, wait=wait))
            except BlockingIOError:
                yield False
                return
            # A holder unlinks its file, so that the folder does not grow. Who waited for it starts again.
            if os.fstat(descriptor).st_nlink:
                stack.callback(path.unlink, missing_ok=True)
                yield True
                return


@contextmanager
def _advisory_lock(engine: Engine, key: int, wait: bool) -> Iterator[bool]:
    # It lasts as long as this transaction, which makes it work through a connection pooler too.
    with engine.begin() as connection:
        # The server notices within a minute that the holder's machine has vanished.
        connection.execute(
            text("SET LOCAL tcp_keepalives_idle = 30; SET LOCAL tcp_keepalives_interval = 10; SET LOCAL "
                 "tcp_keepalives_count = 3; SET LOCAL idle_in_transaction_session_timeout = 0")
        )  # fmt: skip
        if wait:
            connection.execute(select(func.pg_advisory_xact_lock(key)))
        yield wait or bool(connection.scalar(select(func.pg_try_advisory_xact_lock(key))))


def hold(engine: Engine, name: str, wait: bool = True) -> AbstractContextManager[bool]:
    """Gives whether the lock is held, which it always is with `wait`. Not re-entrant."""
    key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) >> 1
    lock = _file_lock if engine.dialect.name == "sqlite" else _advisory_lock
    return lock(engine, key, wait)

"""Locks between the processes of one machine. One dies with its holder, so none needs an expiry.

filelock will not do: its flock is never shared, as an environment's users need, and it waits by polling
every 50 ms, where an SQLite writer waits for a few.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path, shared: bool = False, wait: bool = True) -> Iterator[int]:
    """Gives the descriptor, which a child can inherit. Without `wait`, may raise BlockingIOError."""
    with path.open("a") as file:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        yield file.fileno()

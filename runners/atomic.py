"""Writes a file so that a reader never sees half of it, even if the writer is killed."""

import uuid
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    # Hidden, so that no artifact holds it, and unique, since writers may race.
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

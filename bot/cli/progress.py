"""How a long command shows its progress, and how it ends when told to."""

from __future__ import annotations

import logging
import signal
import sys
import time


def exit_on_sigterm() -> None:
    """By unwinding, so that sandboxes are closed and the job's folder is removed."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def show_progress(level: int) -> None:
    started = time.time()

    class Timed(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            # Names come from strangers' models, and must not steer the terminal.
            message = "".join(letter if letter.isprintable() else " " for letter in record.getMessage())
            return f"[{record.created - started:5.1f}s] {message}"

    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(Timed())
    for package in ("bot", "workers", "runners"):
        logging.getLogger(package).setLevel(level)
        logging.getLogger(package).addHandler(handler)

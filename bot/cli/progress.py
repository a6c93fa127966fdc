"""How a long command shows its progress, and how it ends when told to."""

from __future__ import annotations

import logging
import signal
import sys
import time


def exit_on_sigterm() -> None:
    """And on SIGHUP. By unwinding, so that sandboxes are closed and the job's folder is removed."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _leave)


def _leave(number: int, _frame: object) -> None:
    # A terminal that closes sends SIGHUP twice, and the second must not cut the clean-up short.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    sys.exit(128 + number)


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

"""How a long command shows its progress, and how it ends when told to."""

from __future__ import annotations

import contextlib
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator

from workers.contracts.text import printable

PACKAGES = ("bot", "workers", "runners")
# A CI job that is silent for longer looks hung.
LONGEST_SILENCE = 25
REDRAW_SECONDS = 0.5
CLEAR_LINE = "\r\x1b[K"


def exit_on_sigterm() -> None:
    """And on SIGHUP. By unwinding, so that sandboxes are closed and the job's folder is removed."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _leave)


def _leave(number: int, _frame: object) -> None:
    # A terminal that closes sends SIGHUP twice, and the second must not cut the clean-up short.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    sys.exit(128 + number)


class Progress(logging.Handler):
    """A line for each step. If `live`, one line that the next step replaces, and only warnings stay.

    A record with a `budget` starts the count of the time that is left.
    """

    def __init__(self, live: bool = False) -> None:
        super().__init__()
        self.live, self.step = live, ""
        self.started = self.written = time.time()
        self.deadline: float | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if budget := getattr(record, "budget", None):
            self.deadline = record.created + budget
        # Names come from strangers' models, and must not steer the terminal.
        message = printable(record.getMessage())
        if self.live and record.levelno <= logging.INFO:
            self.step = message
            self.tick(record.created)
        else:
            self.step = message if record.levelno <= logging.INFO else self.step
            self._write(
                f"{CLEAR_LINE if self.live else ''}{self._clock(record.created)} {message}\n", record.created
            )

    def tick(self, now: float) -> None:
        """Show that the last step is still under way."""
        left = (
            ""
            if self.deadline is None
            else " ({}:{:02} left)".format(*divmod(max(0, round(self.deadline - now)), 60))
        )
        if self.step and self.live:
            # A line that wraps cannot be drawn over.
            room = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - len(left) - 1
            self._write(CLEAR_LINE + f"{self._clock(now)} {self.step}"[: max(room, 0)] + left, now)
        elif self.step and now - self.written >= LONGEST_SILENCE:
            self._write(f"{self._clock(now)} Still at it: {self.step}{left}\n", now)

    def _clock(self, now: float) -> str:
        return f"[{now - self.started:5.1f}s]"

    def _write(self, text: str, now: float) -> None:
        self.written = now
        with contextlib.suppress(OSError):  # The work goes on when nobody reads of it.
            print(text, end="", file=sys.stderr, flush=True)


def show_progress(level: int, live: bool = False) -> Progress:
    handler = Progress(live)
    for package in PACKAGES:
        logging.getLogger(package).setLevel(level)
        logging.getLogger(package).addHandler(handler)
    return handler


@contextlib.contextmanager
def ticking(level: int) -> Iterator[None]:
    """Progress that also shows between steps: live on a terminal, and now and then elsewhere."""
    handler = show_progress(level, live=sys.stderr.isatty() and os.environ.get("TERM") != "dumb")
    done = threading.Event()

    def tick() -> None:
        while not done.wait(REDRAW_SECONDS):
            handler.acquire()
            try:
                handler.tick(time.time())
            finally:
                handler.release()

    thread = threading.Thread(target=tick, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        for package in PACKAGES:
            logging.getLogger(package).removeHandler(handler)
        if handler.live and handler.step:
            print(CLEAR_LINE, end="", file=sys.stderr, flush=True)

"""The program of a step's child process: it reads one request, and writes lines of JSON."""

import ctypes
import importlib
import logging
import os
import resource
import signal
import sys
import threading
from pathlib import Path

import msgspec

from runners import errors
from runners.environments import outages
from runners.host import Host, Limits
from runners.settings import local_settings
from workers.contracts.observation import Observation
from workers.contracts.subject import Assignment, Materials

PR_SET_PDEATHSIG = 1


class Request(msgspec.Struct):
    folder: str
    cache: str
    sandboxed: bool
    limits: Limits
    materials: Materials | None = None
    assignment: Assignment | None = None


class Line(msgspec.Struct, omit_defaults=True):
    """What the child writes: progress and what it has found so far, then an answer or an error."""

    progress: str | None = None
    so_far: Observation | None = None
    answer: msgspec.Raw = msgspec.Raw()
    error: str | None = None
    raised: str | None = None


def _stop_when_told() -> None:
    """bubblewrap passes no signal on, so the end of our input stands for one."""
    os.read(0, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def main() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    for number in (signal.SIGTERM, signal.SIGINT):  # Unwind, so that sandboxes are closed.
        signal.signal(number, lambda *_: sys.exit(1))
    parent = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)

    def say(line: Line) -> None:
        try:
            parent.write(msgspec.json.encode(line) + b"\n")
        except BrokenPipeError:  # The worker was killed. A traceback would clutter its log.
            sys.exit(1)

    class Progress(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(Line(progress=record.getMessage().encode(errors="replace").decode()))

    logging.basicConfig(level=logging.INFO, handlers=[Progress()])
    for module in sys.argv[1:]:
        importlib.import_module(module)
    if not (asked := sys.stdin.buffer.readline()):
        return
    request = msgspec.json.decode(asked, type=Request)
    threading.Thread(target=_stop_when_told, daemon=True).start()
    if sys.platform == "linux":
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        if hard == resource.RLIM_INFINITY:  # Traces are mapped from disk, and count here too.
            resource.setrlimit(resource.RLIMIT_DATA, (request.limits.memory + request.limits.reply, hard))
    host, folder = Host(Path(request.cache), request.sandboxed, request.limits), Path(request.folder)
    try:
        if request.assignment:
            answer = importlib.import_module("workers.steps.investigate").investigate(
                request.assignment, folder, host, lambda found: say(Line(so_far=found))
            )
        else:
            answer = importlib.import_module("workers.prepare.prepare").prepare(
                request.materials, folder, host
            )
        if outages.met:
            answer = msgspec.structs.replace(answer, setback="index")
        say(Line(answer=msgspec.Raw(msgspec.json.encode(answer))))
    except errors.NotRun as error:
        say(Line(error=str(error), raised=type(error).__name__))
    except Exception as error:
        if local_settings().debug:
            sys.excepthook(type(error), error, error.__traceback__)
        reason = f"whichop itself failed ({type(error).__name__}: {str(error)[:300]})"
        say(Line(error=reason, raised=errors.OwnFault.__name__))
    os._exit(0)  # Nothing is left to flush, and tearing down numpy and onnx takes a tenth of a second.


if __name__ == "__main__":
    main()

"""The two steps, each run in a sandboxed child process whose memory and time are limited.

A step parses strangers' protobufs and archives, so its death is a result, never a dead worker.
"""

import contextlib
import ctypes
import importlib
import logging
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from runners import backends, errors
from runners.environments import outages
from runners.host import Host, Limits
from runners.sandbox import step
from runners.settings import local_settings
from runners.variables import for_steps
from workers.contracts.observation import Observation, Setback, not_run
from workers.contracts.subject import Assignment, Materials, Prepared

log = logging.getLogger(__name__)
Answer = TypeVar("Answer")
StepProcess = subprocess.Popen[bytes]

# Installing an environment is not part of a step's own budget, and CUDA's can take this long.
SLACK_SECONDS = 3600
PREPARE_SECONDS = 1800
RAISED = {
    kind.__name__: kind
    for kind in (
        errors.SandboxUnavailable,
        errors.UnknownRelease,
        errors.IndexDown,
        errors.BadShape,
        errors.OwnFault,
    )
}
SETBACKS: dict[type[errors.NotRun], Setback] = {errors.IndexDown: "index", errors.Killed: "killed"}
PR_SET_PDEATHSIG = 1
INTERRUPTED = "it was interrupted"


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with what the investigation had found by then."""

    def __init__(self, found: Observation) -> None:
        self.found = found


class _Request(msgspec.Struct):
    folder: str
    cache: str
    sandboxed: bool
    limits: Limits
    materials: Materials | None = None
    assignment: Assignment | None = None


class _Line(msgspec.Struct, omit_defaults=True):
    """What the child writes: progress and what it has found so far, then an answer or an error."""

    progress: str | None = None
    so_far: Observation | None = None
    answer: msgspec.Raw = msgspec.Raw()
    error: str | None = None
    raised: str | None = None


def _enclosing(folder: Path, host: Host) -> list[str]:
    return step.command([folder, host.cache], for_steps(os.environ)) if host.sandboxed else []


def _start(folder: Path, host: Host, *imported: str) -> StepProcess:
    variables = for_steps(os.environ) | {"OPENBLAS_NUM_THREADS": "1"}
    # -P: a reporter's file in the working folder must never be imported.
    command = [*_enclosing(folder, host), sys.executable, "-P", "-m", __name__, *imported]
    pipe = subprocess.PIPE
    # A session of its own, so that it cannot type into our terminal.
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, env=variables, start_new_session=True)


@contextlib.contextmanager
def ahead(folder: Path, host: Host) -> Iterator[list[StepProcess]]:
    """Spare children for `investigate`, whose imports take as long as a small model's `prepare`."""
    imported = ("workers.steps.investigate", "workers.onnx.investigation", "workers.onnx.releases")
    spares = [_start(folder, host, *imported)]
    try:
        yield spares
    finally:
        for child in spares:
            child.kill()
            child.communicate()


def _death(request: _Request, late: bool) -> errors.NotRun:
    """Raises SandboxUnavailable if the child never started."""
    if late:
        return errors.NotRun("whichop ran out of time")
    step.check(_enclosing(Path(request.folder), Host(Path(request.cache), request.sandboxed)))
    return errors.Killed("whichop's own process was killed, perhaps for lack of memory")


def _run(
    child: StepProcess, request: _Request, kind: type[Answer], seconds: float, told: list[Observation]
) -> tuple[Answer, list[str]]:
    """The answer and the progress. Raises NotRun without an answer. `told` gets what was found so far."""
    progress: list[str] = []
    timer = threading.Timer(seconds + SLACK_SECONDS, child.kill)
    timer.daemon, began = True, time.monotonic()
    assert child.stdin is not None
    assert child.stdout is not None
    try:
        timer.start()
        child.stdin.write(msgspec.json.encode(request) + b"\n")
        child.stdin.flush()
        for line in (msgspec.json.decode(text, type=_Line) for text in child.stdout):
            if line.error is not None:
                raise RAISED.get(line.raised or "", errors.NotRun)(line.error)
            if line.so_far:
                told[:] = [line.so_far]
                continue
            if line.progress is None:
                return msgspec.json.decode(line.answer, type=kind), progress
            progress.append(line.progress)
            log.info("%s", line.progress)
        raise _death(request, late=time.monotonic() - began >= timer.interval)
    except BrokenPipeError:
        raise _death(request, late=False) from None
    except msgspec.MsgspecError as error:
        raise errors.OwnFault(f"whichop itself failed ({error})") from error
    finally:
        timer.cancel()
        try:
            child.communicate(timeout=5)  # It closes the child's input, which tells it to stop.
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
        shutil.rmtree(Path(request.folder, "received"), ignore_errors=True)


def prepare(materials: Materials, folder: Path, host: Host) -> Prepared:
    """Raises only SandboxUnavailable."""
    request = _Request(
        str(folder.resolve()), str(host.cache), host.sandboxed, host.limits, materials=materials
    )
    try:
        return _run(_start(folder, host), request, Prepared, PREPARE_SECONDS, [])[0]
    except errors.SandboxUnavailable:
        raise
    except errors.NotRun as error:
        own_fault = isinstance(error, errors.OwnFault)
        return Prepared(not_run=str(error), own_fault=own_fault, setback=SETBACKS.get(type(error)))


def not_investigated(assignment: Assignment, error: errors.NotRun) -> Observation:
    target = assignment.target
    run = not_run(target.backend, target.version, assignment.pool, str(error))
    return Observation(
        runs=(msgspec.structs.replace(run, asked=assignment.asked),),
        own_fault=isinstance(error, errors.OwnFault),
        setback=SETBACKS.get(type(error)),
    )


def investigate(
    assignment: Assignment, folder: Path, host: Host, spares: list[StepProcess] | None = None
) -> Observation:
    """Raises only SandboxUnavailable, UnknownBackend, BadShape, and UnknownRelease for an exact assignment.

    Ctrl-C is raised as Interrupted.
    """
    told = list[Observation]()
    backends.find(assignment.target.backend)
    request = _Request(str(folder.resolve()), str(host.cache), host.sandboxed, host.limits, None, assignment)
    try:
        child = spares.pop() if spares else _start(folder, host)
        found, progress = _run(child, request, Observation, assignment.seconds, told)
    except KeyboardInterrupt:
        nothing = not_investigated(assignment, errors.NotRun(INTERRUPTED))
        raise Interrupted(_stopped(told[0], INTERRUPTED) if told else nothing) from None
    except errors.NotRun as error:
        if isinstance(error, errors.SandboxUnavailable | errors.BadShape) or (
            assignment.exact and isinstance(error, errors.UnknownRelease)
        ):
            raise
        failed = not_investigated(assignment, error)
        if not (told and told[0].findings):
            return failed
        kept = _stopped(told[0], str(error))
        return msgspec.structs.replace(kept, own_fault=failed.own_fault, setback=failed.setback)
    return msgspec.structs.replace(found, log="\n".join([*progress, found.log]).strip())


def _stopped(found: Observation, why: str) -> Observation:
    if not found.findings:
        first = found.runs[0]
        return msgspec.structs.replace(
            found, runs=(msgspec.structs.replace(first, reason=f"{first.reason} when {why}"),), stopped=why
        )
    return found if found.rewrite or found.stopped else msgspec.structs.replace(found, stopped=why)


def _stop_when_told() -> None:
    """bubblewrap passes no signal on, so the end of our input stands for one."""
    os.read(0, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _child() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    for number in (signal.SIGTERM, signal.SIGINT):  # Unwind, so that sandboxes are closed.
        signal.signal(number, lambda *_: sys.exit(1))
    parent = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)

    def say(line: _Line) -> None:
        try:
            parent.write(msgspec.json.encode(line) + b"\n")
        except BrokenPipeError:  # The worker was killed. A traceback would clutter its log.
            sys.exit(1)

    class Progress(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(_Line(progress=record.getMessage().encode(errors="replace").decode()))

    logging.basicConfig(level=logging.INFO, handlers=[Progress()])
    for module in sys.argv[1:]:
        importlib.import_module(module)
    if not (asked := sys.stdin.buffer.readline()):
        return
    request = msgspec.json.decode(asked, type=_Request)
    threading.Thread(target=_stop_when_told, daemon=True).start()
    if sys.platform == "linux":
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        if hard == resource.RLIM_INFINITY:  # Traces are mapped from disk, and count here too.
            resource.setrlimit(resource.RLIMIT_DATA, (request.limits.memory + request.limits.reply, hard))
    host, folder = Host(Path(request.cache), request.sandboxed, request.limits), Path(request.folder)
    try:
        if request.assignment:
            answer = importlib.import_module("workers.steps.investigate").investigate(
                request.assignment, folder, host, lambda found: say(_Line(so_far=found))
            )
        else:
            answer = importlib.import_module("workers.prepare.prepare").prepare(
                request.materials, folder, host
            )
        if outages.met:
            answer = msgspec.structs.replace(answer, setback="index")
        say(_Line(answer=msgspec.Raw(msgspec.json.encode(answer))))
    except errors.NotRun as error:
        say(_Line(error=str(error), raised=type(error).__name__))
    except Exception as error:
        if local_settings().debug:
            sys.excepthook(type(error), error, error.__traceback__)
        reason = f"whichop itself failed ({type(error).__name__}: {str(error)[:300]})"
        say(_Line(error=reason, raised=errors.OwnFault.__name__))
    os._exit(0)  # Nothing is left to flush, and tearing down numpy and onnx takes a tenth of a second.


if __name__ == "__main__":
    _child()

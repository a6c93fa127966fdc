"""The two steps, each run in a sandboxed child process whose memory and time are limited.

A step parses strangers' protobufs and archives, so its death is a result, never a dead worker.
"""

import contextlib
import logging
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from runners import backends, errors
from runners.host import Host
from runners.sandbox import step
from runners.variables import for_steps
from workers.contracts.observation import Observation, Setback, not_run
from workers.contracts.subject import Assignment, Materials, Prepared
from workers.steps import entry
from workers.steps.entry import Line, Request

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
INTERRUPTED = "it was interrupted"


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with what the investigation had found by then."""

    def __init__(self, found: Observation) -> None:
        self.found = found


def _enclosing(folder: Path, host: Host) -> list[str]:
    return step.command([folder, host.cache], for_steps(os.environ)) if host.sandboxed else []


def _start(folder: Path, host: Host, *imported: str) -> StepProcess:
    variables = for_steps(os.environ) | {"OPENBLAS_NUM_THREADS": "1"}
    # -P: a reporter's file in the working folder must never be imported.
    command = [*_enclosing(folder, host), sys.executable, "-P", "-m", entry.__name__, *imported]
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


def _death(request: Request, late: bool) -> errors.NotRun:
    """Raises SandboxUnavailable if the child never started."""
    if late:
        return errors.NotRun("whichop ran out of time")
    step.check(_enclosing(Path(request.folder), Host(Path(request.cache), request.sandboxed)))
    return errors.Killed("whichop's own process was killed, perhaps for lack of memory")


def _run(
    child: StepProcess, request: Request, kind: type[Answer], seconds: float, told: list[Observation]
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
        for line in (msgspec.json.decode(text, type=Line) for text in child.stdout):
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
    request = Request(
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
    request = Request(str(folder.resolve()), str(host.cache), host.sandboxed, host.limits, None, assignment)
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

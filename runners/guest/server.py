"""The fork server: imports once, then runs each call in a child and reports how that ended.

The host sends a line of JSON and the call's arguments. The answer is frames of one letter and a
length: H once started, D for each piece of the value, and E with the ending as JSON.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import resource
import select
import signal
import struct
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from runners.errors import Crashed, NotRun
from runners.formats import events, wire
from runners.guest.clock import Clock

FRAME = struct.Struct("<cI")
CHUNK = 1 << 20
# Enough for a long traceback and the lines before it.
LOG_TAIL = 32 << 10
MAX_MESSAGE = 16 << 10


def _function(name: str) -> Any:
    module, _, attribute = name.partition(":")
    return getattr(importlib.import_module(module), attribute)


def _preload(settings: dict[str, Any]) -> None:
    if settings.get("preload"):
        gc.disable()  # Imports make no garbage, and collecting takes a tenth of their time.
        _function(settings["preload"])(**settings["preload_arguments"])
        gc.freeze()
        gc.enable()


def _answer(request: Path, data: IO[bytes]) -> None:
    """Run one call in the child."""
    try:
        call = wire.load(request)
        request.unlink()
        _preload(call)  # A spawned child has inherited nothing.
        function = _function(call["function"])
    except Exception as error:
        traceback.print_exc()
        events.emit(end={"status": "fault", "message": f"whichop could not start the call: {error!r}"})
        return
    try:
        value = function(**call["arguments"])
    except NotRun as error:
        end = {"status": "fault", "message": str(error), "whole": True}
    except Crashed as error:
        end = {"status": "crash", "message": str(error)}
    except MemoryError:
        end = {"status": "fault", "message": "it needs more memory than the sandbox allows"}
    except BaseException as error:  # Rust panics and SystemExit are not Exceptions.
        traceback.print_exc()
        end = {"status": "error", "message": str(error)[:MAX_MESSAGE], "exception": type(error).__name__}
    else:
        try:
            wire.write(data, value)
            data.flush()
            end = {"status": "pass"}
        except (TypeError, ValueError, OSError, MemoryError) as error:
            end = {"status": "fault", "message": f"whichop could not hand back the result: {error}"}
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    events.emit(end=end)


@dataclass(frozen=True)
class Fork:
    pid: int
    orders: int
    data: int
    events: int
    log: int


def answer_all(request: str, orders: str, data: str, told: str) -> None:
    """A child's life. Its pipes come as text, since a spawned child gets them on its command line."""
    try:
        for end in (orders, data, told):
            os.set_inheritable(int(end), False)
        events.channel = os.fdopen(int(told), "wb")
        with os.fdopen(int(data), "wb") as stream:
            while os.read(int(orders), 1):
                _answer(Path(request), stream)
    finally:
        os._exit(0)


def _fork(request: Path, private: list[int], spawn: bool) -> Fork:
    orders, data, told, log = os.pipe(), os.pipe(), os.pipe(), os.pipe()
    pid = os.fork()
    if pid:
        for end in (orders[0], data[1], told[1], log[1]):
            os.close(end)
        for end in (data[0], told[0], log[0]):
            os.set_blocking(end, False)
        return Fork(pid, orders[1], data[0], told[0], log[0])
    try:
        os.setpgid(0, 0)
        os.dup2(log[1], 1)
        os.dup2(log[1], 2)
        for end in (*private, orders[1], data[0], told[0], *log):
            os.close(end)
        ends = (orders[0], data[1], told[1])
        if spawn:
            for end in ends:
                os.set_inheritable(end, True)
            start = [sys.executable, "-I", "-B", "-u", sys.argv[0], "answer_all"]
            os.execv(sys.executable, [*start, str(request), *map(str, ends)])
        answer_all(str(request), *map(str, ends))
    finally:
        os._exit(0)


def _kill(child: Fork) -> None:
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(OSError):
            kill(child.pid, signal.SIGKILL)


def _death(status: int) -> dict[str, Any]:
    if not os.WIFSIGNALED(status):
        return {"status": "crash", "message": f"the process exited with status {os.WEXITSTATUS(status)}"}
    names = {number.value: number.name for number in signal.Signals}
    name = names.get(os.WTERMSIG(status), f"signal {os.WTERMSIG(status)}")
    if name in ("SIGKILL", "SIGXFSZ"):
        # No bug sends these: they are the host's out-of-memory killer and our limit on files.
        return {"status": "fault", "message": f"the host stopped it for want of memory or disk ({name})"}
    return {"status": "crash", "signal": name, "message": f"the process was killed by {name}"}


def _send(host: IO[bytes], kind: bytes, payload: bytes = b"") -> None:
    host.write(FRAME.pack(kind, len(payload)) + payload)
    host.flush()


def _watch(
    child: Fork, host: IO[bytes], seconds: float, patience: float | None, max_output: int
) -> tuple[dict[str, Any], bool]:
    """Relay the child's value to the host. Returns the ending, and whether the child was reaped."""
    deadline, clock = time.monotonic() + seconds, Clock(child.pid)
    ending: dict[str, Any] = {"told": {}}
    pipes, log, lines, printed, reaped = [child.data, child.events, child.log], b"", b"", 0, None
    while True:
        # Once it has ended, only drain what it wrote. Its own children may keep the pipes open.
        ended = "status" in ending or reaped is not None
        ready = select.select(pipes, [], [], 0 if ended else 0.1 if pipes else 0.002)[0]
        for pipe in ready:
            chunk = os.read(pipe, CHUNK)
            if not chunk:
                pipes.remove(pipe)
            elif pipe == child.data:
                _send(host, b"D", chunk)
            elif pipe == child.log:
                log, printed = (log + chunk)[-LOG_TAIL:], printed + len(chunk)
            else:
                *whole, lines = (lines + chunk).split(b"\n")
                for event in map(json.loads, whole):
                    ending.update(event.pop("end", {}))
                    for key, fact in event.pop("told", {}).items():
                        earlier = ending["told"].get(key, [])
                        ending["told"][key] = earlier + fact if isinstance(fact, list) else fact
                    ending.update(event)
        if printed > max_output:
            ending.update(status="fault", message=f"it printed more than {max_output >> 20} MiB")
            break
        if patience is not None and not ended:
            clock.look()
            if clock.seconds > patience and "status" not in ending:
                ending.update(status="hang", message=clock.summary())
                break
        if time.monotonic() > deadline:
            ending.update(status="hang", message=f"it did not finish in {seconds:.0f} s")
            break
        if not ready and ended:
            break
        if not ready:
            pid, status = os.waitpid(child.pid, os.WNOHANG)
            reaped = status if pid else None
    if "status" not in ending:
        ending.update(_death(reaped or 0))
    return {**ending, "own_seconds": clock.seconds, "log": log.decode("utf-8", "replace")}, reaped is not None


def _limit(limits: dict[str, int]) -> None:
    for name, value in limits.items():
        which = getattr(resource, name)
        hard = resource.getrlimit(which)[1]
        bound = value if hard == resource.RLIM_INFINITY else min(value, hard)
        with contextlib.suppress(ValueError):  # macOS refuses some; the watchdog covers them.
            resource.setrlimit(which, (bound, bound))


def serve(configuration: str) -> None:
    settings = json.loads(configuration)
    _limit(settings["limits"])
    requests, host = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _send(host, b"H")
    spawns = settings["spawns"]
    if settings["set_up"]:
        _function(settings["set_up"])()
    if not spawns:
        _preload(settings)
    request = Path(tempfile.gettempdir(), ".whichop-request")
    child = None
    for line in requests:
        call = json.loads(line)
        with request.open("wb") as stream:
            for start in range(0, call["size"], CHUNK):
                stream.write(requests.read(min(CHUNK, call["size"] - start)))
        for module in () if spawns else call["modules"]:
            importlib.import_module(module)
        started = time.monotonic()
        child = child or _fork(request, [requests.fileno(), host.fileno()], spawns)
        with contextlib.suppress(BrokenPipeError):
            os.write(child.orders, b".")
        ending, reaped = _watch(child, host, call["seconds"], call["patience"], settings["output"])
        poisoned = ending["told"].pop("poisoned", False)
        whole = ending.pop("whole", ending["status"] in ("pass", "error"))
        stays = settings["resident"] and whole and not (poisoned or reaped)
        if not stays:
            _kill(child)
        _send(host, b"E", json.dumps({**ending, "seconds": time.monotonic() - started}).encode())
        if not stays:
            if not reaped:
                os.waitpid(child.pid, 0)
            for pipe in (child.orders, child.data, child.events, child.log):
                os.close(pipe)
            child = None
    if child:
        _kill(child)

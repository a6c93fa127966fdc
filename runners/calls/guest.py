"""The host's end of a guest: one warm sandbox whose functions can be called."""

import contextlib
import io
import json
import os
import re
import select
import sys
import tempfile
import time
import uuid
from pathlib import Path
from typing import IO, Any, Self

import msgspec

from runners.calls.outcome import Outcome
from runners.environments.python import environment
from runners.errors import SandboxUnavailable
from runners.formats import wire
from runners.guest.server import CHUNK, FRAME
from runners.host import Host
from runners.locks import locked
from runners.sandbox import Sandbox
from runners.sandbox.enclosure import Enclosure
from runners.spec import Access, Requirements

PACKAGE = Path(__file__).resolve().parents[1]
# Beyond a call's own time: for importing the backend on a busy machine and for moving values.
GRACE_SECONDS = 120
# Larger replies go to disk and are paged in as they are read.
SPOOL = 16 << 20
MAX_FRAME = 64 << 20
VARIABLES = {
    "LANG": "C.UTF-8",
    "USER": "whichop",  # there is no /etc/passwd, and torch asks who we are
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENBLAS_NUM_THREADS": "1",  # its idle threads spin, in every fork
}
# On macOS a fork aborts once Apple's frameworks are loaded, as numpy and onnxruntime do on import, and may
# not reach Metal's compiler. So each call there gets a new interpreter, which runs the preload itself.
SPAWNS = sys.platform == "darwin"
# They choose kernels that work on this processor, and hold no secret.
INHERITED = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


class Guest:
    """Entering makes the environment (or raises NotRun) and starts importing without waiting for it."""

    def __init__(
        self,
        host: Host,
        requirements: Requirements,
        folder: Path,
        access: Access | None = None,
        preload: str | None = None,
        resident: bool = False,
        **preload_arguments: Any,
    ) -> None:
        self.host, self.requirements, self.folder = host, requirements, folder.absolute()
        self._access = access or Access()
        self._settings = {"preload": preload, "preload_arguments": preload_arguments, "resident": resident}
        self._held = contextlib.ExitStack()
        self._sandbox: Sandbox | None = None
        self._greeted = False
        self._modules: set[str] = set()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as held:
            self.environment = held.enter_context(environment(self.host, self.requirements))
            if self._access.exclusive:
                name = re.sub(r"\W", "-", self._access.exclusive)
                held.enter_context(locked(self.host.cache / f"{name}.lock"))
            self._start()
            self._held = held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self._held.close()

    def _start(self) -> Sandbox:
        limits, place = self.host.limits, self.environment
        # RLIMIT_AS would crash Chromium. RLIMIT_NPROC is left to the watchdog: it does not bind root.
        rlimits = {"RLIMIT_DATA": limits.memory, "RLIMIT_FSIZE": limits.disk, "RLIMIT_CORE": 0}
        machine = {"set_up": self._access.set_up, "spawns": SPAWNS}
        settings = json.dumps({**self._settings, **machine, "limits": rlimits, "output": limits.output})
        interpreter = [place.base / name for name in ("bin", "lib", "lib64")]
        enclosure = Enclosure(
            command=(
                str(place.python),
                "-I",
                "-B",
                "-u",
                str(PACKAGE / "guest" / "start.py"),
                "serve",
                settings,
            ),
            read=(*map(str, (*interpreter, place.path, PACKAGE, self.folder)), *self._access.read),
            devices=self._access.devices,
            variables={
                **VARIABLES,
                **{name: os.environ[name] for name in INHERITED if name in os.environ},
                "PATH": f"{place.path}/bin:/usr/bin:/bin",
                **self._access.variables,
            },
            limits=limits,
        )
        self._sandbox, self._greeted = Sandbox(enclosure, self.host.sandboxed), False
        return self._sandbox

    def _stop(self) -> None:
        if self._sandbox:
            self._sandbox.close()
            self._sandbox = None

    def scrub(self, text: str) -> str:
        """Text without this host's paths or terminal colours."""
        place = self.environment
        text = re.sub(re.escape(str(place.path)) + r"(/lib/python[\d.]+/site-packages)?/", "", text)
        for path in (self.folder, PACKAGE.parent, place.base):
            text = text if path == Path("/usr") else text.replace(f"{path}/", "")
        return re.sub(r"\x1b\[[\d;]*m", "", text)

    def keep_imported(self, module: str) -> None:
        """From the next call on, have the server import this once rather than every fork."""
        self._modules.add(module)

    def call(
        self, function: str, seconds: float | None = None, patience: float | None = None, **arguments: Any
    ) -> Outcome:
        """Run "module:function" in a fork. Whatever it does is a reply; only SandboxUnavailable is raised.

        It is stopped after `seconds` on the wall, or `patience` on its own clock (`runners.guest.clock`).
        """
        seconds = min(seconds or self.host.limits.seconds, self.host.limits.seconds)
        sandbox = self._sandbox or self._start()
        request = io.BytesIO()
        preload = self._settings if SPAWNS else {}
        wire.write(request, {"function": function, "arguments": arguments, **preload})
        try:
            reply = self._exchange(sandbox, request.getbuffer(), seconds, patience)
        except (EOFError, OSError, ValueError, RecursionError, msgspec.MsgspecError) as error:
            self._stop()
            errors = self.scrub(sandbox.errors.decode(errors="replace")).strip()
            last = errors.splitlines()[-1] if errors else str(error)
            if not (self._greeted or sandbox.excess):
                mend = sandbox.started.advice
                raise SandboxUnavailable(f"the sandbox did not start ({last}). {mend}".strip()) from None
            return Outcome("fault", message=sandbox.excess or f"the sandbox stopped: {last}", log=errors)
        return msgspec.structs.replace(reply, message=self.scrub(reply.message), log=self.scrub(reply.log))

    def _exchange(
        self, sandbox: Sandbox, request: memoryview, seconds: float, patience: float | None
    ) -> Outcome:
        process = sandbox.started.process
        assert process.stdin is not None
        assert process.stdout is not None
        deadline = time.monotonic() + seconds + GRACE_SECONDS
        if not self._greeted:
            _receive(process.stdout, FRAME.size, deadline)
            self._greeted = True
        header = {
            "size": len(request),
            "seconds": seconds,
            "patience": patience,
            "modules": sorted(self._modules),
        }
        _send(process.stdin, json.dumps(header).encode() + b"\n", deadline)
        _send(process.stdin, request, deadline)
        with tempfile.SpooledTemporaryFile(SPOOL, dir=str(self.folder)) as spool:
            while True:
                kind, size = FRAME.unpack(_receive(process.stdout, FRAME.size, deadline))
                if size > MAX_FRAME or spool.tell() + size > self.host.limits.reply:
                    raise ValueError("its result is larger than the limit")
                payload = _receive(process.stdout, size, deadline)
                if kind != b"D":
                    break
                spool.write(payload)
            reply = msgspec.convert(_printable(json.loads(payload)), Outcome)
            reply = msgspec.structs.replace(reply, outputs=(), value=None)  # Values come only by `wire`.
            if reply.status != "pass":
                return reply
            small = spool.tell() <= SPOOL
            spool.seek(0)
            message = bytearray(spool.read()) if small else wire.mapped(spool)
            value = wire.read(message, self.folder / "received" / uuid.uuid4().hex[:12])
        return msgspec.structs.replace(reply, value=value)


def _printable(ending: Any) -> Any:
    """Without lone surrogates, which could not be stored or posted."""
    return json.loads(json.dumps(ending, ensure_ascii=False).encode(errors="replace"))


def _wait(stream: IO[bytes], event: int, deadline: float) -> None:
    poller = select.poll()
    poller.register(stream, event)
    if not poller.poll(max(0, deadline - time.monotonic()) * 1000):
        raise TimeoutError("it stopped answering")


def _send(stream: IO[bytes], payload: bytes | memoryview, deadline: float) -> None:
    os.set_blocking(stream.fileno(), False)
    view = memoryview(payload)
    while view:
        _wait(stream, select.POLLOUT, deadline)
        view = view[stream.write(view[:CHUNK]) or 0 :]


def _receive(stream: IO[bytes], size: int, deadline: float) -> bytearray:
    received = bytearray()
    while len(received) < size:
        _wait(stream, select.POLLIN, deadline)
        if time.monotonic() > deadline:
            raise TimeoutError("it never stopped answering")
        chunk = stream.read(size - len(received))
        if not chunk:
            raise EOFError("it ended without an answer")
        received += chunk
    return received

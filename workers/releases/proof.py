"""Shows that this host can run a backend: a known-good model passes on it, inside the sandbox."""

import tempfile
from pathlib import Path

from msgspec import Struct

from runners import backends
from runners.calls.guest import Guest
from runners.calls.outcome import Outcome
from runners.calls.runner import Runner
from runners.devices import apple
from runners.environments.releases import remembered
from runners.errors import IndexDown, NotInstallable, NotRun
from runners.host import Host
from runners.spec import Access, Backend, Requirements

# TensorRT and Core ML take tens of seconds over their first model, however small.
SECONDS = 300
CHECKS = "runners.guest.known_good"
TORCH = Requirements(("torch", "numpy"))


class Proof(Struct, frozen=True):
    reason: str | None = None  # why it cannot run here, and how to fix that. None: it can.
    device: str | None = None
    index_down: bool = False  # so `reason` says nothing about the backend


def _torch(host: Host, access: Access) -> Outcome:
    """Nearly every script for a converter imports it, and it asks more of the sandbox than backends do."""
    with tempfile.TemporaryDirectory() as folder, Guest(host, TORCH, Path(folder), access) as guest:
        return guest.call(f"{CHECKS}:torch_module", SECONDS)


def _reply(host: Host, backend: Backend, version: str, pool: str) -> Outcome:
    if pool == "macos-arm":
        access = apple.access()
        if backend.scripting.makes_packages and (torch := _torch(host, access)).status != "pass":
            return torch
    with tempfile.TemporaryDirectory() as folder, Runner(host, backend, version, Path(folder)) as runner:
        if backend.run is None:
            return runner.guest.call(f"{CHECKS}:coreml_model", SECONDS, compile_too=pool == "macos-arm")
        return runner.guest.call(
            f"{CHECKS}:onnx_model", SECONDS, module=backends.module_of(backend), name=backend.name
        )


def examine(host: Host, backend: Backend, version: str | None = None, pool: str | None = None) -> Proof:
    """Try what the backend does on that pool: by default its last, where it really runs."""
    pool = pool or backend.real_pool
    if backend.tool:
        # It runs among each report's own packages, so only the runtime that checks its graphs is proved.
        baseline = examine(host, backends.find(backends.BASELINE))
        return baseline if baseline.reason else Proof(None, "installed when a report uses it")
    if pool == "cpu" and backend.static and not backend.scripting.makes_packages:
        # Its limits are checked with onnxruntime's help, whatever its own release.
        baseline = examine(host, backends.find(backends.BASELINE))
        return baseline if baseline.reason else Proof(None, "static limits")
    try:
        reply = _reply(host, backend, version or backends.default_version(backend), pool)
    except NotRun as error:
        return Proof(str(error), index_down=isinstance(error, IndexDown))
    if reply.status == "pass":
        return Proof(None, reply.told.device or ("conversion" if backend.static else None))
    message = " ".join(reply.message.split())[:300]
    if reply.status == "fault":
        return Proof(message)
    return Proof(f"a known-good model fails{f' at {reply.stage}' if reply.stage else ''}: {message}")


def prove(host: Host, backend: Backend, version: str | None = None, pool: str | None = None) -> str | None:
    """Why the backend cannot be trusted here, or None if it can."""
    return examine(host, backend, version, pool).reason


def require_proof(host: Host, backend: Backend, version: str, pool: str) -> None:
    """Raises NotRun if a release's failures would say nothing about a model. A pass is remembered."""

    def ask(_: list[str]) -> list[str]:
        proof = examine(host, backend, version, pool)
        if proof.index_down:
            raise IndexDown(proof.reason)
        if proof.reason:
            raise NotInstallable(f"the release is not trusted, since {proof.reason}")
        return []

    remembered(host, f"proved-{backend.name}-{version}-{pool}", ask)

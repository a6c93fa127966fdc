"""The `investigate` step: one subject on one backend and release, then on other releases."""

import contextlib
import sys
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from runners import backends
from runners.errors import BadShape, NotRun, SandboxUnavailable
from runners.formats import wire
from runners.host import Host
from runners.spec import Backend, Values
from workers.contracts.deviation import Deviation
from workers.contracts.observation import Observation, not_run
from workers.contracts.subject import Assignment, Subject
from workers.contracts.text import quoted
from workers.onnx.engine import start_engine
from workers.releases import resolve
from workers.releases.proof import require_proof
from workers.search.budget import OutOfTime

Tell = Callable[[Observation], None]

# Modules that import onnx are imported late, once the guests are already importing their own.


def _values(path: Path) -> Values:
    """The inputs of a stored minimal model, which the digest runs again, are an .npz."""
    if path.suffix != ".npz":
        return dict(wire.load(path))
    import numpy as np

    with np.load(path, allow_pickle=False) as saved:
        return {name: one.astype(object) if one.dtype.kind == "U" else one for name, one in saved.items()}


def _onnx(assignment: Assignment, version: str, folder: Path, host: Host, tell: Tell) -> Observation:
    subject, backend = assignment.subject, backends.find(assignment.target.backend)
    if assignment.pool == "cpu" and backend.static:
        from workers.onnx.limits.prediction import predicted

        return predicted(assignment, version, folder, host)
    options = assignment.options_for(backend.family)
    path = folder / subject.path
    with start_engine(host, backend, version, folder, path, options, assignment.seconds) as engine:
        from workers.onnx.graph.files import load
        from workers.onnx.investigation import investigate_model

        model, engine.tell = load(path), tell
        given, exported = (
            _values(folder / name) if name else {} for name in (subject.inputs, subject.expected)
        )
        same_release = subject.seen_on == f"{backend.name}@{version}"
        seen = _values(folder / subject.seen) if subject.seen and same_release else None
        if not (assignment.newest or assignment.bisect):
            return investigate_model(engine, assignment, model, given, exported, seen=seen).observation
        from workers.onnx.releases import Others, follow

        with contextlib.closing(Others(engine.runner)) as others:
            result = investigate_model(
                engine, assignment, model, given, exported, others.start_newest, seen=seen
            )
            return follow(engine, assignment, model, result, others)


def _on(assignment: Assignment, version: str, folder: Path, host: Host, tell: Tell) -> Observation:
    if assignment.prove:
        require_proof(host, backends.find(assignment.target.backend), version, assignment.pool)
    if assignment.target.backend == "onnx":
        from workers.tools.onnx_investigation import investigate as on_call

        return on_call(assignment, version, folder, host)
    if assignment.target.backend == "skl2onnx":
        from workers.tools.skl2onnx import investigate as on_conversion

        return on_conversion(assignment, version, folder, host)
    if assignment.subject.kind == "script":
        from workers.scripts.investigation import investigate as on_script

        return on_script(assignment, version, folder, host)
    if assignment.subject.kind == "coreml":
        from workers.coreml.packages import investigate as on_package

        return on_package(assignment, version, folder, host)
    return _onnx(assignment, version, folder, host, tell)


def _other_providers(subject: Subject, backend: Backend) -> list[Deviation]:
    """Those that the script asks for, and that this backend stands in for."""
    return [
        Deviation(
            "provider", f"The script asks for {quoted(provider)}, and this ran on {backend.title} without it."
        )
        for provider, name in subject.providers.items()
        if name != backend.name and (name is None or backends.find(name).family == backend.family)
    ]


def investigate(assignment: Assignment, folder: Path, host: Host, tell: Tell = lambda _: None) -> Observation:
    """Raises NotRun only if no release could be chosen, a shape does not fit, or there is no sandbox.

    `tell` is given what is known of an ONNX model, each time that there is more.
    """
    backend, started = backends.find(assignment.target.backend), time.monotonic()
    release = resolve(host, backend, assignment.target.version, assignment.exact)

    def labelled(found: Observation) -> Observation:
        first = replace(
            found.runs[0],
            asked=assignment.asked,
            stated_version=release.stated,
            system="macos" if sys.platform == "darwin" else "linux",
            deviations=(*_other_providers(assignment.subject, backend), *found.runs[0].deviations),
        )
        return replace(found, runs=(first, *found.runs[1:]))

    try:
        return labelled(_on(assignment, release.version, folder, host, lambda found: tell(labelled(found))))
    except (SandboxUnavailable, BadShape):
        raise
    except (NotRun, OutOfTime) as stop:
        reason = str(stop) or f"whichop's time ran out after {time.monotonic() - started:.0f} s"
        return labelled(Observation(runs=(not_run(backend.name, release.version, assignment.pool, reason),)))

"""Investigate a subject that is a script: run it on the assigned release, and on the newest."""

from __future__ import annotations

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from runners import backends
from runners.backends.spec import Backend
from runners.errors import NotRun, SandboxUnavailable
from runners.host import Host
from workers.contracts.observation import Finding, Observation, Run
from workers.contracts.subject import Assignment
from workers.diagnosis.signature import same_error, signature
from workers.releases.search import State
from workers.scripts.execution import execute
from workers.scripts.kept import Kept, kept_for
from workers.scripts.packages import without_library_versions
from workers.scripts.recipe import Recipe
from workers.scripts.record import Record
from workers.scripts.verdict import Fails, Passes, Unsettled, Verdict, judge


@dataclass(frozen=True)
class _Script:
    assignment: Assignment
    backend: Backend
    kept: Kept
    folder: Path
    host: Host
    deadline: float

    def on(self, version: str) -> tuple[Verdict, Record]:
        kept, backend, here = self.kept, self.backend, self.assignment.pool == "cpu"
        releases = {name: one for name, one in kept.releases.items() if name != kept.backend}
        releases = {backend.name: version, **releases}
        try:
            if here and releases == kept.releases:
                record = kept.record
            else:
                record = self._executed(kept.recipe, releases)
                # A later release may need later libraries than those that the reporter stated.
                if releases != kept.releases and record.stop and record.stop.cause == "api":
                    relaxed = without_library_versions(kept.recipe)
                    record = record if relaxed == kept.recipe else self._executed(relaxed, releases)
        except SandboxUnavailable:
            raise
        except NotRun as reason:
            return Unsettled(str(reason)), Record()
        return judge(record, self.assignment.claim, kept.recipe.source, backend.name, backend.family), record

    def _executed(self, recipe: Recipe, releases: dict[str, str]) -> Record:
        access = None if self.assignment.pool == "cpu" else self.backend.access()
        seconds = self.deadline - time.monotonic()
        with tempfile.TemporaryDirectory(dir=self.folder) as out:
            return execute(recipe, releases, self.folder, Path(out), self.host, seconds, access)

    def run(self, version: str, verdict: Verdict, record: Record) -> Run:
        run = Run(
            backend=self.backend.name,
            version=version,
            pool=self.assignment.pool,
            outcome="not-run",
            asked=self.assignment.asked,
            notes=tuple(note.text for note in record.notes),
        )
        if isinstance(verdict, Unsettled):
            return replace(run, reason=verdict.reason)
        if isinstance(verdict, Passes):
            notes = run.notes + verdict.notes
            return replace(
                run, outcome="passes", stage=verdict.stage, values_checked=verdict.values_checked, notes=notes
            )
        return replace(run, outcome="fails", stage=verdict.stage)


def investigate(assignment: Assignment, version: str, folder: Path, host: Host) -> Observation:
    backend, folder = backends.find(assignment.target.backend), folder.absolute()
    kept = kept_for(folder / assignment.subject.path)
    script = _Script(assignment, backend, kept, folder, host, time.monotonic() + assignment.seconds)
    if backends.find(kept.backend).family != backend.family:
        unused = Unsettled(f"the script does not use {backend.title}")
        return Observation(runs=(script.run(version, unused, Record()),))
    verdict, record = script.on(version)
    failure = verdict if isinstance(verdict, Fails) else None
    findings = (_finding(failure, backend, version),) if failure and assignment.asked else ()
    found = Observation(runs=(script.run(version, verdict, record),), findings=findings, log=record.log)

    def attempt(other: str) -> tuple[State, Run]:
        there, record = script.on(other)
        same = isinstance(there, Fails) and (failure is None or _same(failure, there))
        state: State = "bad" if same else "good" if isinstance(there, Passes) else "unknown"
        return state, script.run(other, there, record)

    # Here, since it imports onnx, which preparing a script does not need.
    from workers.releases.history import follow_with

    return follow_with(assignment, found, host, script.deadline, attempt)


def _finding(failure: Fails, backend: Backend, version: str) -> Finding:
    return Finding(
        backend=backend.name,
        version=version,
        evidence="executed",
        kind=failure.kind,
        message=failure.message,
        stage=failure.stage,
        signature=signature(failure.said) if failure.exception else failure.kind,
        culprit=failure.culprit,
        trials=1,
        same_as_reported=failure.same_as_reported,
        notes=failure.notes,
    )


def _same(first: Fails, second: Fails) -> bool:
    if first.culprit and second.culprit and first.culprit[0].op != second.culprit[0].op:
        return False
    return same_error(first.said, second.said) if first.exception else first.kind == second.kind

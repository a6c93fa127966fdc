"""Investigate a subject that is a script: run it on the assigned release, and on the newest."""

from __future__ import annotations

import re
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from runners import backends
from runners.errors import NotRun, SandboxUnavailable
from runners.host import Host
from runners.spec import Backend
from workers.contracts.observation import Observation, Run
from workers.contracts.subject import Assignment
from workers.contracts.text import quoted
from workers.scripts.candidate import Candidate, CandidateRun, Context
from workers.scripts.ending import early_stop, failed_check, only_converted, script_run
from workers.scripts.findings import ScriptFailure, foreign_target, likeliest
from workers.scripts.kept import Kept, kept_for
from workers.scripts.record import Record
from workers.scripts.search import search

_CHECKS_ITSELF = re.compile(r"\bassert|\braise\b|exit\(")
# The last of these that a script reaches says how far the backend got.
_STAGES = ("export", "import", "quantize", "convert", "compile", "load", "run")


@dataclass(frozen=True)
class _ScriptRunner:
    assignment: Assignment
    backend: Backend
    kept: Kept
    folder: Path
    host: Host
    deadline: float

    def on(self, version: str, deeply: bool = False) -> Observation:
        """`deeply` also reduces and cures a torch program that fails."""
        with tempfile.TemporaryDirectory(dir=self.folder) as out:
            try:
                ran = self._executed(version, Path(out))
            except SandboxUnavailable:
                raise
            except NotRun as reason:
                return Observation(runs=(replace(self.run(version), reason=str(reason)),))
            seen = likeliest(ran.record, self.backend, self.assignment.claim)
            found = self._observed(ran.record, seen, version)
            if not (deeply and seen and seen.program and self.assignment.pool == "cpu"):
                return found
            from workers.scripts.programs import with_its_program  # which imports numpy

            rewrite = self.assignment.rewrite
            return with_its_program(found, ran, seen.program, self.backend, rewrite, self.deadline)

    def _executed(self, version: str, out: Path) -> CandidateRun:
        """From the candidate that `prepare` kept, but on the script's own device where there is one."""
        kept, recipe, access = self.kept, self.kept.recipe, None
        releases = {name: one for name, one in kept.releases.items() if name != kept.backend}
        if self.backend.tool:
            same = all(one.torch == version for one in kept.record.programs)
            versions = {**recipe.versions, self.backend.package: version}
            recipe = recipe if same else replace(recipe, versions=versions, exact_torch=True)
        else:
            releases = {self.backend.name: version, **releases}
            same = releases == kept.releases
        if self.assignment.pool != "cpu":
            access = self.backend.access()
            recipe = replace(recipe, repairs=tuple(one for one in recipe.repairs if one != "device"))
        if not same:  # A later release cannot be had as of an earlier day.
            recipe = replace(recipe, before=None)
        context = Context(self.host, self.folder, out, self.assignment.claim, kept.releases, access=access)
        if same and self.assignment.pool == "cpu":
            return CandidateRun(Candidate(recipe, releases), kept.record, context)
        return search(Candidate(recipe, releases), context, self.deadline - time.monotonic())

    def run(self, version: str) -> Run:
        pool, asked = self.assignment.pool, self.assignment.asked
        return Run(backend=self.backend.name, version=version, pool=pool, outcome="not-run", asked=asked)

    def _observed(self, record: Record, seen: ScriptFailure | None, version: str) -> Observation:
        notes = tuple(note.text for note in record.notes)
        run = replace(self.run(version), notes=notes, deviations=record.deviations)
        found = Observation(runs=(), log=record.log, script=script_run(record))
        if seen:
            finding = seen.finding(self.backend, version)
            return replace(
                found, runs=(replace(run, outcome="fails", stage=finding.stage),), findings=(finding,)
            )
        if reason := self._no_pass(record):
            return replace(found, runs=(replace(run, reason=reason),))
        reached = {stage.name for stage in record.stages if stage.backend == self.backend.family}
        stage = max(reached & set(_STAGES), key=_STAGES.index, default=None)
        asserts = record.code == 0 and _CHECKS_ITSELF.search(self.kept.recipe.source)
        # Agreeing with itself settles only the fault of not doing so.
        cured = record.second_runs and any(one.wrong for one in self.kept.record.second_runs)
        checked = bool(
            record.compared_on(self.backend.family)
            or cured
            or asserts
            or any(one.agree or one.rounding for one in record.checks)
        )
        return replace(found, runs=(replace(run, outcome="passes", stage=stage, values_checked=checked),))

    def _no_pass(self, record: Record) -> str | None:
        """Why the backend has not passed, though it did not fail either."""
        worked = any(stage.backend == self.backend.family for stage in record.stages)
        # Converting is all that can be done off a Mac. The judge still sees that the script stopped.
        if (early := early_stop(record)) and not (
            worked and (only_converted(record) or failed_check(record))
        ):
            return early.reason
        if device := foreign_target(record, self.backend):
            return f"the script builds for {quoted(device)}"
        return None if worked or self.assignment.claim.error else "the script gives no model to the backend"


def investigate(assignment: Assignment, version: str, folder: Path, host: Host) -> Observation:
    backend, folder = backends.find(assignment.target.backend), folder.absolute()
    kept = kept_for(folder / assignment.subject.path)
    script = _ScriptRunner(assignment, backend, kept, folder, host, time.monotonic() + assignment.seconds)
    if backends.find(kept.backend).family != backend.family:
        return Observation(
            runs=(replace(script.run(version), reason=f"the script does not use {backend.title}"),)
        )
    found = script.on(version, deeply=assignment.asked)
    # Here, since it imports onnx, which preparing a script does not need.
    from workers.releases.history import follow_with, rerunning

    attempt = rerunning(script.on, found)
    if not assignment.asked:
        found = replace(found, findings=())
    return follow_with(assignment, found, host, script.deadline, attempt)

"""Investigates a script's calls of skl2onnx, from what was found while its estimators were in memory."""

from __future__ import annotations

import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from msgspec.structs import replace

from runners import backends
from runners.backends import BASELINE
from runners.calls.toolbox import Toolbox
from runners.errors import NotRun
from runners.formats import wire
from runners.host import Host
from runners.spec import Values
from runners.symptom import SymptomKind
from workers.contracts.observation import Finding, Minimal, Node, Observation, Run, Setting
from workers.contracts.source import raised_at
from workers.contracts.subject import Assignment
from workers.contracts.symptom import is_reported, reported, shown, with_own_check
from workers.contracts.text import quoted
from workers.releases.history import follow_with, rerunning
from workers.scripts.candidate import Candidate, Context
from workers.scripts.ending import early_stop, script_run
from workers.scripts.findings import kind_of
from workers.scripts.kept import Kept, kept_for
from workers.scripts.model_formats import needs_an_old_converter
from workers.scripts.record import Conversion, Record, ToolCall
from workers.scripts.search import search
from workers.search.comparison import difference
from workers.tools.executors import ROUNDING, executed

NAME = "skl2onnx"
# They only carry values between a step's ops.
_PLUMBING = ("Identity", "Cast", "Reshape", "Constant")
_MOST_NODES = 12


def _same(value: Any, other: Any) -> bool:
    """A graph and an estimator lay out and type the same values differently."""
    if not (isinstance(value, np.ndarray) and isinstance(other, np.ndarray)) or value.size != other.size:
        return False
    kind = "float64" if {value.dtype.kind, other.dtype.kind} <= set("biuf") else str
    first, second = (one.reshape(-1).astype(kind) for one in (value, other))
    return np.array_equal(first, second) if kind is str else not difference(first, second, ROUNDING)


@dataclass(frozen=True)
class _Investigation:
    assignment: Assignment
    kept: Kept
    folder: Path
    host: Host
    deadline: float

    def on(self, version: str) -> Observation:
        """Raises NotRun."""
        if any(one.version == version for one in _calls(self.kept.record)):
            return self._observed(self.kept.record, version)
        recipe, claim = self.kept.recipe, self.assignment.claim
        versions, releases = recipe.versions, self.kept.releases
        if needs_an_old_converter(recipe):  # So another converter needs another onnxruntime.
            versions, releases = {}, {BASELINE: backends.default_version(backends.find(BASELINE))}
        recipe = replace(recipe, versions={**versions, NAME: version}, before=None)
        with tempfile.TemporaryDirectory(dir=self.folder) as out:
            context = Context(self.host, self.folder, Path(out), claim, releases)
            left = self.deadline - time.monotonic()
            record = search(Candidate(recipe, releases), context, left).record
            if not any(one.version == version for one in _calls(record)):
                stop = early_stop(record)
                raise NotRun(stop.reason if stop else "the script's packages do not suit this release")
            return self._observed(record, version)

    def _observed(self, record: Record, version: str) -> Observation:
        """Of several conversions, the one that shows the report's symptom, or else the most."""
        script = script_run(record)
        claim = with_own_check(self.assignment.claim, script)
        run = Run(
            backend=NAME,
            version=version,
            pool="cpu",
            outcome="passes",
            stage="run",
            deviations=record.deviations,
        )
        complains = script.own_check == "fails" or any(
            one.kind == SymptomKind.MISMATCH for one in reported(claim)
        )
        found = [self._of(call, run, complains) for call in _calls(record)]

        def telling(one: Observation) -> tuple[bool, ...]:
            same = any(is_reported(finding, claim) for finding in one.findings)
            return same, bool(one.findings), bool(one.runs[0].explanation), one.runs[0].outcome != "passes"

        return replace(max(found, key=telling), script=script, log=record.log)

    def _of(self, call: ToolCall, run: Run, complains: bool) -> Observation:
        seen = call.conversion or Conversion(outcome="unchecked")
        if seen.outcome == "rounding":
            cures = tuple(f"The values are the estimator's if you {one}." for one in seen.cures[:1])
            run = replace(run, explanation=seen.message, notes=cures) if complains else run
        elif seen.outcome == "unchecked":
            run = replace(run, outcome="not-run", reason=seen.message)
        elif seen.outcome != "right":
            finding = self._finding(call, seen)
            if isinstance(finding, Finding):
                return self._with_repro(replace(run, outcome="fails", stage="convert"), finding, seen)
            run = replace(run, outcome="not-run", reason=finding)
        return Observation(runs=(run,))

    def _finding(self, call: ToolCall, seen: Conversion) -> Finding | str:
        """Or else why the converter is not blamed, as a clause."""
        finding = Finding(
            backend=NAME,
            version=call.version,
            evidence="executed",
            kind="error",
            message=seen.message,
            stage="convert",
            culprit=(seen.step,) if seen.step else (),
            origin=seen.origin,
            settings=tuple(Setting(description=one) for one in seen.cures),
            trials=1,
        )
        if seen.outcome == "raised":
            source = raised_at(backends.find(NAME), seen.frames, "")
            return replace(finding, kind=kind_of(seen.message), source=source)
        try:
            path = self.folder / (call.model or "")
            nodes = onnx.ModelProto.FromString(path.read_bytes()).graph.node
            values: Values = dict(wire.load(self.folder / (call.inputs or "")))
            feeds = dict(values["feeds"])
        except (OSError, DecodeError, ValueError, TypeError, LookupError):
            return "what the script converted could not be read"
        own = {one.op_type: one.name for one in nodes if one.op_type not in _PLUMBING}
        finding = replace(
            finding, became=tuple(Node(name=name, op=op) for op, name in own.items())[:_MOST_NODES]
        )
        with Toolbox(self.host, self.folder) as toolbox:
            if seen.outcome == "refused":
                return _invalid(toolbox, path, feeds, finding)
            ran = executed(toolbox, path, feeds)
        newest, reference = (
            (one or {}).get(str(values.get("output"))) for one in (ran.onnxruntime, ran.reference)
        )
        for executor, value in (("today's onnxruntime", newest), ("ONNX's reference", reference)):
            if _same(value, values.get("wanted")):
                step = quoted(seen.step.op) if seen.step else "the step"
                return f"the graph of {step} is wrong on the script's onnxruntime, and right on {executor}"
        cleared = f"{BASELINE}@{seen.runtime}" if _same(reference, values.get("got")) else None
        alone = "Converted alone, on the values that it is given" if seen.origin else "On the script's table"
        return replace(finding, kind="mismatch", cleared=cleared, notes=(f"{alone}, {seen.message}.",))

    def _with_repro(self, run: Run, finding: Finding, seen: Conversion) -> Observation:
        texts = {}
        if seen.repro:
            path = Path("out", uuid.uuid4().hex[:12], "repro.py")
            (self.folder / path).parent.mkdir(parents=True)
            (self.folder / path).write_text(seen.repro, encoding="utf-8")
            texts[str(path)] = seen.repro
            minimal = Minimal(
                model=None, inputs=None, script=str(path), reporters_weights=seen.reporters_rows
            )
            finding = replace(finding, minimal=minimal)
        finding = replace(finding, signature=shown(finding).signature)
        return Observation(runs=(run,), findings=(finding,), texts=texts)


def _calls(record: Record) -> list[ToolCall]:
    return [one for one in record.tool_calls if one.tool == NAME]


def _invalid(toolbox: Toolbox, path: Path, feeds: Values, finding: Finding) -> Finding | str:
    """A valid graph that is refused is the runtime's affair."""
    violation = toolbox.check(path)
    if violation is None:
        violation = next(
            filter(None, (one.violation for one in toolbox.evaluate(path, feeds).problems)), None
        )
    if violation is None:
        return "onnxruntime does not run its graph, in which nothing invalid was found"
    notes = (f"onnx says `{violation.replace('`', '')[:300]}`.",)
    return replace(finding, kind="invalid-model", message=violation, error=finding.message, notes=notes)


def investigate(assignment: Assignment, version: str, folder: Path, host: Host) -> Observation:
    """Raises NotRun."""
    folder = folder.absolute()
    kept = kept_for(folder / assignment.subject.path)
    script = _Investigation(assignment, kept, folder, host, time.monotonic() + assignment.seconds)
    found = script.on(version)
    if not found.findings and (assignment.beside_runtime or found.runs[0].explanation):
        return found

    def unexplained(other: str) -> Observation:
        there = script.on(other)
        return replace(there, runs=(replace(there.runs[0], explanation=None),))

    return follow_with(assignment, found, host, script.deadline, rerunning(unexplained, found))

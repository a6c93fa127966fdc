"""Tries an ONNX model, and its minimal model, on other releases."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable

import onnx
from msgspec.structs import replace

from runners.calls.runner import Runner
from runners.environments.python import is_cached
from runners.environments.releases import releases
from runners.errors import NotRun
from runners.symptom import Symptom, SymptomKind, op_key
from workers.contracts.observation import Observation, Run
from workers.contracts.subject import Assignment
from workers.contracts.symptom import State, state
from workers.onnx.diagnosis.examine import Examination, examine_sample
from workers.onnx.diagnosis.failure import Failure
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.engine import Engine
from workers.onnx.investigation import ModelResult, run_of
from workers.releases.history import follow_with


def _symptom(failure: Failure | None, release: str | None, ops: Iterable[str]) -> Symptom | None:
    """Wrong values and crashes have no message to compare, so another bug is told by its `ops`."""
    if failure is None:
        return None
    symptom = dataclasses.replace(failure.symptom, release=release)
    if symptom.kind in (SymptomKind.MISMATCH, SymptomKind.CRASH):
        return dataclasses.replace(symptom, ops=frozenset(map(op_key, ops)))
    return symptom


def _culprit_ops(found: Observation) -> list[str]:
    """None for a culprit inside a subgraph or function, since other releases locate only what holds it."""
    culprit = found.findings[0].culprit if found.findings else ()
    return [] if any(node.inside for node in culprit) else [node.op for node in culprit]


def _located_ops(there: Examination) -> list[str]:
    located = there.located
    return [located.trace.view.nodes[unit].op_type for unit in located.units] if located else []


class Others:
    """The other releases of an engine's backend, started one at a time."""

    def __init__(self, own: Runner) -> None:
        self._own = own
        self._started: Runner | None = None

    def runner(self, version: str) -> Runner:
        if not self._started or self._started.version != version:
            self.close()
            self._started = Runner(self._own.host, self._own.backend, version, self._own.folder).__enter__()
        return self._started

    def start_newest(self) -> None:
        """So that it is warm when its turn comes, if that needs no install and no device."""
        host, backend = self._own.host, self._own.backend
        with contextlib.suppress(NotRun):
            newest = releases(host, backend)[-1]
            at_hand = is_cached(host, backend.requirements(newest)) and not backend.access().exclusive
            if at_hand and newest != self._own.version:
                self.runner(newest)

    def close(self) -> None:
        if self._started:
            self._started.__exit__()
            self._started = None


def follow(
    engine: Engine, assignment: Assignment, model: onnx.ModelProto, result: ModelResult, others: Others
) -> Observation:
    """The engine's own backend is closed first, since a device takes one at a time."""
    first = result.observation.runs[0]
    symptom = _symptom(result.failure, first.version, _culprit_ops(result.observation))
    engine.runner.__exit__()

    def attempt(here: Sample, version: str) -> tuple[State, Run]:
        sample = Sample(engine.on(others.runner(version)), here.model, here.feeds)
        sample.evaluation = here.evaluation  # The references do not change with the release.
        there = examine_sample(sample, thorough=False)
        run = run_of(there, assignment.pool)
        # Doubt about the references holds for every release that agrees with them.
        checked = run.values_checked and first.values_checked
        run = replace(run, made_up_inputs=first.made_up_inputs, values_checked=checked)
        found = state(symptom, run, _symptom(there.failure, version, _located_ops(there)))
        reason = there.failure.message[:300] if there.failure and found == "unknown" else None
        return found, replace(run, reason=reason)

    whole = functools.partial(attempt, Sample(engine, model, result.feeds))
    cut = result.minimal
    minimal = functools.partial(attempt, Sample(engine, cut.model, cut.feeds)) if cut else None
    return follow_with(assignment, result.observation, engine.runner.host, engine.deadline, whole, minimal)

"""Tries an ONNX model, and its minimal model, on other releases."""

from __future__ import annotations

import contextlib
import dataclasses
import functools

import onnx
from msgspec.structs import replace

from runners.environments.python import is_cached
from runners.environments.releases import releases
from runners.errors import NotRun
from runners.runner import Runner
from runners.symptom import matches
from workers.contracts.observation import Observation, Run
from workers.contracts.subject import Assignment
from workers.diagnosis.case import Case
from workers.diagnosis.examine import Examination, examine_case
from workers.inquiry import Inquiry, run_of
from workers.job import Job
from workers.releases.history import follow_with
from workers.releases.search import State

# Writing outside a buffer kills one release and only spoils the values of another.
MEMORY_FAULTS = frozenset({"crash", "mismatch"})


def _elsewhere(inquiry: Inquiry, there: Examination) -> bool:
    """Wrong values have no message to compare, so another bug is told by its op."""
    culprit = inquiry.investigation.findings[0].culprit
    if not there.located or not culprit or any(node.inside for node in culprit):
        return False
    nodes = there.located.trace.view.nodes
    return {node.op for node in culprit}.isdisjoint(nodes[unit].op_type for unit in there.located.units)


def _state(inquiry: Inquiry, there: Examination) -> State:
    failure = inquiry.failure
    if there.failure is None:
        return "unknown" if failure and failure.kind == "mismatch" and not there.checked else "good"
    if failure is None:
        return "bad"
    if {failure.kind, there.failure.kind} <= MEMORY_FAULTS:
        return "unknown" if _elsewhere(inquiry, there) else "bad"
    return (
        "bad"
        if matches(dataclasses.replace(failure.symptom, release="this"), there.failure.symptom)
        else "unknown"
    )


class Others:
    """The other releases of a job's backend, started one at a time."""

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
    job: Job, assignment: Assignment, model: onnx.ModelProto, inquiry: Inquiry, others: Others
) -> Observation:
    """The job's own backend is closed first, since a device takes one at a time."""
    first = inquiry.investigation.runs[0]
    job.runner.__exit__()

    def attempt(here: Case, version: str) -> tuple[State, Run]:
        case = Case(job.on(others.runner(version)), here.model, here.feeds)
        case.evaluation = here.evaluation  # The references do not change with the release.
        there = examine_case(case, thorough=False)
        state, run = _state(inquiry, there), run_of(there, assignment.pool)
        reason = there.failure.message[:300] if there.failure and state == "unknown" else None
        # Doubt about the references holds for every release that agrees with them.
        checked = run.values_checked and first.values_checked
        return state, replace(run, reason=reason, made_up_inputs=first.made_up_inputs, values_checked=checked)

    whole = functools.partial(attempt, Case(job, model, inquiry.feeds))
    cut = inquiry.minimal
    minimal = functools.partial(attempt, Case(job, cut.model, cut.feeds)) if cut else None
    return follow_with(assignment, inquiry.investigation, job.runner.host, job.deadline, whole, minimal)

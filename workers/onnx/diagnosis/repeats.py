"""Runs a passing trial again on dirtied memory. A fresh process is handed zeros, which can look right."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from runners.calls.outcome import Outcome
from runners.errors import NotRun
from runners.spec import Values
from runners.symptom import Symptom, matches
from workers.onnx.diagnosis.case import Sample
from workers.onnx.diagnosis.examine import Examination, examine_sample
from workers.onnx.diagnosis.failure import symptom_of
from workers.onnx.job import Engine
from workers.search.budget import OutOfTime
from workers.search.comparison import differences

# In one process, so that the second meets what the first left behind.
RUNS = 2
# When the reporter's own script saw wrong values.
MANY_RUNS = 8


@contextlib.contextmanager
def _dirtied(job: Engine, runs: int) -> Iterator[None]:
    before, job.dirty_runs = job.dirty_runs, runs
    try:
        yield
    finally:
        job.dirty_runs = before


def _changed(case: Sample, first: Outcome, outputs: Values) -> bool:
    steady = {name: value for name, value in first.outputs[0].items() if name not in case.view.random}
    return bool(differences(outputs, steady, case.tolerance))


def repeated(passed: Examination, runs: int, wanted: Sequence[Symptom]) -> Examination:
    """If that shows a failure, the job's trials are run in the same way from then on.

    An error or a crash counts only if it is one of the `wanted`, since dirtying is our own doing.
    """
    case, job = passed.case, passed.case.job
    # No more runs than fit well into the time that a trial has.
    runs = min(runs, int(job.patience / max(passed.outcome.own_seconds, 1e-3)) - 1)
    if runs < 1:
        return passed
    try:
        with _dirtied(job, 1):
            outcome = job.trial(case.model, *[case.feeds] * runs)
    except OutOfTime:
        return passed
    if outcome.status == "pass":
        changed = (i + 1 for i, each in enumerate(outcome.outputs) if _changed(case, passed.outcome, each))
        if not (runs := next(changed, 0)):
            return passed
        doubt = "Its outputs change when it is run again in a process whose memory is not fresh."
    elif outcome.status in ("error", "crash"):
        doubt = f"Run again in a process whose memory is not fresh, it fails: {outcome.message[:300]}"
        if not any(matches(one, symptom_of(outcome, case.view.names, case.view.ops)) for one in wanted):
            return replace(passed, checked=False, notes=(*passed.notes, doubt))
    else:
        return passed
    with contextlib.suppress(NotRun):
        with _dirtied(job, runs):
            again = examine_sample(case, passed.made_up, thorough=False)
        if again.failure:
            job.dirty_runs = runs
            return again
        if again.checked and outcome.status == "pass":
            return passed  # Rounding, or a tie, which threads settle differently each time.
    return replace(passed, checked=False, notes=(*passed.notes, doubt))


def keep_dirty_if_it_matters(case: Sample) -> None:
    """Wrong values that depend on what memory held were seen by chance, and a repro must not rely on that."""
    job = case.job
    if job.dirty_runs or (first := job.trial(case.model, case.feeds)).status != "pass":
        return
    with _dirtied(job, 1):
        outcome = job.trial(case.model, case.feeds)
    if outcome.status == "pass" and _changed(case, first, outcome.outputs[0]):
        job.dirty_runs = int(bool(case.wrong(outcome.outputs[0])))

"""Runs a passing trial again on dirtied memory. A fresh process is handed zeros, which can look right.

New memory is filled through glibc's `M_PERTURB`, so in a browser and on macOS the trial is only repeated.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from runners.calls.outcome import Outcome
from runners.errors import NotRun
from runners.spec import Values
from runners.symptom import Symptom, matches
from workers.onnx.diagnosis.examine import Examination, examine_sample
from workers.onnx.diagnosis.failure import symptom_of
from workers.onnx.diagnosis.sample import Sample
from workers.search.budget import OutOfTime
from workers.search.comparison import differences

# In one process, so that the second meets what the first left behind.
RUNS = 2
# When the reporter's own script saw wrong values.
MANY_RUNS = 8
# A trial that takes longer is a whole network, whose later layers meet what the earlier ones left behind.
LONG_SECONDS = 5


def usual_runs(first: Outcome) -> int:
    return 1 if first.own_seconds > LONG_SECONDS else RUNS


def _changed(sample: Sample, first: Outcome, outputs: Values) -> bool:
    steady = {name: value for name, value in first.outputs[0].items() if name not in sample.view.random}
    return bool(differences(outputs, steady, sample.tolerance))


def repeated(passed: Examination, runs: int, wanted: Sequence[Symptom]) -> Examination:
    """If that shows a failure, the engine's trials are run in the same way from then on.

    An error or a crash counts only if it is one of the `wanted`, since it is we who dirtied the memory.
    """
    sample, engine = passed.sample, passed.sample.engine
    # No more runs than fit well into the time that a trial has.
    runs = min(runs, int(engine.patience / max(passed.outcome.own_seconds, 1e-3)) - 1)
    if runs < 1:
        return passed
    try:
        with engine.using(dirty_runs=1):
            outcome = engine.trial(sample.model, *[sample.feeds] * runs)
    except OutOfTime:
        return passed
    if outcome.status == "pass":
        changed = (i + 1 for i, each in enumerate(outcome.outputs) if _changed(sample, passed.outcome, each))
        if not (runs := next(changed, 0)):
            return passed
        doubt = "Its outputs change when it is run again in a process whose memory is not fresh."
    elif outcome.status in ("error", "crash"):
        doubt = f"Run again in a process whose memory is not fresh, it fails: {outcome.message[:300]}"
        if not any(matches(one, symptom_of(outcome, sample.view.names, sample.view.ops)) for one in wanted):
            return replace(passed, checked=False, notes=(*passed.notes, doubt))
    else:
        return passed
    with contextlib.suppress(NotRun):
        with engine.using(dirty_runs=runs):
            again = examine_sample(sample, passed.made_up, thorough=False)
        if again.failure:
            engine.dirty_runs = runs
            return again
        if again.checked and outcome.status == "pass":
            return passed  # Rounding, or a tie, which threads settle differently each time.
    return replace(passed, checked=False, notes=(*passed.notes, doubt))


def keep_dirty_if_it_matters(sample: Sample) -> None:
    """Wrong values that depend on what memory held were seen by chance, and a repro must not rely on that."""
    engine = sample.engine
    if engine.dirty_runs or (first := engine.trial(sample.model, sample.feeds)).status != "pass":
        return
    with engine.using(dirty_runs=1):
        outcome = engine.trial(sample.model, sample.feeds)
    if outcome.status == "pass" and _changed(sample, first, outcome.outputs[0]):
        engine.dirty_runs = int(bool(sample.wrong(outcome.outputs[0])))

"""Runs a sample on the backend, and decides whether that is a failure and whose."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from runners.calls.outcome import Outcome
from runners.errors import NotRun
from runners.spec import Values
from workers.onnx.diagnosis import hangs, violations
from workers.onnx.diagnosis.divergence import locate
from workers.onnx.diagnosis.failure import Failure, failure_of, invalid, mismatch, warning_of
from workers.onnx.diagnosis.reduction import Reduced
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.diagnosis.witnesses import audit, shares_reference_kernels

NEEDS_INPUTS = "the model does not accept any inputs that whichop could make up, so it needs real ones"


@dataclass(frozen=True)
class Examination:
    sample: Sample
    outcome: Outcome
    failure: Failure | None = None
    located: Reduced | None = None  # for wrong values and hangs, which are no failure until located
    offender: int | None = None  # the node that makes the model invalid
    made_up: Collection[str] = ()  # the inputs that are not the reporter's
    checked: bool = True  # False: nothing could settle whether the values are right
    notes: tuple[str, ...] = ()


def _invalidity(
    sample: Sample, outcome: Outcome, error: Failure | None, made_up: Collection[str]
) -> Examination | None:
    """What can be told before an error is reduced. Raises NotRun if made-up inputs may be the cause."""
    if violation := violations.of_the_ports(sample, error):
        return Examination(sample, outcome, invalid(violation.text, error))
    if error and (violation := violations.of_the_names(sample, error)):
        return Examination(sample, outcome, invalid(violation.text, error), offender=violation.units[0])
    if sample.sound or outcome.stage != "run":
        return None
    if problem := next(violations.of_nodes(sample, made_up, "run"), None):
        failure = invalid(problem.violation or "", None)
        return None if error else Examination(sample, outcome, failure, offender=problem.index)
    if made_up and (error or any(each.violation for each in sample.evaluation.problems)):
        raise NotRun(NEEDS_INPUTS)
    return None


def _values(sample: Sample, outcome: Outcome, exported: Values | None, thorough: bool) -> Examination:
    engine, actual, doubts = sample.engine, outcome.outputs[0], []
    if thorough and shares_reference_kernels(engine):
        known = set(engine.distrusted)
        doubts = audit(sample)
        sample = (
            sample if engine.distrusted == known else Sample(engine, sample.model, sample.feeds, traced=True)
        )
    passed = Examination(sample, outcome, checked=not doubts, notes=tuple(doubts))
    if wrong := sample.wrong(actual):
        agrees = bool(exported) and not sample.wrong({**sample.expected, **(exported or {})})
        found = locate(sample, actual, agrees)
        if not found.culprit:
            return replace(passed, checked=not (doubts or found.open), notes=(*doubts, *found.notes))
        name, difference = next(iter(wrong.items()))
        failure = mismatch(f"The output `{name}` {difference.text}")
        return Examination(sample, outcome, failure, found.culprit, notes=tuple(found.notes))
    if sample.expected.keys() == sample.view.outputs.keys():
        return passed
    if sample.view.random.isdisjoint(sample.view.outputs):
        return replace(
            passed, checked=False, notes=("No reference runs the model, so its outputs were not compared.",)
        )
    return _before_randomness(passed) if thorough else replace(passed, checked=False)


def _before_randomness(passed: Examination) -> Examination:
    """Random outputs cannot be compared, but the part of the graph that leads up to them can."""
    sample, view = passed.sample, passed.sample.view
    steady = [unit for unit in view.units if view.random.isdisjoint(view.writes[unit])]
    note = "The outputs are random, so they were not compared."
    if steady and (cut := sample.trace.cut(steady)):
        outcome = sample.engine.trial(cut.model, cut.feeds)
        if outcome.status == "pass":
            part = _values(Sample(sample.engine, cut.model, cut.feeds), outcome, None, thorough=False)
            if part.failure:
                return part
            note = "The outputs are random, so only the values before the first random op were compared."
    return replace(passed, checked=False, notes=(*passed.notes, note))


def _examined(
    sample: Sample, made_up: Collection[str], exported: Values | None, thorough: bool
) -> Examination:
    outcome = sample.engine.trial(sample.model, sample.feeds)
    if outcome.status == "fault":
        raise NotRun(outcome.message)
    if outcome.status == "pass":
        if warning := warning_of(outcome, sample.view, sample.engine.warnings):
            return Examination(sample, outcome, warning)
        return _invalidity(sample, outcome, None, made_up) or _values(sample, outcome, exported, thorough)
    failure = failure_of(outcome, sample.view)
    if failure.kind == "hang":
        return Examination(sample, outcome, failure, hangs.proved(sample, failure))
    found = _invalidity(sample, outcome, failure, made_up) if failure.kind == "error" else None
    notes = tuple(f"Besides, {text}." for text in violations.unfit_inputs(sample).values())
    return found or Examination(sample, outcome, failure, notes=notes)


def examine_sample(
    sample: Sample, made_up: Collection[str] = (), exported: Values | None = None, thorough: bool = True
) -> Examination:
    """`exported` is what the model's own framework computed. Raises NotRun and OutOfTime.

    Without `thorough`, agreeing with the toolbox's onnxruntime is enough. That an invalid model caused
    an error is mostly found only later, once the error has been reduced.
    """
    return replace(_examined(sample, made_up, exported, thorough), made_up=made_up)

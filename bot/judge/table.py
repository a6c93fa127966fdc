"""When whichop speaks unasked: only if every condition of one row holds.

Prose may veto a comment, but never proves a claim, so a misreading costs silence. "Fixed in X" is
said within a reproduction, and `workers.contracts.symptom.state` decides it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from bot.judge.deviations import ELSEWHERE, PHONES
from bot.judge.evidence import Evidence
from bot.judge.result import Verdict
from runners import backends
from runners.symptom import SymptomKind
from workers.releases.versions import ordinal

TOPICS = {
    "feature": "a feature request",
    "question": "a question",
    "build": "a build or installation failure",
}


class Condition(NamedTuple):
    holds: Callable[[Evidence], object]
    otherwise: str  # the reason for silence


class Row(NamedTuple):
    name: str
    verdict: Verdict
    applies: Callable[[Evidence], object]
    conditions: tuple[Condition, ...]


def _is_rebuilt(case: Evidence) -> bool:
    return case.has("rebuilt")


def _is_completed(case: Evidence) -> bool:
    """A model that a repaired script builds is still the reporter's own, and is run without the script."""
    is_script = case.subject is not None and case.subject.kind == "script"
    return case.has("completed") or (is_script and case.has("repaired"))


def _always(_: Evidence) -> bool:
    return True


def _is_wrong_on_the_cpu_too(case: Evidence) -> bool:
    """Witnesses find the reported wrong values without the GPU, which the report does not single out."""
    run, finding, claim = case.run, case.finding, case.report.claim
    if not (run and finding and case.as_reported) or finding.own_check or case.has("device"):
        return False
    on_a_gpu = any(backends.on_the_cpu(name) == run.backend for name in case.report.backends)
    return on_a_gpu and not (claim.compares and not claim.compared_with)


def _is_the_complaint(case: Evidence) -> bool:
    if case.paste_is_back or _is_wrong_on_the_cpu_too(case):
        return True
    # Whoever meets an error says so. Other releases than theirs may refuse what theirs got wrong.
    refused = case.finding and case.finding.kind != "mismatch"
    on_theirs = any(one.version for one in case.report.targets) and not case.has("packages", "release")
    if refused and not on_theirs and not case.report.tells_of_failure:
        return False
    return case.as_reported is not False and not case.about_speed and not case.has(*ELSEWHERE)


def _is_witnessed(case: Evidence) -> bool:
    return case.paste_is_back or not (case.finding and case.finding.own_check)


def _adds_to_the_error(case: Evidence) -> bool:
    finding = case.finding
    assert finding
    return case.rewritten or case.cured or isinstance(finding.fixed_in, str) or bool(finding.trigger)


def _is_at_the_failed_stage(case: Evidence) -> bool:
    finding = case.finding
    assert finding
    if case.as_reported or not finding.fatal:
        return bool(case.as_reported)
    if not case.symptoms:
        return not case.about_speed
    if finding.kind == "mismatch":
        return case.reports(SymptomKind.MISMATCH)
    # An error that names an op or has words of its own is another fault, unless the limit is a guess at it.
    return any(one.stage == finding.stage and not (one.ops or finding.says) for one in case.symptoms)


def _values_were_compared(case: Evidence) -> bool:
    """Our tolerance is not the reporter's, so only their own check can say that their complaint is gone."""
    return not case.reports(SymptomKind.MISMATCH) or case.script.own_check == "passes"


def _error_reached_a_model(case: Evidence) -> bool:
    # On any other backend, loading also starts the device.
    on_the_cpu = all(one.real_pool == "cpu" for one in backends.every() if one.name in case.report.backends)
    return any(
        one.ops or one.node or one.tensor or one.optimizer or (one.stage and on_the_cpu)
        for one in case.symptoms
        if one.kind == SymptomKind.ERROR
    )


def _reached_a_model(case: Evidence) -> bool:
    if any(one.any_model for one in case.symptoms):
        return False
    compares = case.reports(SymptomKind.MISMATCH) and case.report.claim.compares
    opens = case.script.missing_model and any(one.kind != SymptomKind.WARNING for one in case.symptoms)
    return bool(case.refused_model or compares or opens or _error_reached_a_model(case))


def _model_would_add(case: Evidence) -> bool:
    return case.refused_model or not any(one.lacks_op for one in case.symptoms)


def _knows_of_a_fix(case: Evidence) -> bool:
    good = ordinal(case.report.claim.worked_on or "")
    failing = [ordinal(one.version or "") for one in case.report.targets]
    return any(good and bad and bad < good for bad in failing)


def _can_be_run(case: Evidence) -> bool:
    return case.could_run and case.report.claim.platform not in PHONES


NOT_THE_COMPLAINT = "the failure that was found is not the reported one"
IS_THE_COMPLAINT = Condition(_is_the_complaint, NOT_THE_COMPLAINT)
IS_WITNESSED = Condition(_is_witnessed, "only the script's own check finds the values wrong")
REBUILT = (
    Condition(lambda case: case.paste_is_back, NOT_THE_COMPLAINT),
    Condition(_adds_to_the_error, "the rebuilt model shows no more than the pasted error says"),
)
EXPLAINS_AN_ERROR = Condition(
    lambda case: case.finding and case.finding.error,
    "the backend raised no error that the violation explains",
)

# The first row for a verdict that applies is the one that decides.
ROWS = (
    Row("Reproduced, on a rebuilt model", "reproduced", _is_rebuilt, REBUILT),
    Row(
        "Reproduced, on a completed case",
        "reproduced",
        _is_completed,
        (
            Condition(lambda case: case.as_reported, "the script was changed, and nothing pasted came back"),
            IS_THE_COMPLAINT,
            IS_WITNESSED,
        ),
    ),
    Row("Reproduced", "reproduced", _always, (IS_THE_COMPLAINT, IS_WITNESSED)),
    Row("Invalid model, rebuilt", "invalid-model", _is_rebuilt, (EXPLAINS_AN_ERROR, *REBUILT)),
    Row(
        "Invalid model",
        "invalid-model",
        _always,
        (
            EXPLAINS_AN_ERROR,
            IS_THE_COMPLAINT,
            Condition(lambda case: case.paste_is_back or not _is_completed(case), NOT_THE_COMPLAINT),
            # The reporter may never have loaded it, and be telling of a tool.
            Condition(lambda case: case.paste_is_back or not case.only_built, NOT_THE_COMPLAINT),
            # Scripts that show several cases catch the refusal of one that they know to be invalid.
            Condition(
                lambda case: not (case.script.finished and case.script.errors),
                "the script expects that error, and goes on",
            ),
        ),
    ),
    Row(
        "Predicted",
        "predicted",
        _always,
        (Condition(_is_at_the_failed_stage, "the limit that the model breaks may not be what failed"),),
    ),
    Row(
        "Could not reproduce",
        "not-reproduced",
        _always,
        (
            Condition(lambda case: case.symptoms, "the report gives no symptom that a run could show"),
            Condition(lambda case: case.all_passed, "not all of the report's case has passed"),
            Condition(lambda case: not case.unfetched, "a link was not fetched"),
            Condition(
                lambda case: not case.hiding,
                "the run differs from the reporter's in a way that could hide it",
            ),
            Condition(_values_were_compared, "the report's own comparison of values was not run"),
        ),
    ),
    Row(
        "A request for a file",
        "needs-info",
        _always,
        (
            Condition(lambda case: not case.about_speed or case.symptoms, "the report is about speed"),
            Condition(_reached_a_model, "nothing shows that a particular model was reached"),
            Condition(_model_would_add, "the error already says which op is lacking"),
            Condition(
                lambda case: case.refused_model or not any(one.of_inputs for one in case.symptoms),
                "the error already says which input does not fit",
            ),
            Condition(lambda case: not case.unfetched, "a link was not fetched"),
            Condition(lambda case: not _knows_of_a_fix(case), "the report says that a later release works"),
            Condition(lambda case: not case.report.needs_no_file, "the report's words speak against asking"),
            Condition(lambda case: not case.script.missing_module, "the script may only lack a package"),
            Condition(_can_be_run, "whichop could not run the model where it fails"),
        ),
    ),
)


def silence(verdict: Verdict, case: Evidence) -> str | None:
    """Why nothing is posted unasked. None: it is posted."""
    if case.report.topic != "bug":
        return f"it reads as {TOPICS[case.report.topic]}"
    if case.report.private and not _is_rebuilt(case):
        return "the model cannot be shared"
    row = next((row for row in ROWS if row.verdict == verdict and row.applies(case)), None)
    if row is None:
        return "nothing was settled"
    return next((one.otherwise for one in row.conditions if not one.holds(case)), None)

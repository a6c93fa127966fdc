"""Which step comes next."""

import pytest
from msgspec.structs import replace

from bot import pipeline
from bot.intake import Report
from bot.judge import Attempt
from bot.pipeline import Choices, Known, WhenToSearch, next_step, plan
from tests.support import results
from workers.contracts.observation import Observation, Run
from workers.contracts.subject import Claim, Prepared, Target

MISSING = (
    "[ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation for {}(14) node with name ''"
)
REPORT = Report(
    targets=(Target(backend="onnxruntime", version="1.32.0"),),
    claim=Claim(error=MISSING.format("Trilu"), complaint="error"),
)
FIRST, SECOND = results.MODEL, replace(results.MODEL, path="files/second.onnx", name="second.onnx")


def prepared(*subjects, **choices):
    materials = plan.materials(REPORT, [one.path for one in subjects])
    return Known(
        report=REPORT, choices=Choices(**choices), materials=materials, prepared=Prepared(subjects=subjects)
    )


def observed(missing=None, **changes):
    run = Run(backend="onnxruntime", version="1.32.0", pool="cpu", outcome="fails" if missing else "passes")
    if not missing:
        return Observation(runs=(run,))
    culprit = (replace(results.PRELU, op=missing),)
    changes |= {"message": MISSING.format(missing), "signature": missing, "culprit": culprit, "stage": "load"}
    return Observation(runs=(run,), findings=(results.finding("onnxruntime", "1.32.0", **changes),))


def after(known, observation):
    """With the next step carried out, or only started if there is no observation."""
    step = next_step(known)
    made = tuple(Attempt(one, observation) for one in step.assignments)
    if isinstance(step, pipeline.SearchReleases):
        return replace(known, searches=known.searches + made)
    return replace(known, attempts=known.attempts + made)


def test_files_are_fetched_and_prepared_only_if_there_are_any():
    assert next_step(Known(report=REPORT)) == pipeline.Fetch()
    some, none = plan.materials(REPORT, [FIRST.path]), plan.materials(REPORT, [])
    assert next_step(Known(report=REPORT, materials=some)) == pipeline.Prepare(some)
    assert next_step(Known(report=REPORT, materials=none)).result.verdict == "needs-info"


def test_nothing_is_started_twice():
    known = after(prepared(FIRST, SECOND), None)
    assert (next_step(known), known.result()) == (pipeline.Wait(), None)


def test_the_reported_failure_ends_the_run():
    known = after(prepared(FIRST, SECOND), observed("Trilu"))
    assert next_step(known).result.subject == FIRST.name


@pytest.mark.parametrize("first", [observed(), observed("Cos")])
def test_a_pass_or_another_failure_leads_to_the_next_subject(first):
    known = after(prepared(FIRST, SECOND), first)
    assert known.result() is None or known.result().quiet
    result = next_step(after(known, observed("Trilu"))).result
    assert (result.subject, result.verdict, result.quiet) == (SECOND.name, "reproduced", False)


def test_a_run_that_was_stopped_half_way_has_not_passed():
    known = replace(after(prepared(FIRST, SECOND), observed()), stopped="stopped")
    assert next_step(known).result.quiet


@pytest.mark.parametrize(
    ("search", "missing", "searched"),
    [
        (WhenToSearch.NEVER, "Trilu", False),
        (WhenToSearch.IF_REPRODUCED, "Trilu", True),
        (WhenToSearch.IF_REPRODUCED, None, False),
        (WhenToSearch.ALWAYS, None, True),
    ],
)
def test_releases_are_searched_once_there_is_a_result(search, missing, searched):
    known = after(prepared(FIRST, search=search), observed(missing))
    assert known.result()
    assert isinstance(next_step(known), pipeline.SearchReleases if searched else pipeline.Done)


def test_a_search_adds_to_the_finding_and_never_takes_it_away():
    known = after(prepared(FIRST, search=WhenToSearch.ALWAYS), observed("Trilu"))
    assert next_step(after(known, None)) == pipeline.Wait()
    found = next_step(after(known, observed("Trilu", first_bad="1.20.0"))).result
    assert found.findings[0].first_bad == "1.20.0"
    assert next_step(after(known, observed())).result == known.result()


def test_a_culprit_is_shown_before_a_rewrite_that_is_put_off():
    known = after(prepared(FIRST, rewrite_later=True), observed("Trilu"))
    assert (known.attempts[0].assignment.rewrite, known.result().quiet) == (False, False)
    (later,) = next_step(known).assignments
    assert (later.rewrite, later.bisect) == (True, False)
    cured = replace(observed("Trilu"), stopped="its time ran out")
    assert next_step(after(known, cured)).result.stopped == cured.stopped
    assert isinstance(next_step(after(prepared(FIRST, rewrite_later=True), observed())), pipeline.Done)

"""What a run on a later release says about a case's own failure."""

import pytest
from msgspec.structs import replace

from bot.digest.cases import StoredCase
from bot.digest.history import CaseRun, followed, history, investigated
from bot.digest.news import news
from bot.digest.render import body, heading
from bot.digest.schedule import needed
from tests.support.results import PRELU, finding
from workers.contracts.deviation import Deviation
from workers.contracts.observation import Observation, Run

ERROR = finding(version="1.0")
WRONG = finding(version="1.0", kind="mismatch", message="The output differs", stage="run")
WARNING = finding(version="1.0", kind="warning", message="the slope was cast to another type", stage="load")
ELSEWHERE = (replace(PRELU, op="Conv"),)


def run(version, outcome, **fields):
    return Run(backend="tvm", version=version, pool="cpu", outcome=outcome, **fields)


def passes(**fields):
    return lambda version, _: (run(version, "passes", **fields), None)


def fails(like, **changes):
    return lambda version, _: (run(version, "fails"), replace(like, version=version, **changes))


def week(own, *behaviours, **fields):
    """The report ran on 1.0, and 1.1 and so on each have a behaviour. Gives the news."""
    offered = {f"1.{number}": behave for number, behave in enumerate(behaviours, 1)}
    runs = [CaseRun(version="1.0", run=run("1.0", "fails" if own else "passes"), finding=own)]
    case = StoredCase(number=1, title="It breaks", open=True, backend="tvm", models=("minimal", "original"))
    while True:
        bug = followed(own, runs)
        case = replace(case, finding=bug, history=history(bug, runs), **fields)
        if not (wanted := needed(case, list(offered))):
            return news([case], [])
        assert len(runs) < 30
        for version, model in wanted:
            there, found = offered[version](version, model)
            runs.append(CaseRun(version=version, run=there, finding=found, model=model, new=True))


@pytest.mark.parametrize(
    ("own", "behave", "why"),
    [
        (WRONG, passes(values_checked=False), "it runs, but nothing could check its values"),
        (ERROR, passes(deviations=(Deviation("stopped", "It stopped."),)), "not all of it was run"),
        (WRONG, fails(WRONG, culprit=ELSEWHERE), "it fails in another way, at Conv"),
        (ERROR, fails(ERROR, message="out of registers"), "it fails in another way, at PRelu"),
        (WARNING, fails(ERROR), "it fails in another way, at PRelu"),
    ],
)
def test_a_run_that_shows_neither_the_bug_nor_a_pass_is_not_settled(own, behave, why):
    found = week(own, behave)
    assert (found.fixes, found.regressions, found.failing) == ((), (), ())
    [(case, reason)] = found.not_run
    assert reason == f"on 1.1, {why}"

    later = news([replace(case, history=tuple(replace(one, new=False) for one in case.history))], [])
    assert (later.changed, later.failing, later.not_run[0][1]) == (False, (), reason)


@pytest.mark.parametrize("own", [ERROR, WRONG, WARNING])
def test_the_same_failure_is_still_there_until_it_passes(own):
    assert len(week(own, fails(own)).failing) == 1
    [fix] = week(own, fails(own), passes()).fixes
    assert (fix.before, fix.after) == ("1.1", "1.2")


def test_an_error_is_fixed_whether_or_not_the_values_are_checked():
    assert len(week(ERROR, passes(values_checked=False)).fixes) == 1


def test_another_failure_is_never_the_last_release_with_the_bug():
    [fix] = week(ERROR, fails(WRONG), passes()).fixes
    assert (fix.before, fix.after) == ("1.0", "1.2")


def test_the_original_decides_where_the_minimal_model_cannot():
    found = week(WRONG, lambda version, model: passes(values_checked=model == "original")(version, model))
    assert "the original passes on **1.1**" in body(found, "")


def test_any_failure_of_a_passing_case_is_a_regression():
    [regression] = week(None, fails(WRONG)).regressions
    assert (regression.after, regression.case.finding.kind) == ("1.1", "mismatch")


def test_a_failure_that_was_not_the_reported_one_never_fixes_the_issue():
    found = week(ERROR, passes(), reported=False)
    assert (found.fixes, len(found.other_fixes), found.changed) == ((), 1, True)
    assert heading(found, "W").endswith("0 now passing")
    assert "Open issues that now pass" not in body(found, "")


def test_the_runs_of_a_release_search_are_read_like_the_digests_own():
    found = Observation(
        runs=(run("1.0", "fails"), run("1.3", "passes", values_checked=False)),
        searched=(run("1.1", "fails"), run("1.2", "fails", reason="no such op"), run("0.9", "passes")),
        findings=(WRONG,),
    )
    assert {one.version: one.outcome for one in history(WRONG, list(investigated(found)))} == {
        "0.9": "passes",
        "1.0": "fails",
        "1.1": "fails",
        "1.2": "unsettled",
        "1.3": "unsettled",
    }

"""What a week runs and reports, on made-up releases."""

import re

from msgspec.structs import replace

from bot.digest.cases import PastRun, StoredCase
from bot.digest.news import NewReport, news
from bot.digest.render import body, heading
from bot.digest.schedule import needed
from bot.render.comment import LIMIT
from tests.support.results import PRELU, finding

RELEASES = ["0.9.0", "0.10.0", "0.11.0", "0.12.0"]
ISSUES = "https://github.com/o/r/issues"


def stored(outcome, number=1, **fields):
    history = (PastRun(version="0.9.0", model="original", outcome=outcome),)
    case = StoredCase(
        number=number, title="It breaks", open=True, backend="tvm", finding=finding(), history=history
    )
    return replace(case, **{"models": ("minimal", "original"), **fields})


def week(case, behave, offered=RELEASES):
    """Runs what the schedule asks for until it asks for nothing. Gives the case and those runs."""
    ran = []
    while runs := needed(case, offered):
        ran += runs
        assert len(ran) < 50
        seen = [
            PastRun(version=one, model=model, outcome=behave(one, model), reason="why", new=True)
            for one, model in runs
        ]
        case = replace(case, history=(*case.history, *seen))
    return case, ran


def reported(case):
    return replace(case, history=tuple(replace(one, new=False) for one in case.history))


def since(version, outcome):
    other = {"fails": "passes", "passes": "fails"}[outcome]
    return lambda one, _: outcome if RELEASES.index(one) >= RELEASES.index(version) else other


def test_a_regression_is_repeated_and_reported_once_with_its_range():
    case, ran = week(stored("passes"), since("0.11.0", "fails"))
    assert ran.count(("0.11.0", "minimal")) == 2
    assert ("0.11.0", "original") not in ran
    [change] = news([case], []).regressions
    assert (change.before, change.after) == ("0.10.0", "0.11.0")

    case, ran = week(reported(case), since("0.11.0", "fails"))
    later = news([case], [])
    assert (ran, later.changed, later.failing) == ([], False, (case,))


def test_a_fix_needs_the_original_too_and_an_open_issue():
    fixed, ran = week(stored("fails"), since("0.12.0", "passes"))
    assert ran.count(("0.12.0", "original")) == 2
    assert [change.after for change in news([fixed], []).fixes] == ["0.12.0"]
    assert not news([replace(fixed, open=False)], []).changed

    half, _ = week(stored("fails"), lambda _, model: "passes" if model == "minimal" else "fails")
    assert not news([half], []).changed
    lost, _ = week(stored("fails", models=("minimal",)), lambda *_: "passes")
    found = news([lost], [])
    assert not found.fixes
    assert "original is no longer stored" in found.not_run[0][1]


def test_a_change_that_does_not_repeat_is_no_regression():
    for second, why in (("passes", "both passed and failed"), ("not-run", "could not be repeated")):
        answers = iter(["fails"])
        case, _ = week(stored("passes"), lambda *_, a=answers, s=second: next(a, s), RELEASES[:2])
        found = news([case], [])
        assert not found.regressions
        assert why in found.not_run[0][1]


def test_a_release_that_cannot_be_trusted_is_reported_once_and_then_left_alone():
    case, _ = week(stored("passes"), lambda *_: "not-run", RELEASES[:2])
    found = news([case], [])
    assert (found.regressions, found.not_run[0][1]) == ((), "on 0.10.0, why")
    assert needed(reported(case), RELEASES[:2]) == []


def test_a_build_is_run_each_time_that_it_changes():
    first, second = "0.13.dev0+nightly.0000000a", "0.13.dev0+nightly.0000000b"
    case, _ = week(stored("passes"), lambda *_: "passes", ["0.9.0", first])
    assert not news([case], []).changed
    assert needed(reported(case), ["0.9.0", first]) == []
    case, _ = week(reported(case), lambda *_: "fails", ["0.9.0", second])
    assert [(one.before, one.after) for one in news([case], []).regressions] == [(first, second)]


def test_the_sections_come_in_order_with_closed_issues_first():
    cases = [
        week(stored("passes", 1), since("0.10.0", "fails"))[0],
        week(stored("passes", 2, open=False), since("0.11.0", "fails"))[0],
        week(stored("fails", 3), since("0.12.0", "passes"))[0],
        stored("fails", 4),
        stored("passes", 5, blocked="no macOS worker"),
    ]
    found = news(cases, [NewReport(number=6, verdict="reproduced")])
    text = body(found, ISSUES)
    assert re.findall(r"#(\d+)", text) == ["2", "1", "3", "6", "4", "5"]
    assert (
        "passes on TVM 0.10.0, **fails on 0.11.0**. `PRelu` (`stem/PRelu`) fails at import with `x: float32"
        in text
    )
    assert heading(found, "2027-W01") == "whichop digest 2027-W01: 2 regressions, 1 now passing"


def test_a_thousand_cases_fit_and_ping_nobody():
    kinds = [
        week(stored(was), since("0.12.0", now))[0] for was, now in (("passes", "fails"), ("fails", "passes"))
    ]
    cases = [
        replace(
            [*kinds, stored("fails"), stored("fails", blocked=f"@octocat {number}")][number % 4],
            number=100_000 + number,
            title="@octocat <b>" * 30,
            finding=finding(culprit=(replace(PRELU, op=f"Op{number}"),)),
        )
        for number in range(1000)
    ]
    text = body(news(cases, [NewReport(number=case.number, verdict="not-run") for case in cases]), ISSUES)
    assert len(text) <= LIMIT
    assert text.count("### ") == 5
    assert not re.search(r"@\w|<", text)

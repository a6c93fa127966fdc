"""What other releases add to an investigation, with a made-up backend's behaviour."""

import time

import pytest
from msgspec import UNSET

from runners.errors import NotInstallable
from tests.support.results import MODEL, finding
from workers.contracts.observation import Observation, Run
from workers.contracts.subject import Assignment, Claim, Target
from workers.releases import history
from workers.search.budget import OutOfTime

STATES = {"x": ("bad", "fails"), ".": ("good", "passes"), "o": ("unknown", "fails")}


@pytest.fixture
def follow(monkeypatch):
    """A letter for each of 1.0, 1.1...: fails (x), passes (.), fails otherwise (o), no package (-).

    Time runs out on a `t`.
    """

    def run(letters, version):
        if (letter := letters[int(version[2:])]) == "-":
            raise NotInstallable("no wheel")
        if letter == "t":
            raise OutOfTime
        state, outcome = STATES[letter]
        return state, Run(backend="tvm", version=version, pool="cpu", outcome=outcome)

    def follow(whole, start, minimal=None, bisect=True, seconds=1000, worked_on=None, stated=None):
        monkeypatch.setattr(history, "releases_around", lambda *_: [f"1.{at}" for at in range(len(whole))])
        tried = []

        def trying(letters):
            return lambda version: tried.append(version) or run(letters, version)

        state, first = run(whole, start)
        found = Observation(runs=(first,), findings=(finding(version=start),) * (state == "bad"))
        assignment = Assignment(
            subject=MODEL,
            target=Target(backend="tvm", version=stated),
            pool="cpu",
            claim=Claim(worked_on=worked_on),
            newest=True,
            bisect=bisect,
        )
        deadline = time.monotonic() + seconds
        return history.follow_with(
            assignment, found, None, deadline, trying(whole), minimal and trying(minimal)
        ), tried

    return follow


@pytest.mark.parametrize(
    ("whole", "minimal", "first_bad", "fixed_in"),
    [
        ("..xxx..", None, "1.2", "1.5"),
        ("xxxxxxx", None, None, None),
        ("--xxxxo", None, None, None),
        ("--xxxx-", None, None, UNSET),
        (".-xx-..", None, "1.2", "1.5"),
        (".xxxxx.", "..xx...", "1.1", "1.6"),  # the minimal model lost a trigger
        ("...x...", ".xxxxx.", "1.3", "1.4"),  # or gained one
        ("xxxxx..", "xxxxxxx", None, "1.5"),
    ],
)
def test_the_edges_are_those_of_the_whole_model(follow, whole, minimal, first_bad, fixed_in):
    [found] = follow(whole, "1.3", minimal)[0].findings
    assert (found.first_bad, found.fixed_in) == (first_bad, fixed_in)


def test_a_gap_gives_a_range_and_the_comparison_spans_it(follow):
    edges = follow(".-xx-..", "1.3")[0].findings[0].releases
    assert (edges.last_good, edges.last_bad, edges.untested) == ("1.0", "1.3", ("1.1", "1.4"))
    assert edges.fixed_url.endswith("/compare/v1.3...v1.5")


def test_the_whole_models_runs_are_kept_for_the_cases_history(follow):
    found, _ = follow("..xxx..", "1.3", "..xxx..")
    kept = {run.version: run.outcome for run in (*found.runs, *found.searched)}
    assert kept == {
        "1.1": "passes",
        "1.2": "fails",
        "1.3": "fails",
        "1.4": "fails",
        "1.5": "passes",
        "1.6": "passes",
    }


def test_what_qualifies_a_fix_is_said(follow):
    assert "came back" in follow("xx..x", "1.1")[0].findings[0].notes[0]
    assert "only the minimal model" in follow("xxoo", "1.1", "xx..")[0].findings[0].notes[0]


def test_only_another_failure_has_a_reason(follow):
    found, _ = follow("xxxo", "1.1")
    reasons = {run.version: run.reason for run in (*found.runs, *found.searched)}
    assert reasons == {"1.0": None, "1.1": None, "1.2": None, "1.3": "it fails in another way"}


def test_the_search_starts_from_the_release_that_worked(follow):
    _, tried = follow("." * 5 + "x" * 25, "1.29", worked_on="1.4")
    assert (tried[0], "1.0" in tried) == ("1.4", False)


def test_without_a_search_only_the_newest_is_run_and_no_edge_is_claimed(follow):
    found, tried = follow("xxx.", "1.1", bisect=False)
    assert (tried, found.runs[1].newest, found.findings[0].fixed_in) == (["1.3"], True, UNSET)
    assert follow("xxxx", "1.3", bisect=False)[1] == []


def test_running_out_of_time_claims_nothing(follow):
    found, _ = follow("xx..", "1.1", seconds=-1)
    assert (found.findings[0].fixed_in, "Time ran out" in found.runs[0].notes[0]) == (UNSET, True)


def test_a_fix_is_kept_when_time_runs_out_among_the_older_releases(follow):
    found, _ = follow("txx..", "1.2")
    [kept] = found.findings
    assert (kept.fixed_in, kept.first_bad, kept.releases.oldest) == ("1.3", UNSET, None)
    assert "Time ran out" in found.runs[0].notes[0]


@pytest.mark.parametrize(("whole", "every"), [("....", True), (".-..", False), (".o..", False)])
def test_a_version_older_than_any_package_is_answered_with_every_release(follow, whole, every):
    found, _ = follow(whole, "1.0", bisect=False, stated="0.9")
    assert found.runs[0].every_release == every

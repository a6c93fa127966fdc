"""One digest a week, on the real store and the fake GitHub, with the test as the worker."""

import time

import pytest
from msgspec.structs import replace

from bot.service.digest.rounds import WEEK_SECONDS
from bot.service.digest.weekly import PATIENCE_SECONDS, tick
from bot.service.store.tables import Digest, History
from tests.support.inline_service import fails, passes, report
from tests.support.waiting import wait_for


@pytest.fixture
def case(inline, repository, monkeypatch):
    """An open issue that fails on TVM 0.26.0, the newest release so far."""
    monkeypatch.setenv("WHICHOP_NEWEST", "tvm@0.26.0")
    issue = repository.configure("digest: true").open(report())
    inline.run()
    return issue


def digests(repository):
    return [issue.data for issue in repository.issues.values() if "digest" in issue.data["title"]]


def turn(inline, weeks, investigate=passes):
    """Ticks and answers, that many weeks from now, until the digest is over. Gives the orders."""
    taken = []

    def over():
        tick(inline.service, time.time() + weeks * WEEK_SECONDS)
        taken.extend(inline.run(investigate))
        return all(digest.finished_at for digest in inline.rows(Digest))

    wait_for(over, "the digest")
    return taken


@pytest.mark.parametrize("inline", ["sqlite", "postgresql"], indirect=True)
def test_week_after_week(inline, repository, case, monkeypatch):
    assert (turn(inline, 0), digests(repository)) == ([], [])
    assert turn(inline, 1) == []
    assert "Reproduced (1)" in digests(repository)[0]["body"]
    assert (turn(inline, 2), len(digests(repository))) == ([], 1)

    monkeypatch.setenv("WHICHOP_NEWEST", "tvm@0.27.0")
    assert turn(inline, 2) == []
    orders = turn(inline, 5)
    assert (
        sorted(order.assignment.subject.path for order in orders)
        == ["files/net.onnx"] * 2 + ["out/a/m.onnx"] * 2
    )
    assert all(order.assignment.prove for order in orders)
    inline.restart()
    assert turn(inline, 5) == turn(inline, 6) == []
    _, second = digests(repository)
    assert "the original model and the minimal one pass on **0.27.0**" in second["body"]
    _, updated = case.bodies
    assert updated.splitlines()[1] == "Fails on 0.26.0, **fixed by 0.27.0**."
    assert updated.splitlines()[2].startswith("Upgrade, or to stay on 0.26.0,")
    assert "1 comment posted, 0 withdrawn" in second["body"]


@pytest.mark.parametrize("took_effect", [True, False])
def test_an_unanswered_post_ends_in_one_issue(inline, repository, case, took_effect):
    inline.github.fail("POST", "/issues$", 502, after=took_effect)
    turn(inline, 1)
    assert (
        [digest.number for digest in inline.rows(Digest)]
        == [one["number"] for one in digests(repository)]
        == [2]
    )


@pytest.mark.parametrize("settings", ["digest: false", "digest: true\nshadow: true"])
def test_nothing_is_posted_where_it_is_not_wanted(inline, repository, case, settings):
    repository.configure(settings)
    turn(inline, 1)
    assert digests(repository) == []


def test_a_pool_with_no_worker_is_waited_for_and_then_tried_next_week(inline, repository, case, monkeypatch):
    monkeypatch.setenv("WHICHOP_NEWEST", "tvm@0.27.0")
    inline.fleet.withdraw("cpu")
    tick(inline.service, time.time() + WEEK_SECONDS)
    assert digests(repository) == []
    inline.change(Digest, started_at=Digest.started_at - PATIENCE_SECONDS)
    turn(inline, 1)
    assert "pool has no worker" in digests(repository)[0]["body"]
    inline.join("cpu", "tvm")
    turn(inline, 2)
    assert "1 now passing" in digests(repository)[1]["title"]


def test_an_account_that_is_no_longer_served_gets_none(inline, repository, case):
    inline.restart(accounts="other")
    assert (turn(inline, 1), digests(repository)) == ([], [])


def unchecked(assignment):
    found = passes(assignment)
    return replace(found, runs=(replace(found.runs[0], values_checked=False),))


def test_wrong_values_are_not_fixed_by_a_run_that_nothing_checked(inline, repository, monkeypatch):
    monkeypatch.setenv("WHICHOP_NEWEST", "tvm@0.27.0")
    repository.configure("digest: true").open(report())
    inline.run(lambda one: fails(one, kind="mismatch", stage="run") if one.asked else passes(one))
    turn(inline, 1, unchecked)
    [digest] = digests(repository)
    assert "0 now passing" in digest["title"] and "are gone" not in digest["body"]
    assert "on 0.27.0, it runs, but nothing could check its values" in digest["body"]
    assert {row.outcome for row in inline.rows(History) if row.week} == {"unsettled"}


def test_a_pasted_warning_is_looked_for_again(inline, repository, monkeypatch):
    monkeypatch.setenv("WHICHOP_NEWEST", "tvm@0.27.0")
    said = "UserWarning: the slope was cast to another type"
    repository.configure("digest: true").open(f"{report()}\n\n```\nValueError: bad slope\n{said}\n```")
    inline.run(lambda one: fails(one, kind="warning", message=said) if one.asked else passes(one))
    orders = turn(inline, 1)
    assert orders and all(order.assignment.claim.error for order in orders)


def test_an_issue_is_not_fixed_with_a_failure_that_it_does_not_report(inline, repository, monkeypatch):
    monkeypatch.setenv("WHICHOP_NEWEST", "tvm@0.27.0")
    repository.configure("digest: true").open(
        f"{report()}\n\n```\nValueError: no kernel for this layout\n```"
    )
    inline.run(lambda one: fails(one, message="out of registers") if one.asked else passes(one))
    turn(inline, 1)
    [digest] = digests(repository)
    assert "0 now passing" in digest["title"]
    assert "which their issues do not report" in digest["body"]

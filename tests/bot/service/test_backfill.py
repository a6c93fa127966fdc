"""Working through open issues without posting, and publishing chosen answers."""

import pytest

from bot.service.store.tables import Job, Repository, Usage
from tests.bot.service.test_digest import digests, turn
from tests.support.inline_service import FEATURE_REQUEST, passes, report, usual


def work_through(inline, investigate=usual):
    for _ in range(6):
        inline.call("bot.backfill")
        inline.run(investigate)


def writes(inline):
    return [one for one in inline.github.requests if one.method != "GET" and "/repos/" in one.path]


@pytest.mark.parametrize("inline", ["sqlite", "postgresql"], indirect=True)
def test_open_issues_are_run_unposted_and_a_chosen_one_is_published(inline, repository, operator):
    name = repository.configure("labels: true").full_name
    first, closed, pull, second = (repository.add(report(f"{size}, 2")) for size in range(1, 5))
    closed.data["state"], pull.data["pull_request"] = "closed", {}
    repository.add(FEATURE_REQUEST), repository.add(report(), by="fuzzer[bot]")
    status, said = operator("backfill", name)
    assert status == 0 and "4 open issues" in said
    work_through(inline)
    inline.recover()
    assert writes(inline) == [] and inline.rows(Repository)[0].backlog == ()
    rows = [line.split("\t")[:3] for line in operator("cases", name)[1].splitlines()]
    assert rows == [[f"{name}#{number}", "reproduced", "would be posted"] for number in (1, 4)]

    stored = operator("cases", f"{name}#1")[1].strip()
    for _ in range(2):
        assert operator("publish", name, 1) == (0, f"{name}#1: posted\n")
    assert inline.run() == [] and first.created == 1 and first.bot_comments[0].startswith(stored)
    assert first.labels == {"whichop: reproduced"} and second.bodies == []

    operator("backfill", name)
    work_through(inline)
    assert len(inline.rows(Job)) == 2


def test_it_leaves_half_of_the_daily_limits_and_goes_on_the_next_day(inline, repository, operator):
    inline.restart(repository_daily_runs=4)
    for size in range(5):
        repository.add(report(f"{size}, 2"))
    operator("backfill", repository.full_name)
    inline.call("bot.backfill"), inline.call("bot.backfill")
    assert len(inline.rows(Job)) == 1
    work_through(inline)
    assert inline.rows(Repository)[0].backlog == (3, 2, 1)
    new = repository.open(report())
    inline.run()
    assert new.created == 1

    inline.change(Usage, at=0)
    work_through(inline)
    assert "1 issue left" in operator("backfill", repository.full_name, "--stop")[1]
    inline.change(Usage, at=0)
    work_through(inline)
    assert len(inline.rows(Job)) == 5


def test_a_repository_that_cannot_be_read_holds_up_no_other(inline, operator):
    pair = [inline.github.repository() for _ in range(2)]
    for one in pair:
        one.add(report())
        operator("backfill", one.full_name)
    first = inline.rows(Repository)[0]
    inline.github.fail("GET", f"/repos/{first.full_name}/issues/1$", 403, times=9, message="Suspended")
    inline.call("bot.backfill")
    left = {one.id: one.backlog for one in inline.rows(Repository) if one.backlog}
    assert left == {first.id: (1,)} and len(inline.rows(Job)) == 1


def test_a_held_answer_stays_out_of_the_digest_and_does_not_swallow_a_trigger(inline, repository, operator):
    issue = repository.configure("digest: true\nlabel: repro").add(report())
    operator("backfill", repository.full_name)
    work_through(inline)
    assert (turn(inline, 1), digests(repository)) == ([], [])
    issue.label("repro")
    inline.run()
    assert issue.created == 1


def test_publishing_from_shadow_mode_posts_only_what_is_still_right(inline, repository, operator):
    inline.restart(shadow=True)
    chosen, closed, changed, left = (repository.open(report(f"{size}, 2")) for size in range(4))
    inline.run()
    quiet = repository.open(report())
    inline.run(passes)
    closed.data["state"], changed.data["body"] = "closed", report("9, 9")
    status, said = operator("publish", repository.full_name, 1, 2, 3, 5, 99)
    reasons = (
        ": posted",
        "closed or locked",
        "has changed",
        "would not say this unasked",
        "nothing is stored",
    )
    assert status == 1 and all(why in line for why, line in zip(reasons, said.splitlines(), strict=True))
    inline.recover()
    assert [one.created for one in (chosen, closed, changed, left, quiet)] == [1, 0, 0, 0, 0]

    chosen.comment("/whichop wrong", by="maintainer")
    inline.work()
    assert chosen.bot_comments == [] and "withdrawn" in operator("publish", repository.full_name, 1)[1]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("backfill", "no/such"), "not installed on no/such"),
        (("backfill", "a/b/c"), "is not OWNER/REPO"),
        (("backfill", "a/b", "--limit", "0"), "1 or more"),
        (("publish", "no/such", "1"), "nothing is stored"),
        (("publish", "a/b", "x"), "not an issue's number"),
    ],
)
def test_bad_input_is_named(operator, words, said):
    status, text = operator(*words)
    assert status == 2 and said in text

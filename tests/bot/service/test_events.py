"""Which events start a run, and what becomes of the comment."""

import pytest

from bot.service.store.tables import Case, Delivery, History, Job
from tests.support.desk import FEATURE_REQUEST, fails, passes, report


@pytest.mark.parametrize("desk", ["sqlite", "postgresql"], indirect=True)
def test_an_opened_issue_gets_one_comment_and_a_history(desk, repository):
    desk.join("cpu", "tvm", "onnxruntime")
    issue = repository.open(report(), title="It fails\0")
    desk.run()

    (comment,) = issue.bot_comments
    assert "Reproduced on TVM 0.26.0" in comment and "float32[1,6,8,8]" in comment
    assert "still running" in issue.bodies[0] and "still running" not in comment
    assert "not run: no macOS worker" in comment
    assert issue.created == 1
    (job,) = desk.rows(Job)
    assert job.finished_at and job.verdict == "reproduced" and job.finding.minimal.model in job.files
    history = [(row.backend, row.outcome, row.op, row.signature) for row in desk.rows(History)]
    assert history == [("tvm", "fails", "PRelu", "bad slope"), ("onnxruntime", "passes", None, None)]
    assert not any(delivery.event for delivery in desk.rows(Delivery))


def test_nothing_is_posted_before_a_real_result(desk, repository):
    issue = repository.open(report())
    desk.answer(desk.take())
    assert desk.take().assignment.target.backend == "tvm"
    assert issue.bodies == []


@pytest.mark.parametrize("body", [FEATURE_REQUEST, None, "", "How do I build this on Windows?"])
def test_what_is_no_report_is_neither_answered_nor_stored(desk, repository, body):
    issue = repository.open(body, title="A wish")
    assert desk.run() == [] and issue.bodies == [] and desk.rows(Case) == []


def test_a_report_that_lacks_only_its_model_is_asked_for_it(desk, repository):
    vague = repository.open("My model fails in TVM 0.26.0:\n```\nValueError: bad value\n```")
    error = "tvm.error.OpNotImplemented: The following operators are not supported for frontend ONNX: PRelu"
    issue = repository.open(f"My model fails to import in TVM 0.26.0:\n```\n{error}\n```")
    assert desk.run() == [] and vague.bodies == []
    assert len(issue.bot_comments) == 1 and desk.rows(Job)[0].verdict == "needs-info"

    issue.comment(report())
    desk.run(lambda assignment: fails(assignment, message=error))
    assert issue.created == 1 and "Reproduced" in issue.bot_comments[0]


def test_our_own_fault_is_not_announced(desk, repository):
    issue = repository.open(report())
    desk.answer(desk.take(), fault="a fault of ours")
    desk.work()
    assert issue.bodies == [] and desk.rows(Job)[0].verdict == "not-run"


def test_pull_requests_and_bots_are_ignored(desk, repository):
    pull = repository.add(report())
    pull.data["pull_request"] = {"url": pull.data["url"]}
    pull.comment("/whichop rerun", by="maintainer")
    repository.open(report(), by="fuzzer[bot]")
    repository.add(report()).comment("/whichop rerun", by="helper[bot]")
    assert desk.run() == [] and desk.github.requests == []


def test_only_the_operators_accounts_are_served(desk):
    desk.restart(accounts="Acme, other")
    ours, theirs = (desk.github.repository(name).open(report()) for name in ("acme/a", "stranger/b"))
    theirs.comment("/whichop help")
    desk.run()
    assert len(ours.bot_comments) == 1 and theirs.bodies == []
    assert not any("stranger" in request.path for request in desk.github.requests)


def test_edits_and_comments_run_again_only_when_the_material_changed(desk, repository):
    issue = repository.open(report())
    desk.run()
    issue.edit(report(more="Thanks for looking!"))
    issue.comment("Any news?")
    issue.comment(report("9, 9"), by="passer-by")
    issue.label("bug")
    assert desk.run() == []

    issue.edit(report("2, 3"))
    assert "[2, 3]" in desk.run(passes)[0].materials.scripts[0].source
    assert "Reproduced" not in issue.bot_comments[0]
    said = issue.comment(report("4, 5"))
    assert any("[4, 5]" in script.source for script in desk.run()[0].materials.scripts)
    issue.edit_comment(said, report("6, 7"))
    sources = [script.source for script in desk.run()[0].materials.scripts]
    assert "[6, 7]" in sources[-1] and not any("[9, 9]" in source for source in sources)
    assert issue.created == 1


def test_talk_on_an_issue_from_before_the_installation_starts_nothing(desk, repository):
    issue = repository.add(report())
    issue.comment("Still broken.")
    issue.edit(report(more="Typo."))
    assert desk.run() == []
    issue.edit(report("2, 3"))
    assert desk.run() and len(issue.bot_comments) == 1


def test_labelling_starts_an_issue_that_was_never_run_unless_a_bot_did_it(desk, repository):
    issue = repository.add(report())
    issue.label("stale", by="stale[bot]")
    assert desk.run() == []
    issue.label("bug")
    assert desk.run() and len(issue.bot_comments) == 1


def test_reopening_runs_it_again(desk, repository):
    issue = repository.open(report())
    desk.run()
    issue.close()
    issue.edit(report("2, 3"))
    assert desk.run() == [] and not desk.rows(Case)[0].open
    issue.edit(report())
    issue.reopen()
    assert desk.run() and issue.created == 1 and "Run 2" in issue.bot_comments[0]


@pytest.mark.parametrize("act", ["close", "lock"])
def test_an_issue_closed_or_locked_meanwhile_is_left_alone(desk, repository, act):
    issue = repository.open(report())
    order = desk.take()
    getattr(issue, act)()
    desk.answer(order)
    desk.run()
    assert issue.bodies == [] and desk.rows(Job)[0].finished_at


def test_a_locked_issue_gets_its_comment_once_it_is_unlocked(desk, repository):
    issue = repository.add(report())
    issue.lock()
    issue.comment("/whichop rerun", by="maintainer")
    desk.run()
    assert issue.bodies == [] and not desk.rows(Case)[0].due_at
    issue.lock(False)
    desk.run()
    assert len(issue.bot_comments) == 1


def test_a_transferred_issue_keeps_its_one_comment(desk, repository):
    issue = repository.open(report())
    desk.run()
    moved = issue.transfer(desk.github.repository())
    desk.run(lambda assignment: fails(assignment, message="a new error"))
    assert len(moved.bot_comments) == 1 and moved.created == 0 and "a new error" in moved.bot_comments[0]
    assert [case.repository_id for case in desk.rows(Case)] == [moved.repository.data["id"]]


def test_a_transfer_that_no_event_told_of_posts_nothing_at_the_new_place(desk, repository):
    issue = repository.open(report())
    order = desk.take()
    desk.github.listener = None
    moved = issue.transfer(desk.github.repository())
    desk.answer(order)
    desk.run()
    assert moved.bodies == [] and desk.rows(Case) == []


@pytest.mark.parametrize(("name", "installation"), [("acme/renamed", 77), ("older-account/runtime", 12)])
def test_a_repository_renamed_or_transferred_mid_run_gets_its_comment(desk, repository, name, installation):
    issue = repository.open(report())
    order = desk.take()
    repository.installation = installation
    repository.rename(name)
    desk.answer(order)
    desk.run()
    assert len(issue.bot_comments) == 1


def test_an_older_run_never_overwrites_a_newer(desk, repository):
    issue = repository.open(report())
    desk.answer(desk.take())
    slow = desk.take()
    issue.edit(report("2, 3"))
    desk.run(lambda assignment: fails(assignment, message="the newer"))
    desk.answer(slow, lambda assignment: fails(assignment, message="the older"))
    desk.recover()
    assert "the newer" in issue.bot_comments[0] and not any("the older" in body for body in issue.bodies)


def test_a_comment_that_someone_deleted_stays_deleted_until_a_command(desk, repository):
    issue = repository.open(report())
    desk.run()
    issue.delete_comment(issue.comments[0])
    issue.edit(report("2, 3"))
    desk.run()
    assert issue.bot_comments == []
    issue.comment("/whichop rerun")
    desk.run()
    assert len(issue.bot_comments) == 1


def test_a_forged_marker_is_not_taken_for_the_bots_comment(desk, repository):
    issue = repository.open(report())
    forged = [issue.comment("mine <!-- whichop -->", by=who) for who in ("reporter", "other[bot]")]
    desk.run()
    assert issue.created == 1 and all(comment["body"].startswith("mine") for comment in forged)


def test_the_comment_is_found_on_a_later_page_of_a_long_thread(desk, repository):
    issue = repository.open(report())
    desk.github.listener, listener = None, desk.github.listener
    for _ in range(100):
        issue.comment("+1", by="passer-by")
    desk.github.listener = listener
    desk.github.fail("POST", "/comments$", None, after=True)
    desk.recover()
    assert issue.created == 1


def test_the_same_failure_in_the_same_repository_is_linked_as_a_duplicate(desk, repository):
    first, second = repository.open(report()), repository.open(report("2, 3"))
    elsewhere = desk.github.repository()
    elsewhere.add("")
    foreign = elsewhere.open(report())
    desk.run()
    other = repository.open(report())
    desk.run(lambda assignment: fails(assignment, signature="another failure"))
    assert "duplicate of #1" in second.bot_comments[0]
    assert not any("duplicate" in issue.bot_comments[0] for issue in (first, foreign, other))

"""Which events start a run, and what becomes of the comment."""

import pytest

from bot.service import overview
from bot.service.store.tables import Case, Delivery, History, Job
from tests.support.inline_service import FEATURE_REQUEST, fails, passes, report


@pytest.mark.parametrize("inline", ["sqlite", "postgresql"], indirect=True)
def test_an_opened_issue_gets_one_comment_and_a_history(inline, repository):
    inline.join("cpu", "tvm", "onnxruntime")
    issue = repository.open(report(), title="It fails\0")
    inline.run()

    (comment,) = issue.bot_comments
    assert "Reproduced on TVM 0.26.0" in comment and "float32[1,6,8,8]" in comment
    assert "still running" in issue.bodies[0] and "still running" not in comment
    assert "not run: no macOS worker" in comment
    assert issue.created == 1
    (job,) = inline.rows(Job)
    assert job.finished_at and job.verdict == "reproduced" and job.finding.minimal.model in job.files
    history = [(row.backend, row.outcome, row.op, row.signature) for row in inline.rows(History)]
    assert history == [("tvm", "fails", "PRelu", "bad slope"), ("onnxruntime", "passes", None, None)]
    assert not any(delivery.event for delivery in inline.rows(Delivery))


def test_nothing_is_posted_before_a_real_result(inline, repository):
    issue = repository.open(report())
    inline.answer(inline.take())
    assert inline.take().assignment.target.backend == "tvm"
    assert issue.bodies == []


@pytest.mark.parametrize("body", [FEATURE_REQUEST, None, "", "How do I build this on Windows?"])
def test_what_is_no_report_is_neither_answered_nor_stored(inline, repository, body):
    issue = repository.open(body, title="A wish")
    assert inline.run() == [] and issue.bodies == [] and inline.rows(Case) == []


def test_a_report_that_lacks_only_its_model_is_asked_for_it(inline, repository):
    vague = repository.open("My model fails in TVM 0.26.0:\n```\nValueError: bad value\n```")
    error = "Error converting operator Twist, with inputs: [x]\nValueError: the turn must be a constant"
    issue = repository.open(f"My model fails to import in TVM 0.26.0:\n```\n{error}\n```")
    assert inline.run() == [] and vague.bodies == []
    assert len(issue.bot_comments) == 1 and inline.rows(Job)[0].verdict == "needs-info"

    issue.comment(report())
    inline.run(lambda assignment: fails(assignment, message=error))
    assert issue.created == 1 and "Reproduced" in issue.bot_comments[0]


def test_our_own_fault_is_not_announced(inline, repository):
    issue = repository.open(report())
    inline.answer(inline.take(), fault="a fault of ours")
    inline.work()
    assert issue.bodies == [] and inline.rows(Job)[0].verdict == "not-run"


def test_pull_requests_and_bots_are_ignored(inline, repository):
    pull = repository.add(report())
    pull.data["pull_request"] = {"url": pull.data["url"]}
    pull.emit("opened")
    pull.comment("It fails in another way now.")
    repository.open(report(), by="fuzzer[bot]")
    repository.add(report()).comment("/whichop rerun", by="helper[bot]")
    assert inline.run() == [] and inline.github.requests == []


def test_a_command_on_a_pull_request_is_pointed_to_retest_once(inline, repository):
    pull = repository.add(report())
    pull.data["pull_request"] = {"url": pull.data["url"]}
    for _ in range(2):
        pull.comment("/whichop rerun", by="maintainer")
        assert inline.run() == []
    (answer,) = pull.bot_comments
    assert "whichop retest" in answer and inline.rows(Job) == []
    repository.configure("shadow: true")
    pull.comment("/whichop help")
    assert inline.run() == [] and pull.created == 2


def test_only_the_operators_accounts_are_served(inline):
    inline.restart(accounts="Acme, other")
    ours, theirs = (inline.github.repository(name).open(report()) for name in ("acme/a", "stranger/b"))
    theirs.comment("/whichop help")
    inline.run()
    assert len(ours.bot_comments) == 1 and theirs.bodies == []
    assert not any("stranger" in request.path for request in inline.github.requests)


def test_edits_and_comments_run_again_only_when_the_material_changed(inline, repository):
    issue = repository.open(report())
    inline.run()
    issue.edit(report(more="Thanks for looking!"))
    issue.comment("Any news?")
    issue.comment(report("9, 9"), by="passer-by")
    issue.label("bug")
    assert inline.run() == []

    issue.edit(report("2, 3"))
    assert "[2, 3]" in inline.run(passes)[0].materials.scripts[0].source
    assert "Reproduced" not in issue.bot_comments[0]
    said = issue.comment(report("4, 5"))
    assert any("[4, 5]" in script.source for script in inline.run()[0].materials.scripts)
    issue.edit_comment(said, report("6, 7"))
    sources = [script.source for script in inline.run()[0].materials.scripts]
    assert "[6, 7]" in sources[-1] and not any("[9, 9]" in source for source in sources)
    assert issue.created == 1


def test_talk_on_an_issue_from_before_the_installation_starts_nothing(inline, repository):
    issue = repository.add(report())
    issue.comment("Still broken.")
    issue.edit(report(more="Typo."))
    assert inline.run() == []
    issue.edit(report("2, 3"))
    assert inline.run() and len(issue.bot_comments) == 1


def test_labelling_starts_an_issue_that_was_never_run_unless_a_bot_did_it(inline, repository):
    issue = repository.add(report())
    issue.label("stale", by="stale[bot]")
    assert inline.run() == []
    issue.label("bug")
    assert inline.run() and len(issue.bot_comments) == 1


def test_reopening_runs_it_again(inline, repository):
    issue = repository.open(report())
    inline.run()
    issue.close()
    issue.edit(report("2, 3"))
    assert inline.run() == [] and not inline.rows(Case)[0].open
    issue.edit(report())
    issue.reopen()
    assert inline.run() and issue.created == 1 and "Run 2" in issue.bot_comments[0]


@pytest.mark.parametrize("act", ["close", "lock"])
def test_an_issue_closed_or_locked_meanwhile_is_left_alone(inline, repository, act):
    issue = repository.open(report())
    order = inline.take()
    getattr(issue, act)()
    inline.answer(order)
    inline.run()
    assert issue.bodies == [] and inline.rows(Job)[0].finished_at


def test_a_locked_issue_gets_its_comment_once_it_is_unlocked(inline, repository):
    issue = repository.add(report())
    issue.lock()
    issue.comment("/whichop rerun", by="maintainer")
    inline.run()
    assert issue.bodies == [] and not inline.rows(Case)[0].due_at
    issue.lock(False)
    inline.run()
    assert len(issue.bot_comments) == 1


def test_a_transferred_issue_keeps_its_one_comment(inline, repository):
    issue = repository.open(report())
    inline.run()
    moved = issue.transfer(inline.github.repository())
    inline.run(lambda assignment: fails(assignment, message="a new error"))
    assert len(moved.bot_comments) == 1 and moved.created == 0 and "a new error" in moved.bot_comments[0]
    assert [case.repository_id for case in inline.rows(Case)] == [moved.repository.data["id"]]


def test_a_transfer_that_no_event_told_of_posts_nothing_at_the_new_place(inline, repository):
    issue = repository.open(report())
    order = inline.take()
    inline.github.listener = None
    moved = issue.transfer(inline.github.repository())
    inline.answer(order)
    inline.run()
    assert moved.bodies == [] and inline.rows(Case) == []


@pytest.mark.parametrize(("name", "installation"), [("acme/renamed", 77), ("older-account/runtime", 12)])
def test_a_repository_renamed_or_transferred_mid_run_gets_its_comment(inline, repository, name, installation):
    issue = repository.open(report())
    order = inline.take()
    repository.installation = installation
    repository.rename(name)
    inline.answer(order)
    inline.run()
    assert len(issue.bot_comments) == 1


def test_an_older_run_never_overwrites_a_newer(inline, repository):
    issue = repository.open(report())
    inline.answer(inline.take())
    slow = inline.take()
    issue.edit(report("2, 3"))
    inline.run(lambda assignment: fails(assignment, message="the newer"))
    inline.answer(slow, lambda assignment: fails(assignment, message="the older"))
    inline.recover()
    assert "the newer" in issue.bot_comments[0] and not any("the older" in body for body in issue.bodies)


def test_a_comment_that_someone_deleted_stays_deleted_until_a_command(inline, repository):
    issue = repository.open(report())
    inline.run()
    issue.delete_comment(issue.comments[0])
    issue.edit(report("2, 3"))
    inline.run()
    assert issue.bot_comments == []
    issue.comment("/whichop rerun")
    inline.run()
    assert len(issue.bot_comments) == 1


def test_a_comment_that_someone_deleted_is_not_listed_as_posted(inline, repository):
    def state():
        inline.run()
        with inline.service.session() as session:
            return overview.state(session.query(Case).one().job)

    issue = repository.open(report())
    assert state() == "posted"
    issue.delete_comment(issue.comments[0])
    assert state() == "deleted"
    issue.edit(report("2, 3"))
    assert state() == "deleted"
    issue.comment("/whichop rerun")
    assert state() == "posted"


def test_a_forged_marker_is_not_taken_for_the_bots_comment(inline, repository):
    issue = repository.open(report())
    forged = [issue.comment("mine <!-- whichop -->", by=who) for who in ("reporter", "other[bot]")]
    inline.run()
    assert issue.created == 1 and all(comment["body"].startswith("mine") for comment in forged)


def test_the_comment_is_found_on_a_later_page_of_a_long_thread(inline, repository):
    issue = repository.open(report())
    inline.github.listener, listener = None, inline.github.listener
    for _ in range(100):
        issue.comment("+1", by="passer-by")
    inline.github.listener = listener
    inline.github.fail("POST", "/comments$", None, after=True)
    inline.recover()
    assert issue.created == 1


def test_the_same_failure_in_the_same_repository_is_linked_as_a_duplicate(inline, repository):
    first, second = repository.open(report()), repository.open(report("2, 3"))
    elsewhere = inline.github.repository()
    elsewhere.add("")
    foreign = elsewhere.open(report())
    inline.run()
    other = repository.open(report())
    inline.run(lambda assignment: fails(assignment, signature="another failure"))
    assert "duplicate of #1" in second.bot_comments[0]
    assert not any("duplicate" in issue.bot_comments[0] for issue in (first, foreign, other))

"""Each command, who may give it, and its answer."""

import pytest

from bot.service.store.tables import History, Job, OrderRecord
from tests.support.inline_service import FEATURE_REQUEST, passes, report


@pytest.fixture
def issue(inline, repository):
    """One that has been answered."""
    answered = repository.open(report())
    inline.run()
    return answered


def test_rerun_is_acknowledged_and_edits_the_one_comment(inline, issue):
    command = issue.comment("/whichop rerun onnxruntime@1.21.1 tvm")
    targets = [order.assignment.target for order in inline.run(passes) if order.assignment]
    assert [(one.backend, one.version) for one in targets] == [("onnxruntime", "1.21.1"), ("tvm", "0.26.0")]
    assert issue.reactions[command["id"]] == {"eyes"}
    assert issue.created == 1 and "1.21.1" in issue.bot_comments[0]


def test_a_commands_backends_count_for_its_own_run_only(inline, issue):
    issue.comment("/whichop rerun onnxruntime@1.21.1")
    inline.run()
    issue.comment("Thanks!")
    assert inline.run() == []
    issue.comment("/whichop rerun")
    assert [order.assignment.target.backend for order in inline.run()[1:]] == ["tvm"]


def test_a_maintainers_rerun_brings_a_script_and_a_link_that_stay(inline, issue, attach):
    issue.comment(f"/whichop rerun {attach()}\n\n{report('7, 7')}", by="maintainer")
    inline.run()
    issue.comment("/whichop rerun")
    materials = inline.run()[0].materials
    assert materials.files == ("files/net.onnx",) and "[7, 7]" in materials.scripts[-1].source


@pytest.mark.parametrize(
    ("role", "obeyed"),
    [(None, False), ("read", False), ("triage", True), ("write", True), ("admin", True), ("custom", True)],
)
def test_others_need_triage_rights(inline, repository, role, obeyed):
    issue = repository.add(report())
    repository.roles["someone"] = role
    issue.comment("/whichop rerun", by="someone")
    assert bool(inline.run()) == obeyed
    (comment,) = issue.bot_comments
    assert ("triage rights" in comment) != obeyed


@pytest.mark.parametrize("command", ["stop", "forget", "bisect"])
def test_a_stranger_changes_nothing(inline, issue, command):
    result = issue.bot_comments[0]
    issue.comment(f"/whichop {command}\n\n{report('9, 9')}", by="stranger")
    assert inline.run() == [] and issue.bot_comments[0] == result
    issue.edit(report("2, 3"))
    assert len(inline.run()[0].materials.scripts) == 1


def test_a_command_is_answered_even_when_there_is_nothing_to_run(inline, repository):
    issue = repository.open(FEATURE_REQUEST)
    issue.comment("/whichop rerun")
    inline.run()
    assert "model" in issue.bot_comments[0]


def test_help_and_mistakes_get_the_usage_and_leave_no_litter(inline, issue):
    result = issue.bot_comments[0]
    issue.comment("/whichop help", by="stranger")
    inline.work()
    assert issue.bot_comments[0] == result and "/whichop forget" in issue.bot_comments[1]

    mistake = issue.comment("/whichop rerun @everyone<!--")
    inline.work()
    _, answer = issue.bot_comments
    assert "nknown backend" in answer and "/whichop forget" in answer and "@everyone" not in answer
    assert issue.reactions[mistake["id"]] == {"confused"}

    issue.edit_comment(mistake, "/whichop rerun tvm")
    assert inline.run() and len(issue.bot_comments) == 1
    issue.edit_comment(mistake, "/whichop rerun tvm\n\nThanks.")
    assert inline.run() == []


def test_one_person_cannot_make_the_bot_post_without_end(inline, issue):
    for _ in range(25):
        issue.comment("/whichop help", by="stranger")
        inline.work()
    assert issue.created == 1 + 20 and len(issue.bot_comments) == 2


def test_an_answer_whose_connection_dropped_is_not_given_twice(inline, issue):
    inline.github.fail("POST", "/comments$", None, after=True)
    issue.comment("/whichop help")
    inline.recover()
    assert issue.created == 2


def test_stop_keeps_what_was_found_and_cancels_the_rest(inline, repository):
    inline.join("cpu", "tvm", "onnxruntime")
    issue = repository.open(report())
    inline.answer(inline.take())
    inline.answer(inline.take())
    issue.comment("/whichop stop")
    assert inline.run() == []
    (comment,) = issue.bot_comments
    assert "Reproduced" in comment and "not run: stopped" in comment

    issue.edit(report("2, 3"))
    assert inline.run() == []
    issue.comment("/whichop rerun")
    assert inline.run() and "stopped" not in issue.bot_comments[0]


def test_stop_before_any_result_is_answered_in_words_only_where_reactions_fail(inline, repository):
    with_reactions = repository.open(report())
    with_reactions.comment("/whichop stop")
    assert inline.run() == [] and with_reactions.bodies == []

    inline.github.fail("POST", "/reactions$", 404)
    without = repository.open(report())
    without.comment("/whichop stop")
    assert inline.run() == [] and without.bot_comments[0].startswith("Stopped")


@pytest.mark.parametrize("inline", ["sqlite", "postgresql"], indirect=True)
def test_forget_removes_the_comment_the_label_the_page_and_the_files(inline, repository):
    issue = repository.configure("labels: true").open(report())
    inline.run()
    page = f"/runs/{inline.rows(Job)[0].page}"
    assert inline.stored_files() and issue.labels and inline.web.get(page).status_code == 200

    issue.comment("/whichop forget")
    inline.recover()
    inline.sweep()
    assert issue.bot_comments == [] and not issue.labels and inline.web.get(page).status_code == 404
    assert inline.stored_files() == inline.rows(Job) == inline.rows(OrderRecord) == inline.rows(History) == []

    issue.edit(report("2, 3"))
    assert inline.run() == []
    issue.comment("/whichop rerun")
    assert inline.run() and len(issue.bot_comments) == 1


def test_a_command_that_arrives_after_a_later_one_is_overtaken(inline, issue):
    inline.github.listener, listener = None, inline.github.listener
    issue.comment("/whichop rerun")
    issue.comment("/whichop stop")
    inline.github.listener = listener
    for delivery in inline.github.deliveries[:-3:-1]:
        inline.github.send(delivery)
        assert inline.run() == []


def test_a_rerun_with_no_worker_says_so_and_is_edited_when_one_comes(inline, issue):
    issue.comment("/whichop rerun onnxruntime-cuda")
    inline.run()
    assert "no GPU worker" in issue.bot_comments[0]

    inline.join("linux-gpu", "onnxruntime-cuda")
    inline.sweep()
    inline.run(pool="linux-gpu")
    assert issue.created == 1 and "Reproduced" in issue.bot_comments[0]

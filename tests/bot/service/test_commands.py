"""Each command, who may give it, and its answer."""

import pytest

from bot.service.store.tables import History, Job, OrderRecord
from tests.support.desk import FEATURE_REQUEST, passes, report


@pytest.fixture
def issue(desk, repository):
    """One that has been answered."""
    answered = repository.open(report())
    desk.run()
    return answered


def test_rerun_is_acknowledged_and_edits_the_one_comment(desk, issue):
    command = issue.comment("/whichop rerun onnxruntime@1.21.1 tvm")
    targets = [order.assignment.target for order in desk.run(passes) if order.assignment]
    assert [(one.backend, one.version) for one in targets] == [("onnxruntime", "1.21.1"), ("tvm", "0.26.0")]
    assert issue.reactions[command["id"]] == {"eyes"}
    assert issue.created == 1 and "1.21.1" in issue.bot_comments[0]


def test_a_commands_backends_count_for_its_own_run_only(desk, issue):
    issue.comment("/whichop rerun onnxruntime@1.21.1")
    desk.run()
    issue.comment("Thanks!")
    assert desk.run() == []
    issue.comment("/whichop rerun")
    assert [order.assignment.target.backend for order in desk.run()[1:]] == ["tvm"]


def test_a_maintainers_rerun_brings_a_script_and_a_link_that_stay(desk, issue, attach):
    issue.comment(f"/whichop rerun {attach()}\n\n{report('7, 7')}", by="maintainer")
    desk.run()
    issue.comment("/whichop rerun")
    materials = desk.run()[0].materials
    assert materials.files == ("files/net.onnx",) and "[7, 7]" in materials.scripts[-1].source


@pytest.mark.parametrize(
    ("role", "obeyed"),
    [(None, False), ("read", False), ("triage", True), ("write", True), ("admin", True), ("custom", True)],
)
def test_others_need_triage_rights(desk, repository, role, obeyed):
    issue = repository.add(report())
    repository.roles["someone"] = role
    issue.comment("/whichop rerun", by="someone")
    assert bool(desk.run()) == obeyed
    (comment,) = issue.bot_comments
    assert ("triage rights" in comment) != obeyed


@pytest.mark.parametrize("command", ["stop", "forget", "bisect"])
def test_a_stranger_changes_nothing(desk, issue, command):
    result = issue.bot_comments[0]
    issue.comment(f"/whichop {command}\n\n{report('9, 9')}", by="stranger")
    assert desk.run() == [] and issue.bot_comments[0] == result
    issue.edit(report("2, 3"))
    assert len(desk.run()[0].materials.scripts) == 1


def test_a_command_is_answered_even_when_there_is_nothing_to_run(desk, repository):
    issue = repository.open(FEATURE_REQUEST)
    issue.comment("/whichop rerun")
    desk.run()
    assert "model" in issue.bot_comments[0]


def test_help_and_mistakes_get_the_usage_and_leave_no_litter(desk, issue):
    result = issue.bot_comments[0]
    issue.comment("/whichop help", by="stranger")
    desk.work()
    assert issue.bot_comments[0] == result and "/whichop forget" in issue.bot_comments[1]

    mistake = issue.comment("/whichop rerun @everyone<!--")
    desk.work()
    _, answer = issue.bot_comments
    assert "nknown backend" in answer and "/whichop forget" in answer and "@everyone" not in answer
    assert issue.reactions[mistake["id"]] == {"confused"}

    issue.edit_comment(mistake, "/whichop rerun tvm")
    assert desk.run() and len(issue.bot_comments) == 1
    issue.edit_comment(mistake, "/whichop rerun tvm\n\nThanks.")
    assert desk.run() == []


def test_one_person_cannot_make_the_bot_post_without_end(desk, issue):
    for _ in range(25):
        issue.comment("/whichop help", by="stranger")
        desk.work()
    assert issue.created == 1 + 20 and len(issue.bot_comments) == 2


def test_an_answer_whose_connection_dropped_is_not_given_twice(desk, issue):
    desk.github.fail("POST", "/comments$", None, after=True)
    issue.comment("/whichop help")
    desk.recover()
    assert issue.created == 2


def test_stop_keeps_what_was_found_and_cancels_the_rest(desk, repository):
    desk.join("cpu", "tvm", "onnxruntime")
    issue = repository.open(report())
    desk.answer(desk.take())
    desk.answer(desk.take())
    issue.comment("/whichop stop")
    assert desk.run() == []
    (comment,) = issue.bot_comments
    assert "Reproduced" in comment and "not run: stopped" in comment

    issue.edit(report("2, 3"))
    assert desk.run() == []
    issue.comment("/whichop rerun")
    assert desk.run() and "stopped" not in issue.bot_comments[0]


def test_stop_before_any_result_is_answered_in_words_only_where_reactions_fail(desk, repository):
    with_reactions = repository.open(report())
    with_reactions.comment("/whichop stop")
    assert desk.run() == [] and with_reactions.bodies == []

    desk.github.fail("POST", "/reactions$", 404)
    without = repository.open(report())
    without.comment("/whichop stop")
    assert desk.run() == [] and without.bot_comments[0].startswith("Stopped")


@pytest.mark.parametrize("desk", ["sqlite", "postgresql"], indirect=True)
def test_forget_removes_the_comment_the_label_the_page_and_the_files(desk, repository):
    issue = repository.configure("labels: true").open(report())
    desk.run()
    page = f"/runs/{desk.rows(Job)[0].page}"
    assert desk.stored_files() and issue.labels and desk.web.get(page).status_code == 200

    issue.comment("/whichop forget")
    desk.recover()
    desk.sweep()
    assert issue.bot_comments == [] and not issue.labels and desk.web.get(page).status_code == 404
    assert desk.stored_files() == desk.rows(Job) == desk.rows(OrderRecord) == desk.rows(History) == []

    issue.edit(report("2, 3"))
    assert desk.run() == []
    issue.comment("/whichop rerun")
    assert desk.run() and len(issue.bot_comments) == 1


def test_a_command_that_arrives_after_a_later_one_is_overtaken(desk, issue):
    desk.github.listener, listener = None, desk.github.listener
    issue.comment("/whichop rerun")
    issue.comment("/whichop stop")
    desk.github.listener = listener
    for delivery in desk.github.deliveries[:-3:-1]:
        desk.github.send(delivery)
        assert desk.run() == []


def test_a_rerun_with_no_worker_says_so_and_is_edited_when_one_comes(desk, issue):
    issue.comment("/whichop rerun onnxruntime-cuda")
    desk.run()
    assert "no GPU worker" in issue.bot_comments[0]

    desk.join("linux-gpu", "onnxruntime-cuda")
    desk.sweep()
    desk.run(pool="linux-gpu")
    assert issue.created == 1 and "Reproduced" in issue.bot_comments[0]

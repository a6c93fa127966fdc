"""A rerun on another release or build adds to the answer, and `/whichop wrong` withdraws it."""

import pytest
from msgspec.structs import replace

from bot.service.store.tables import Job
from tests.bot.service.test_digest import digests, turn
from tests.support.inline_service import fails, passes, report, usual

BUILD = "0.26.0+pr-123.0123abcd"


@pytest.fixture
def issue(inline, repository, tmp_path, monkeypatch):
    (tmp_path / "builds.toml").write_text('[tvm.pr-123]\nwheel = "apache_tvm-0.26.0-py3-none-any.whl"')
    (tmp_path / "apache_tvm-0.26.0-py3-none-any.whl").touch()
    monkeypatch.setenv("WHICHOP_BUILDS_FILE", str(tmp_path / "builds.toml"))
    answered = repository.configure("labels: true\ndigest: true").open(report())
    inline.run()
    return answered


def on(version, investigate=passes, **run):
    def found(assignment):
        seen = investigate(assignment)
        return replace(seen, runs=(replace(seen.runs[0], version=version, **run),))

    return found


def second_line(issue):
    return issue.bot_comments[0].splitlines()[1]


@pytest.mark.parametrize("inline", ["sqlite", "postgresql"], indirect=True)
def test_a_fix_on_a_build_keeps_the_finding_the_repro_and_the_label(inline, issue):
    before = issue.bot_comments[0]
    issue.comment("/whichop rerun tvm@pr-123", by="maintainer")
    order = inline.take()
    assert "It is being run on pr-123." in issue.bot_comments[0]
    assert order.assignment.exact and order.assignment.subject.path == "files/net.onnx"
    inline.github.send(inline.github.deliveries[-1])
    inline.answer(order, on(BUILD))
    assert inline.run() == []
    lines = issue.bot_comments[0].splitlines()
    assert lines.pop(1) == f"Fails on 0.26.0, **fixed by pr-123 (`{BUILD}`)**."
    assert lines == before.splitlines() and issue.labels == {"whichop: reproduced"}

    issue.comment("/whichop rerun")
    inline.run()
    assert "fixed by pr-123" in second_line(issue) and issue.created == 1


@pytest.mark.parametrize(
    ("investigate", "said"),
    [
        (on(BUILD, fails), "still fails on pr-123"),
        (on(BUILD, lambda one: fails(one, message="out of registers")), "it fails in another way"),
        (on(BUILD, outcome="not-run", reason="it cannot be installed"), "**Not run on pr-123:** it cannot"),
    ],
)
def test_only_a_pass_is_a_fix(inline, issue, investigate, said):
    issue.comment("/whichop rerun tvm@pr-123")
    inline.run(investigate)
    assert said in second_line(issue) and "fixed" not in issue.bot_comments[0]


def test_wrong_values_are_not_fixed_by_an_unchecked_run(inline, repository):
    issue = repository.open(report())
    inline.run(lambda one: fails(one, kind="mismatch", stage="run") if one.asked else passes(one))
    issue.comment("/whichop rerun tvm@0.27.0")
    inline.run(on("0.27.0", values_checked=False))
    assert "**Not settled on 0.27.0:** it runs, but nothing could check" in second_line(issue)
    assert "Upgrade" not in issue.bot_comments[0]


@pytest.mark.parametrize("name", ["pr-132", "PR_123", "0.26.0+other.0123abcd"])
def test_an_unknown_build_is_refused(inline, issue, name):
    before = issue.bot_comments[0]
    command = issue.comment(f"/whichop rerun tvm@{name}")
    assert inline.run() == [] and issue.reactions[command["id"]] == {"confused"}
    assert issue.bot_comments[0] == before
    assert f"no build named `{name}`. There are `pr-123`." in issue.bot_comments[1]


def test_with_its_files_gone_the_failing_release_is_run_again_beside_the_new_one(inline, issue):
    inline.change(Job, files={})
    issue.comment("/whichop rerun tvm@0.27.0")
    inline.run(lambda one: fails(one) if one.target.version == "0.26.0" else passes(one))
    assert "Reproduced on TVM 0.26.0" in issue.bot_comments[0] and "fixed by 0.27.0" in second_line(issue)


def test_a_rerun_on_a_release_brings_a_deleted_comment_back_and_can_be_stopped(inline, issue):
    issue.delete_comment(issue.comments[0])
    issue.comment("/whichop rerun tvm@0.27.0")
    inline.work()
    issue.comment("/whichop stop")
    assert inline.run() == [] and "**Not run on 0.27.0:** stopped" in second_line(issue)


def test_a_release_that_does_not_exist_does_not_end_the_digests(inline, repository, issue, monkeypatch):
    issue.comment("/whichop rerun tvm@9.9.9")
    inline.answer(inline.take(), fault="tvm has no release 9.9.9")
    monkeypatch.setenv("WHICHOP_NEWEST", "tvm@0.27.0")
    turn(inline, 1)
    assert "**fixed by 0.27.0**" in second_line(issue)


@pytest.mark.parametrize("closed", [True, False])
def test_a_release_without_a_builds_fix_is_a_regression_once_the_issue_is_closed(
    inline, repository, issue, monkeypatch, tmp_path, closed
):
    issue.comment("/whichop rerun tvm@pr-123")
    inline.run(on(BUILD))
    (tmp_path / "builds.toml").write_text("")
    if closed:
        issue.close()
    monkeypatch.setenv("WHICHOP_NEWEST", "tvm@0.27.0")
    turn(inline, 1, fails)
    assert ("1 regression" in digests(repository)[0]["title"]) == closed
    assert ("**fails again on 0.27.0**" in second_line(issue)) == closed


@pytest.mark.parametrize(
    ("by", "role", "obeyed"),
    [("reporter", None, True), ("other", "triage", True), ("other", "read", False), ("other", None, False)],
)
def test_who_may_say_that_it_is_wrong(inline, repository, issue, by, role, obeyed):
    repository.roles[by] = role
    issue.comment("/whichop wrong", by=by)
    inline.work()
    assert (issue.bot_comments == []) == (not issue.labels) == obeyed
    assert obeyed or "triage rights" in issue.bot_comments[1]


@pytest.mark.parametrize("inline", ["sqlite", "postgresql"], indirect=True)
def test_wrong_keeps_the_evidence_and_counts_once(inline, repository, issue, monkeypatch):
    other = repository.open(report("2, 3"))
    inline.run()
    for _ in range(2):
        issue.comment("/whichop wrong: it is <b>the exporter</b>, @someone", by="maintainer")
        inline.recover()
    page = f"/runs/{min(inline.rows(Job), key=lambda job: job.created_at).page}"
    text = inline.web.get(page).text
    assert "Withdrawn as wrong" in text and "&lt;b&gt;the exporter" in text and "Reproduced on TVM" in text
    assert inline.web.get(f"{page}/minimal.onnx").content == b"minimal"
    issue.edit(report("4, 4"))
    assert inline.run() == [] and issue.bot_comments == []

    monkeypatch.setenv("WHICHOP_NEWEST", "tvm@0.27.0")
    turn(inline, 1)
    body = digests(repository)[0]["body"]
    assert "2 comments posted, 1 withdrawn as wrong" in body and "the exporter" in body
    assert "@someone" not in body and "<b>" not in body and "1 now passing" in digests(repository)[0]["title"]
    assert issue.bot_comments == [] and "duplicate" not in other.bot_comments[0]

    issue.comment("/whichop rerun")
    inline.run(usual)
    assert "Reproduced" in issue.bot_comments[0] and issue.labels


def test_wrong_with_nothing_posted_is_answered(inline, repository):
    issue = repository.add(report())
    issue.comment("/whichop wrong")
    inline.work()
    assert "no comment of whichop's" in issue.bot_comments[0]

"""From an event to the one comment, or to none."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import dilation
from tests.support import github_objects as objects
from tests.support.action import WORKFLOW, whichop, written_on

REPORT = dilation.report(3)
FEATURE_REQUEST = "### Describe the feature request\n\nIt would be great if TVM could import TFLite 3 models."


def answers(body, width=3):
    return dilation.answers(body.partition("\n")[2], width)


@pytest.fixture
def answered(repository, start):
    issue = repository.open(REPORT)
    start().finish()
    return issue


def test_an_opened_issue_gets_its_comment_label_and_files(github, repository, start, capfd):
    issue = repository.configure("labels: true").open(REPORT)
    run = start().plan()
    assert run.outputs == {"pools": ["cpu"], "post": True, "stop": False, "person": issue.data["user"]["id"]}
    assert {request.method for request in github.requests} == {"GET"}
    asked = len(github.requests)
    run.step("run", "--pool", "cpu")
    assert len(github.requests) == asked
    run.post()
    (comment,) = written_on(issue)
    assert answers(comment) and f"/actions/runs/{run.id})" in comment
    assert issue.labels == {"whichop: reproduced"}
    files = {path.name for path in (run.shared / "files").iterdir()}
    assert {
        "result.json",
        "comment.md",
        "minimal.onnx",
        "repro.py",
    } <= files and "rewritten.onnx" not in files
    assert len(capfd.readouterr().out.splitlines()) == 3


def test_a_rerun_edits_the_comment(answered, start):
    command = answered.comment("/whichop rerun")
    start().finish().post()  # A job that is run again repeats nothing.
    (comment,) = written_on(answered)
    assert answers(comment) and "Run 2 of" in comment
    assert (answered.created, answered.reactions) == (1, {command["id"]: {"eyes"}})


def test_a_refused_command_runs_nothing_and_its_reply_goes_at_the_next(answered, start):
    first = written_on(answered)
    command = answered.comment("/whichop rerun", by="stranger")
    assert start().finish().post().outputs["pools"] == []
    assert written_on(answered)[:-1] == first and "triage rights" in written_on(answered)[-1]
    assert answered.reactions == {command["id"]: {"confused"}}
    answered.comment("/whichop rerun", by="maintainer")
    start().finish()
    assert len(written_on(answered)) == 1


@pytest.mark.parametrize(("line", "said"), [("help", "| Command |"), ("rerun nonesuch", "nonesuch")])
def test_help_and_a_mistake_get_a_reply(repository, start, line, said):
    issue = repository.add(REPORT)
    issue.comment(f"/whichop {line}")
    start().finish()
    assert [said in body for body in written_on(issue)] == [True]


def test_an_unknown_build_is_refused(repository, start):
    issue = repository.add(REPORT)
    command = issue.comment("/whichop rerun tvm@pr-132")
    run = start().plan()
    assert run.outputs["pools"] == []
    run.post()
    assert ["no build named `pr-132`" in body for body in written_on(issue)] == [True]
    assert issue.reactions == {command["id"]: {"confused"}}


def test_a_feature_request_ends_at_the_plan(repository, start):
    issue = repository.open(FEATURE_REQUEST)
    run = start().plan()
    assert (run.outputs["pools"], run.outputs["post"]) == ([], False)
    run.step("run", "--pool", "cpu").post()
    assert written_on(issue) == []
    issue.comment("/whichop rerun")
    assert start().finish().outputs["pools"] == []
    assert "feature request" in written_on(issue)[0]


def test_only_new_material_starts_a_run(answered, start):
    for act in (
        lambda: answered.comment("Any news?"),
        lambda: answered.comment(dilation.report(4), by="stranger"),
        lambda: answered.label("bug"),
        lambda: answered.edit(REPORT + "\nThanks!"),
        answered.close,
    ):
        act()
        assert not start().plan().outputs["post"]
    answered.reopen()
    assert start().plan().outputs["pools"] == ["cpu"]
    answered.edit(dilation.report(4))
    start().finish()
    assert [answers(body, 4) for body in written_on(answered)] == [True]


def test_the_triggers(repository, start):
    issue = repository.open(REPORT)
    issue.label("bug", by="reporter")
    assert not start().plan().outputs["post"]  # `opened` is running it.
    repository.configure("label: repro").open(REPORT)
    assert not start().plan().outputs["post"]
    issue.label("repro")
    assert start().plan().outputs["pools"] == ["cpu"]
    repository.configure("trigger: commands").open(REPORT)
    assert not start().plan().outputs["post"]


def test_shadow_mode_writes_only_the_summary(github, repository, start):
    issue = repository.configure("shadow: true\nlabels: true").open(REPORT)
    assert dilation.answers(start().finish().summary, 3)
    repository.configure("")
    issue.comment("/whichop help")
    assert "| Command |" in start(WHICHOP_SHADOW="true").finish().summary
    assert {request.method for request in github.requests} == {"GET"}


def test_a_lost_job_is_not_run(repository, start):
    issue = repository.open(REPORT)
    assert "Not posted" in start().plan().post().summary and written_on(issue) == []
    issue.comment("/whichop rerun")
    run = start().plan()
    (run.shared / "plan.json").unlink()
    run.post()
    (comment,) = written_on(issue)
    assert "the CPU job failed or ran out of time" in comment and "Reproduced" not in comment


def test_a_lost_mac_takes_nothing_from_the_other_job(repository, start):
    issue = repository.add(REPORT)
    issue.comment("/whichop rerun onnxruntime onnxruntime-coreml tvm-cuda")
    run = start().plan()
    assert run.outputs["pools"] == ["cpu", "macos-arm"]
    run.step("run", "--pool", "cpu").post()
    (comment,) = written_on(issue)
    assert answers(comment) and "not run: the macOS job failed" in comment
    assert "not run: the workflow has no GPU runner" in comment


def observation(record):
    return record["attempts"][0]["investigation"]


FORGERIES = {
    "of another run": lambda record: record.update(run_id=1),
    "of another type": lambda record: record.update(attempts=7),
    "about another backend": lambda record: observation(record)["findings"][0].update(backend="tvm"),
    "of a backend that is none": lambda record: record["prepared"].update(backends=["nonesuch"]),
    "of what was not asked": lambda record: record["attempts"][0]["assignment"]["target"].update(
        version="1.0"
    ),
    "with no run": lambda record: observation(record).update(runs=[]),
    "that is too long": lambda record: observation(record).update(log="x" * (17 << 20)),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_forged_result_is_not_run(repository, start, forgery):
    issue = repository.add(REPORT)
    issue.comment("/whichop rerun")
    run = start().plan().run()
    path = run.shared / "results/cpu/1.json"
    record = json.loads(path.read_text())
    FORGERIES[forgery](record)
    path.write_text(json.dumps(record))
    run.post()
    (comment,) = written_on(issue)
    assert "Reproduced" not in comment and "not run" in comment.lower()


def test_forged_files_choose_no_issue_ping_nobody_and_read_nothing(repository, start, tmp_path):
    issue, other = repository.add(REPORT), repository.add(REPORT)
    issue.emit("opened", "reporter")
    run = start().plan().run()
    plan, path = run.shared / "plan.json", run.shared / "results/cpu/1.json"
    plan.write_text(plan.read_text().replace('"number":1', '"number":2'))
    record = json.loads(path.read_text())
    observation(record)["findings"][0]["notes"] = ["@everyone <img src=x>"]
    path.write_text(json.dumps(record))
    (tmp_path / "secret").write_text("secret")
    for file in set(path.parent.iterdir()) - {path}:
        file.unlink()
        file.symlink_to(tmp_path / "secret")
    run.post()
    (comment,) = written_on(issue)
    assert "everyone" in comment and " @everyone" not in comment and "<img" not in comment
    assert written_on(other) == []
    assert {path.name for path in (run.shared / "files").iterdir()} == {"result.json", "comment.md"}


@pytest.mark.parametrize("older_ends_first", [True, False])
def test_of_two_overlapping_runs_the_newer_stands(repository, start, older_ends_first):
    issue = repository.open(REPORT)
    older = start().plan().run()
    issue.edit(dilation.report(4))
    newer = start().plan().run()
    for run in (older, newer) if older_ends_first else (newer, older):
        run.post()
    assert [answers(body, 4) for body in issue.bodies] == [True]


def test_an_older_rerun_that_ends_last_changes_nothing(repository, start):
    issue = repository.add(REPORT)
    issue.comment("/whichop rerun")
    older = start().plan()
    issue.comment("/whichop rerun")
    start().finish()
    older.post()
    assert [answers(body) for body in issue.bodies] == [True]


def test_another_workflows_comment_is_not_ours(answered, repository, start):
    (ours,) = written_on(answered)
    issue = repository.add(REPORT)
    issue.data["id"], answered.data["id"] = answered.data["id"], issue.data["id"]
    theirs = [f"Thank you! You wrote:\n{ours}", f"{ours}\nis what you wrote", "<!-- whichop -->"]
    for body in theirs:
        issue.comment(body, by=WORKFLOW)
    issue.comment(ours, by="stranger")
    answered.comments[:] = [objects.comment(repository.github.url, answered.data, 1, ours, WORKFLOW)]
    for each, kept in ((issue, theirs), (answered, [ours])):  # The latter's now names another issue.
        each.comment("/whichop rerun")
        start().finish()
        assert written_on(each)[:-1] == kept and answers(written_on(each)[-1])


def test_a_transferred_issue_keeps_its_comment(github, answered, start):
    moved = answered.transfer(github.repository())
    start().finish()
    moved.comment("/whichop rerun")
    start().finish()
    assert ["Run 3 of" in body for body in written_on(moved)] == [True]


def test_stop_discards_the_run_and_starts_no_other(repository, start):
    issue = repository.open(REPORT)
    under_way = start().plan().run()
    issue.comment("/whichop stop")
    assert start().finish().outputs["stop"]
    under_way.post()
    issue.edit(dilation.report(4))
    assert not start().plan().outputs["post"] and written_on(issue) == []
    issue.comment("/whichop rerun")
    assert start().plan().outputs["pools"] == ["cpu"]


@pytest.mark.parametrize("line", ["forget", "wrong: it is the Add"])
def test_forget_and_wrong_remove_the_comment_and_the_label(repository, start, line):
    issue = repository.configure("labels: true").open(REPORT)
    start().finish()
    issue.comment(f"/whichop {line}", by="maintainer")
    start().finish()
    assert (issue.created, written_on(issue), issue.labels) == (1, [], set())
    issue.edit(dilation.report(4))
    assert not start().plan().outputs["post"]


@pytest.mark.parametrize(
    "text", ["It fails in onnxruntime: https://example.org/model.onnx", REPORT], ids=["linked", "pasted"]
)
def test_removing_a_model_takes_the_answer_down(repository, start, text):
    issue = repository.add(text)
    issue.comment("/whichop rerun")
    start().plan().post()
    assert len(written_on(issue)) == 1
    issue.edit("It fails in onnxruntime.")
    assert start().plan().post().outputs["post"] and written_on(issue) == []


def test_the_daily_limit_counts_runs_and_spares_maintainers(github, repository, start):
    issue = repository.add(REPORT)
    name = f"whichop-plan-{issue.data['user']['id']}"
    github.artifacts += [{"name": name, "created_at": objects.now(-hours * 3600)} for hours in (1, 2, 25)]
    issue.comment("/whichop rerun")
    assert start(WHICHOP_PERSON_DAILY_RUNS="3").plan().outputs["pools"] == ["cpu"]
    assert start(WHICHOP_PERSON_DAILY_RUNS="2").finish().outputs["pools"] == []
    assert ["limit of 2 runs in 24 hours" in body for body in written_on(issue)] == [True]
    issue.comment("/whichop rerun", by="maintainer")
    assert start(WHICHOP_PERSON_DAILY_RUNS="2").plan().outputs["pools"] == ["cpu"]


def test_the_daily_limit_holds_in_a_burst(repository, start):
    runs = [start(WHICHOP_PERSON_DAILY_RUNS="2") for _ in range(3) if repository.open(REPORT)]
    assert [run.plan().outputs["post"] for run in runs] == [True, True, False]


def test_an_answer_that_github_dropped_is_not_posted_twice(github, repository, start):
    issue = repository.open(REPORT)
    github.fail("POST", "/comments$", 502, after=True)
    start().finish()
    assert issue.created == 1 and "Run 2" not in written_on(issue)[0]


def test_no_text_of_a_report_reaches_the_log_or_the_outputs(repository, start, capfd):
    text = "::error::PLANTED ##[error]PLANTED"
    script = f"import onnxruntime\nprint({text!r})\nonnxruntime.InferenceSession({text + '.onnx'!r})"
    repository.open(f"onnxruntime 1.32.0 fails:\n{text}\n```python\n{script}\n```", title=text)
    run = start().plan()
    command = [sys.executable, "-m", "bot", "action", "run", "--dir", run.shared]
    subprocess.run(command, env=os.environ | run.variables, check=True)
    run.post()
    assert "PLANTED" in (run.shared / "results/cpu/1.json").read_text()
    assert capfd.readouterr() == (
        "To run on: cpu.\nRan 1 of the plan's cases.\n"
        "The answer is in this job's summary, and is not posted.\n",
        "",
    )
    assert "PLANTED" not in str(run.outputs)


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"GITHUB_TOKEN": ""}, "GITHUB_TOKEN is not set"),
        ({"GITHUB_TOKEN": "revoked"}, "Bad credentials"),
        ({"GITHUB_RUN_ID": "::error::x"}, "must be a number, not ': :error: :x'"),
        ({"GITHUB_EVENT_PATH": "/dev/null"}, "holds no event"),
        ({"WHICHOP_ACTION_POOLS": "tpu"}, "'tpu', which is not a pool"),
    ],
)
def test_a_bad_environment_is_named(repository, start, capfd, variables, said):
    repository.open(REPORT)
    run = start()
    given = run.variables | {"GITHUB_TOKEN": run.token} | variables
    assert whichop(["action", "plan", "--dir", run.shared], given) == 2
    assert said in capfd.readouterr().err

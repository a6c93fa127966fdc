"""A real fix of TVM, from an answered issue to one digest."""

import json
from pathlib import Path

from bot.action import digest
from tests.support import dilation
from tests.support.action import written_on

PRELU = (Path(__file__).parents[3] / "examples/tvm-prelu.md").read_text()


def test_a_release_that_fixes_an_answered_issue_is_told_of_once(repository, start, monkeypatch):
    issue = repository.open(PRELU)
    start(WHICHOP_NEWEST="tvm@0.26.0").finish()
    (comment,) = written_on(issue)
    assert "Reproduced on TVM 0.26.0" in comment
    repository.add(PRELU).comment(comment, by="stranger")
    assert not start("schedule").plan().outputs["post"]

    repository.configure("digest: true")
    lost = start("schedule", WHICHOP_SHADOW="true").plan().post()
    assert "the CPU job failed or ran out of time" in lost.summary and len(repository.issues) == 2

    start("schedule", WHICHOP_NEWEST="tvm@0.27.0").finish().post()
    assert len(repository.issues) == 3
    opened = repository.issues[3].data
    assert "0 regressions, 1 now passing" in opened["title"] and "Reproduced (1)" in opened["body"]
    assert (
        "#1 The model fails: `PRelu` failed on TVM 0.26.0; the original passes on **0.27.0**"
        in opened["body"]
    )
    assert not start("workflow_dispatch").plan().outputs["post"]

    monkeypatch.setattr(digest, "week_of", lambda _: "2999-W01")
    assert start("schedule", WHICHOP_NEWEST="tvm@0.27.0").finish().outputs["pools"] == ["cpu"]
    assert len(repository.issues) == 3 and written_on(issue) == [comment]


def test_a_release_that_has_left_the_index_does_not_end_the_job(repository, start):
    repository.open(dilation.report(3))
    start().finish()
    repository.configure("digest: true")
    run = start("schedule").plan()
    plan = json.loads((run.shared / "plan.json").read_text())
    plan["cases"][0]["followed"]["version"] = "0.0.1"
    (run.shared / "plan.json").write_text(json.dumps(plan))
    run.step("run")
    (attempt,) = json.loads((run.shared / "results/cpu/1.json").read_text())["attempts"]
    assert "has no release 0.0.1" in attempt["reason"]

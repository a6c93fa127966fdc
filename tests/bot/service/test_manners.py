"""What the configuration file, shadow mode and the daily limits hold back."""

import pytest
from msgspec.structs import replace

from bot import cli
from bot.service.store.tables import Job, OrderRecord, Usage
from tests.support.desk import fails, passes, report, usual
from workers.contracts.observation import Releases


def test_a_label_trigger_waits_for_its_label_and_runs_once(desk, repository):
    issue = repository.configure("trigger: label\nlabel: Needs Repro").open(report())
    issue.label("bug")
    assert desk.run() == []
    issue.label("needs repro", by="triage[bot]")
    issue.label("tvm")
    assert len(desk.run()) == 2 and len(issue.bot_comments) == 1


def test_a_commands_trigger_waits_for_a_command(desk, repository):
    issue = repository.configure("trigger: commands").open(report())
    assert desk.run() == []
    issue.comment("/whichop rerun")
    assert desk.run()
    issue.edit(report("2, 3"))
    assert desk.run() == []


def test_default_backends_run_a_report_that_names_none(desk, repository, attach):
    repository.configure("backends: [tvm]").open(f"This model crashes: {attach()}")
    assert [order.assignment.target.backend for order in desk.run()[1:]] == ["tvm"]


def test_labels_mirror_the_verdict_and_start_nothing(desk, repository):
    issue = repository.configure("labels:\n  reproduced: repro/yes\n  not-reproduced: repro/no").open(
        report()
    )
    issue.label("bug")
    desk.run()
    assert issue.labels == {"bug", "repro/yes"}
    issue.comment("/whichop rerun")
    desk.run(passes)
    assert issue.labels == {"bug", "repro/no"} and len(desk.rows(Job)) == 2


def test_a_harmless_mistake_is_reported_with_its_line(desk, repository):
    issue = repository.configure("digest: true\nbackends: [tvn]").open(report())
    desk.run()
    assert "Reproduced" in issue.bot_comments[0] and "line 2: unknown backend" in issue.bot_comments[0]


def test_a_mistake_that_may_hide_a_wish_for_silence_is_told_to_who_asks(desk, repository, caplog):
    issue = repository.configure("digest: true\n\nshadw: true").open(report())
    assert desk.run() == [] and issue.bodies == [] and "line 3" in caplog.text
    issue.comment("/whichop help")
    desk.work()
    assert "line 3: unknown key 'shadw'; did you mean 'shadow'" in issue.bot_comments[0]


@pytest.mark.parametrize("by", ["operator", "maintainer"])
def test_in_shadow_mode_everything_runs_and_nothing_is_written(desk, repository, by, monkeypatch, capsys):
    repository.configure(f"labels: true\nshadow: {by == 'maintainer'}")
    desk.restart(shadow=by == "operator")
    issue = repository.open(report())
    desk.run()
    issue.comment("/whichop help")
    issue.comment("/whichop rerun")
    assert desk.run()
    assert {one.method for one in desk.github.requests if one.path.startswith("/repos")} == {"GET"}

    page = f"runs/{max(desk.rows(Job), key=lambda job: job.serial).page}"
    assert page in desk.web.get(f"/shadow/{repository.full_name}").text
    assert "This is what would have been" in desk.web.get(page).text
    for name, value in desk.variables.items():
        monkeypatch.setenv(name, value)
    assert cli.main(["cases"]) == 0
    assert (
        capsys.readouterr().out
        == f"{repository.full_name}#1\treproduced\twould be posted\thttp://testserver/{page}\n"
    )
    assert cli.main(["cases", f"{repository.full_name}#1"]) == 0
    assert capsys.readouterr().out.startswith("**Reproduced")


def test_shadow_mode_turned_on_during_a_run_holds_its_comment_back(desk, repository):
    issue = repository.open(report())
    order = desk.take()
    repository.configure("shadow: true")
    desk.answer(order)
    desk.run()
    assert issue.bodies == []


def test_one_person_over_their_runs_does_not_starve_the_rest(desk, repository):
    desk.restart(person_daily_runs=2)
    issues = [repository.open(report(), by=who) for who in ("eager", "eager", "eager", "other")]
    desk.run()
    assert [len(issue.bot_comments) for issue in issues] == [1, 1, 0, 1]

    issues[0].comment("/whichop forget", by="eager")
    issues[2].comment("/whichop rerun", by="eager")
    assert desk.run() == [] and "limit of 2 runs in 24 hours" in issues[2].bot_comments[0]
    issues[2].comment("/whichop rerun", by="maintainer")
    assert desk.run() and "Reproduced" in issues[2].bot_comments[0]

    desk.change(Usage, at=Usage.at - 24 * 3600)
    repository.open(report(), by="eager")
    assert desk.run()


def test_one_repository_over_its_runs_does_not_starve_another(desk, repository):
    desk.restart(repository_daily_runs=1)
    issues = [place.open(report()) for place in (repository, repository, desk.github.repository())]
    issues[1].comment("/whichop rerun", by="maintainer")
    desk.run()
    assert (
        "this repository's limit" in issues[1].bot_comments[0] and "Reproduced" in issues[2].bot_comments[0]
    )


def test_compute_time_counts_but_no_more_than_a_worker_can_have_taken(desk, repository):
    desk.restart(person_daily_minutes=5)
    issue = repository.open(report())
    desk.answer(desk.take(), seconds=1e9)
    order = desk.take()
    assert sum(usage.amount for usage in desk.rows(Usage) if usage.kind == "minutes") < 5
    desk.change(OrderRecord, sent_at=OrderRecord.sent_at - 600)
    desk.answer(order, seconds=301)
    issue.comment("/whichop rerun")
    assert desk.run() == [] and "5 minutes of computing" in issue.bot_comments[1]


def test_bytes_count(desk, repository, attach):
    desk.restart(person_daily_mib=1)
    issue = repository.open(report(more=attach(size=600_000)))
    desk.run()
    issue.comment("/whichop rerun")
    assert desk.run() == [] and "1 MiB of files in 24 hours" in issue.bot_comments[0]


def test_a_large_job_waits_for_a_maintainer(desk, repository, attach):
    desk.restart(unasked_mib=0.5)
    issue = repository.open(report(more=attach(size=600_000)))
    assert desk.run() == [] and issue.bodies == [] and desk.stored_files() == []
    issue.comment("/whichop rerun")
    assert desk.run() == [] and "waits for a maintainer" in issue.bot_comments[0]
    issue.comment("/whichop rerun", by="maintainer")
    assert desk.run() and issue.created == 1 and "Reproduced" in issue.bot_comments[0]


def searched(assignment):
    found = {"first_bad": None, "fixed_in": "0.27.0", "releases": Releases(last_bad="0.26.0")}
    return fails(assignment, **found) if assignment.bisect else usual(assignment)


def test_releases_are_searched_after_the_first_comment_and_behind_new_reports(desk, repository):
    desk.restart(bisect=True)
    first, second = repository.open(report()), repository.open(report())
    taken = desk.run(searched)
    assert [bool(order.assignment and order.assignment.bisect) for order in taken] == [False] * 4 + [True] * 2
    for issue in (first, second):
        assert "0.27.0" not in issue.bodies[0] and "0.27.0" in issue.bot_comments[0] and issue.created == 1


def test_a_search_that_fails_takes_nothing_away(desk, repository):
    desk.restart(bisect=True)
    issue = repository.open(report())

    def timed_out(assignment):
        found = passes(assignment)
        lost = replace(found, runs=(replace(found.runs[0], outcome="not-run", reason="out of time"),))
        return lost if assignment.bisect else fails(assignment)

    assert len(desk.run(timed_out)) == 3 and len(issue.bodies) == 1


def test_bisect_can_be_turned_off_and_still_asked_for(desk, repository):
    desk.restart(bisect=True)
    issue = repository.configure("bisect: false").open(report())
    assert len(desk.run(searched)) == 2
    issue.comment("/whichop bisect")
    desk.run(searched)
    assert "0.27.0" in issue.bot_comments[0]

"""What the configuration file, shadow mode and the daily limits hold back."""

import pytest
from msgspec.structs import replace

from bot import cli
from bot.service.store.tables import Job, OrderRecord, Usage
from tests.support.inline_service import fails, passes, report, usual
from workers.contracts.observation import Releases


def test_a_label_trigger_waits_for_its_label_and_runs_once(inline, repository):
    issue = repository.configure("trigger: label\nlabel: Needs Repro").open(report())
    issue.label("bug")
    assert inline.run() == []
    issue.label("needs repro", by="triage[bot]")
    issue.label("tvm")
    assert len(inline.run()) == 2 and len(issue.bot_comments) == 1


def test_a_commands_trigger_waits_for_a_command(inline, repository):
    issue = repository.configure("trigger: commands").open(report())
    assert inline.run() == []
    issue.comment("/whichop rerun")
    assert inline.run()
    issue.edit(report("2, 3"))
    assert inline.run() == []


def test_default_backends_run_a_report_that_names_none(inline, repository, attach):
    repository.configure("backends: [tvm]").open(f"This model crashes: {attach()}")
    assert [order.assignment.target.backend for order in inline.run()[1:]] == ["tvm"]


def test_labels_mirror_the_verdict_and_start_nothing(inline, repository):
    issue = repository.configure("labels:\n  reproduced: repro/yes\n  not-reproduced: repro/no").open(
        report()
    )
    issue.label("bug")
    inline.run()
    assert issue.labels == {"bug", "repro/yes"}
    issue.comment("/whichop rerun")
    inline.run(passes)
    assert issue.labels == {"bug", "repro/no"} and len(inline.rows(Job)) == 2


def test_a_harmless_mistake_is_reported_with_its_line(inline, repository):
    issue = repository.configure("digest: true\nbackends: [tvn]").open(report())
    inline.run()
    assert "Reproduced" in issue.bot_comments[0] and "line 2: unknown backend" in issue.bot_comments[0]


def test_a_mistake_that_may_hide_a_wish_for_silence_is_told_to_who_asks(inline, repository, caplog):
    issue = repository.configure("digest: true\n\nshadw: true").open(report())
    assert inline.run() == [] and issue.bodies == [] and "line 3" in caplog.text
    issue.comment("/whichop help")
    inline.work()
    assert "line 3: unknown key 'shadw'; did you mean 'shadow'" in issue.bot_comments[0]


@pytest.mark.parametrize("by", ["operator", "maintainer"])
def test_in_shadow_mode_everything_runs_and_nothing_is_written(inline, repository, by, monkeypatch, capsys):
    repository.configure(f"labels: true\nshadow: {by == 'maintainer'}")
    inline.restart(shadow=by == "operator")
    issue = repository.open(report())
    inline.run()
    issue.comment("/whichop help")
    issue.comment("/whichop rerun")
    assert inline.run()
    assert {one.method for one in inline.github.requests if one.path.startswith("/repos")} == {"GET"}

    page = f"runs/{max(inline.rows(Job), key=lambda job: job.serial).page}"
    assert page in inline.web.get(f"/shadow/{repository.full_name}").text
    assert "This is what would have been" in inline.web.get(page).text
    for name, value in inline.variables.items():
        monkeypatch.setenv(name, value)
    assert cli.main(["cases"]) == 0
    assert (
        capsys.readouterr().out
        == f"{repository.full_name}#1\treproduced\twould be posted\thttp://testserver/{page}\n"
    )
    assert cli.main(["cases", f"{repository.full_name}#1"]) == 0
    assert capsys.readouterr().out.startswith("**Reproduced")


def test_shadow_mode_turned_on_during_a_run_holds_its_comment_back(inline, repository):
    issue = repository.open(report())
    order = inline.take()
    repository.configure("shadow: true")
    inline.answer(order)
    inline.run()
    assert issue.bodies == []


def test_one_person_over_their_runs_does_not_starve_the_rest(inline, repository):
    inline.restart(person_daily_runs=2)
    issues = [repository.open(report(), by=who) for who in ("eager", "eager", "eager", "other")]
    inline.run()
    assert [len(issue.bot_comments) for issue in issues] == [1, 1, 0, 1]

    issues[0].comment("/whichop forget", by="eager")
    issues[2].comment("/whichop rerun", by="eager")
    assert inline.run() == [] and "limit of 2 runs in 24 hours" in issues[2].bot_comments[0]
    issues[2].comment("/whichop rerun", by="maintainer")
    assert inline.run() and "Reproduced" in issues[2].bot_comments[0]

    inline.change(Usage, at=Usage.at - 24 * 3600)
    repository.open(report(), by="eager")
    assert inline.run()


def test_one_repository_over_its_runs_does_not_starve_another(inline, repository):
    inline.restart(repository_daily_runs=1)
    issues = [place.open(report()) for place in (repository, repository, inline.github.repository())]
    issues[1].comment("/whichop rerun", by="maintainer")
    inline.run()
    assert (
        "this repository's limit" in issues[1].bot_comments[0] and "Reproduced" in issues[2].bot_comments[0]
    )


def test_compute_time_counts_but_no_more_than_a_worker_can_have_taken(inline, repository):
    inline.restart(person_daily_minutes=5)
    issue = repository.open(report())
    inline.answer(inline.take(), seconds=1e9)
    order = inline.take()
    assert sum(usage.amount for usage in inline.rows(Usage) if usage.kind == "minutes") < 5
    inline.change(OrderRecord, sent_at=OrderRecord.sent_at - 600)
    inline.answer(order, seconds=301)
    issue.comment("/whichop rerun")
    assert inline.run() == [] and "5 minutes of computing" in issue.bot_comments[1]


def test_bytes_count(inline, repository, attach):
    inline.restart(person_daily_mib=1)
    issue = repository.open(report(more=attach(size=600_000)))
    inline.run()
    issue.comment("/whichop rerun")
    assert inline.run() == [] and "1 MiB of files in 24 hours" in issue.bot_comments[0]


def test_a_large_job_waits_for_a_maintainer(inline, repository, attach):
    inline.restart(unasked_mib=0.5)
    issue = repository.open(report(more=attach(size=600_000)))
    assert inline.run() == [] and issue.bodies == [] and inline.stored_files() == []
    issue.comment("/whichop rerun")
    assert inline.run() == [] and "waits for a maintainer" in issue.bot_comments[0]
    issue.comment("/whichop rerun", by="maintainer")
    assert inline.run() and issue.created == 1 and "Reproduced" in issue.bot_comments[0]


def searched(assignment):
    found = {"first_bad": None, "fixed_in": "0.27.0", "releases": Releases(last_bad="0.26.0")}
    return fails(assignment, **found) if assignment.bisect else usual(assignment)


def test_releases_are_searched_after_the_first_comment_and_behind_new_reports(inline, repository):
    inline.restart(bisect=True)
    first, second = repository.open(report()), repository.open(report())
    taken = inline.run(searched)
    assert [bool(order.assignment and order.assignment.bisect) for order in taken] == [False] * 4 + [True] * 2
    for issue in (first, second):
        assert "0.27.0" not in issue.bodies[0] and "0.27.0" in issue.bot_comments[0] and issue.created == 1


def test_a_search_that_fails_takes_nothing_away(inline, repository):
    inline.restart(bisect=True)
    issue = repository.open(report())

    def timed_out(assignment):
        found = passes(assignment)
        lost = replace(found, runs=(replace(found.runs[0], outcome="not-run", reason="out of time"),))
        return lost if assignment.bisect else fails(assignment)

    assert len(inline.run(timed_out)) == 3 and len(issue.bodies) == 1


def test_bisect_can_be_turned_off_and_still_asked_for(inline, repository):
    inline.restart(bisect=True)
    issue = repository.configure("bisect: false").open(report())
    assert len(inline.run(searched)) == 2
    issue.comment("/whichop bisect")
    inline.run(searched)
    assert "0.27.0" in issue.bot_comments[0]

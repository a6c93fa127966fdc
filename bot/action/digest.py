"""The weekly digest, from the issues that bear our comment. Its own issue remembers what it has told of."""

from __future__ import annotations

import functools
import itertools
import time
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from bot.action import marks, pools, results, runner, threads, walk
from bot.action.artifacts import Plan, PlannedCase, PoolResult
from bot.action.context import ActionContext
from bot.action.marks import AnswerMark, DigestMark
from bot.action.threads import ThreadState
from bot.digest import render
from bot.digest.cases import StoredCase, in_order
from bot.digest.news import NewReport, news
from bot.digest.week import week_of
from bot.github.errors import Missing
from bot.github.payloads import Issue
from bot.judge import Attempt
from runners import backends
from runners.settings import DAY
from workers.contracts.subject import Assignment

# Each costs a request, of the 1,000 an hour that all of a repository's workflows share.
MOST_ISSUES = 300
# Each is fetched, prepared and run at least once, and a job has a few hours.
MOST_CASES = 50


class _Listed(Issue, frozen=True):
    comments: int = 1


def _last(context: ActionContext) -> DigestMark | None:
    issue = context.remote.own_issue(marks.FIRST_LINES[DigestMark], time.time() - 365 * DAY)
    return marks.mark_of(issue, DigestMark) if issue else None


def _answered(context: ActionContext, issue: Issue) -> ThreadState | None:
    comments = context.remote.comments(issue.number)
    return threads.read(context, issue, comments) if marks.own(comments, AnswerMark, (issue.id,)) else None


def _by_number(context: ActionContext, number: int) -> ThreadState | None:
    with suppress(Missing):
        return _answered(context, context.remote.issue(number, 0))
    return None


def _states(context: ActionContext, last: DigestMark | None) -> Iterator[ThreadState]:
    """The issues that were updated last, and then those that the last digest followed."""
    path = f"{context.remote.path}/issues?state=all&sort=updated&direction=desc"
    listed = itertools.islice(context.remote.connection.pages(path, _Listed), MOST_ISSUES)
    recent = {one.number: one for one in listed if one.comments and one.pull_request is None}
    yield from filter(None, (_answered(context, one) for one in recent.values()))
    older = (number for number in (last.tested if last else ()) if number not in recent)
    yield from filter(None, (_by_number(context, number) for number in older))


def _case(context: ActionContext, state: ThreadState, last: DigestMark | None) -> PlannedCase | None:
    """None if the answer rests on no run, or the report is no longer the one that was answered."""
    mark, number = state.mark, state.thread.issue.number
    if mark is None or (followed := mark.followed) is None:
        return None
    if not any(one.name == followed.backend and followed.pool in one.pools for one in backends.every()):
        return None
    report = state.thread.report(asked=mark.asked)
    if report.fingerprint != mark.fingerprint:
        return None
    told = [last.tested[number]] if last and number in last.tested else []
    newest = (followed.newest, *in_order([followed.newest, *told]))[-1]
    return PlannedCase(
        number=number,
        report=report,
        pools=(followed.pool,) if followed.pool in context.pools else (),
        most_mib=context.settings.unasked_mib,
        followed=replace(followed, newest=newest),
    )


def plan(context: ActionContext) -> Plan:
    if not context.read_configuration().digest or (
        (last := _last(context)) and last.week == week_of(time.time())
    ):
        return Plan(run_id=context.run_id)
    states = list(_states(context, last))
    # The first digest does not list every report that was ever made.
    since = last.at if last else time.time() - 7 * DAY
    reports = (
        NewReport(number=one.thread.issue.number, verdict=one.mark.verdict, at=one.mark.first_at)
        for one in states
        if one.mark and one.mark.first_at > since
    )
    cases = itertools.islice(filter(None, (_case(context, one, last) for one in states)), MOST_CASES)
    return Plan(run_id=context.run_id, cases=tuple(cases), reports=tuple(reports))


def _stored(state: ThreadState, case: PlannedCase, records: dict[str, PoolResult]) -> StoredCase:
    assert case.followed
    pool, issue = case.followed.pool, state.thread.issue
    if record := records.get(pool):
        recorded = walk.recorded(record, results.lost)

        def observe(assignment: Assignment) -> Attempt:
            return pools.on_a_hosted_mac(recorded(assignment), state.words)

        stored = walk.follow(case, record, observe)
    else:
        blocked = results.no_runner(pool)
        stored = StoredCase(
            number=case.number, title="", open=True, backend=case.followed.backend, blocked=blocked
        )
    return replace(stored, title=issue.title, open=issue.state == "open")


def post(context: ActionContext, planned: Plan) -> str:
    """The plan only says where to look: each case is read from its issue again."""
    configured = context.read_configuration()
    if not configured.digest:
        return "The digest is not turned on."
    if (last := _last(context)) and last.week == week_of(time.time()):
        return "This week has its digest."
    cases, tested = [], {}
    for number in dict.fromkeys(one.number for one in planned.cases[:MOST_CASES]):
        if (state := _by_number(context, number)) and (case := _case(context, state, last)):
            assert case.followed
            cases.append(results.with_records(context, case, functools.partial(_stored, state, case)))
            tested[number] = (case.followed.newest, *cases[-1].line(None))[-1]
    found = news(cases, [one for one in planned.reports if one.verdict in render.VERDICTS])
    if not found.changed:
        return "Nothing has changed since the last digest."
    title, body = render.heading(found, week_of(time.time())), render.body(found, f"{context.url}/issues")
    runner.summarize(f"## {title}\n\n{body}")
    if configured.shadow:
        return "The digest is in this job's summary, and is not posted."
    mark = DigestMark(run_id=context.run_id, week=week_of(time.time()), at=time.time(), tested=tested)
    return f"Opened the digest, #{context.remote.create_issue(title, marks.marked(body, mark)).number}."

"""Whatever GitHub, Redis, the disk or a worker does, the issue ends with one right comment."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from bot.service import jobs, results
from bot.service.retries import MOST_CRASHES
from bot.service.setbacks import MOST_RETRIES
from bot.service.store.tables import Case, Delivery, History, Job, OrderRecord
from runners.errors import IndexDown
from runners.errors import Killed as StepKilled
from tests.support.inline_service import fails, passes, report
from workers.contracts import messages
from workers.steps.child import not_investigated


def answered_once(issue):
    return issue.created == len(issue.bot_comments) == 1 and "Reproduced" in issue.bot_comments[0]


@pytest.mark.parametrize(
    ("method", "path", "status", "after"),
    [
        ("POST", "/comments$", 502, False),
        ("POST", "/comments$", 502, True),
        ("POST", "/comments$", None, False),
        ("POST", "/comments$", None, True),
        ("POST", "/comments$", 403, False),
        ("POST", "/comments$", 429, False),
        ("POST", "/comments$", 404, False),
        ("POST", "/access_tokens$", 500, False),
        ("POST", "/access_tokens$", 403, False),
        ("GET", r"/issues/\d+$", 503, False),
        ("GET", r"/issues/\d+$", 404, False),
        ("GET", r"/issues/\d+$", 200, False),
        ("GET", "/comments$", None, False),
        ("GET", "/contents/", 500, False),
        ("PATCH", "/comments/", 502, False),
        ("POST", "/labels$", 500, False),
    ],
)
def test_github_fails_twice(inline, repository, method, path, status, after):
    inline.join("cpu", "tvm", "onnxruntime")
    fault = inline.github.fail(method, path, status, times=1 if after else 2, after=after)
    issue = repository.configure("labels: true").open(report())
    inline.recover()
    assert fault.times == 0 and answered_once(issue)
    assert "still running" not in issue.bot_comments[0] and issue.labels == {"whichop: reproduced"}


@pytest.mark.parametrize("status", [403, 429])
def test_nothing_is_asked_while_a_rate_limit_lasts(inline, repository, status):
    if status == 429:
        headers = {"Retry-After": 1}
    else:
        headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 1}
    inline.github.fail("POST", "/comments$", status, headers=headers)
    issues = [repository.open(report()) for _ in range(2)]
    inline.recover()
    requests = inline.github.requests
    refused = next(index for index, request in enumerate(requests) if request.status is None)
    assert requests[refused + 1].at - requests[refused].at >= 1
    assert all(map(answered_once, issues))


def test_an_expired_token_is_replaced_at_once(inline, repository):
    issue = repository.open(report())
    inline.work()
    inline.github.expire_tokens()
    inline.run()
    assert answered_once(issue)


def test_a_comment_that_appears_late_is_waited_for(inline, repository):
    inline.restart(github_wait_seconds=3600)
    inline.github.fail("POST", "/comments$", 504, after=True)
    issue = repository.open(report())
    inline.run()
    on_its_way = issue.comments.pop()
    inline.change(Case, posting_at=time.time() + 3600)
    inline.sweep()
    inline.run()
    issue.comments.append(on_its_way)
    inline.recover()
    assert answered_once(issue)


@pytest.mark.parametrize("inline", ["sqlite", "postgresql"], indirect=True)
def test_every_task_done_four_times_at_once_changes_nothing(inline, repository, monkeypatch):
    once = inline.call

    def four_times(*arguments):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: once(*arguments), range(4)))

    monkeypatch.setattr(inline, "call", four_times)
    issue = repository.open(report())
    issue.label("bug")
    for delivery in list(inline.github.deliveries):
        assert inline.github.send(delivery) == 202
    assert len(inline.run()) == 2
    inline.recover()
    assert answered_once(issue) and len(inline.rows(Job)) == len(inline.rows(History)) == 1


def test_deliveries_in_reverse_order_run_the_newest_text_once(inline, repository):
    inline.github.listener, listener = None, inline.github.listener
    issue = repository.open(report())
    issue.edit(report("2, 3"))
    issue.edit(report("4, 5"))
    inline.github.listener = listener
    for delivery in inline.github.deliveries[::-1]:
        inline.github.send(delivery)
    prepare, _ = inline.run()
    assert "[4, 5]" in prepare.materials.scripts[0].source and answered_once(issue)


def test_redis_emptied_before_every_step(inline, repository):
    issue = repository.open(report())
    for _ in range(2):
        inline.take()
        inline.fleet.redis.flushall()
        inline.join("cpu", "tvm")
        inline.sweep()
        inline.answer(inline.take())
        inline.fleet.redis.delete(messages.BOT_QUEUE)
        inline.sweep()
    inline.recover()
    assert answered_once(issue)


def test_missed_deliveries_are_asked_for_however_many_pages_back(inline, repository):
    inline.github.listener, listener = None, inline.github.listener
    issue = repository.open(report())
    for _ in range(100):
        inline.github.emit("star", {"action": "created"})
    unread = repository.open(report())
    inline.github.listener = listener
    inline.github.fail("GET", "/deliveries$", 502)
    inline.github.fail("GET", "/deliveries/102$", 404)
    for _ in range(3):
        inline.call("bot.catch_up")
    assert len(inline.run()) == 4 and answered_once(issue) and answered_once(unread)


def test_a_full_disk_only_delays(inline, repository, attach):
    inline.restart(disk_floor_gib=1e9)
    issue = repository.open(report(more=attach()))
    for _ in range(MOST_CRASHES + 1):
        inline.sweep()
        assert inline.run() == []
    inline.restart(disk_floor_gib=0.001)
    inline.recover()
    assert answered_once(issue)


class Killed(BaseException):
    """Like SIGKILL, it lets none of the task's own handlers run."""


@pytest.mark.parametrize(("module", "function"), [(jobs.fetch, "gather"), (results, "known_of")])
def test_a_job_that_kills_the_bots_worker_is_given_up_as_our_fault(
    inline, repository, monkeypatch, module, function
):
    real, deaths = getattr(module, function), []

    def fatal(first, *arguments, **options):
        if function == "gather" or any(order.reply and order.reply.investigation for order in first.orders):
            deaths.append(1)
            raise Killed
        return real(first, *arguments, **options)

    monkeypatch.setattr(module, function, fatal)
    issue = repository.add(report())
    issue.comment("/whichop rerun")
    for _ in range(MOST_CRASHES):
        with pytest.raises(Killed):
            inline.recover()
    inline.recover()
    assert len(deaths) == MOST_CRASHES and issue.created == 1 and "the fault is ours" in issue.bot_comments[0]


def test_a_delivery_that_always_breaks_is_dropped_in_the_end(inline, repository, monkeypatch):
    monkeypatch.setattr("bot.intake.read", lambda *_, **__: 1 / 0)
    repository.open(report())
    inline.recover()
    assert [delivery.event for delivery in inline.rows(Delivery)] == [None]


def test_a_reply_reaches_only_the_issue_of_its_order(inline, repository):
    first, second = repository.open(report()), repository.open(report())
    for order in [inline.take(), inline.take()]:
        inline.answer(order)
    mine, theirs = inline.take(), inline.take()
    reply = messages.encode(messages.Reply(token=mine.token, investigation=fails(mine.assignment)))
    inline.call(messages.REPLY_TASK, reply[:-1] + f', "issue": 2, "scope": "{theirs.scope}", "case_id": 2}}')
    for token in (theirs.scope, "2"):
        inline.answer(replace(theirs, token=token))
    inline.call(messages.REPLY_TASK, "not JSON")
    inline.answer(mine, passes)
    inline.work()
    assert answered_once(first) and second.bodies == []


def test_a_reply_about_another_backend_is_not_believed(inline, repository):
    issue = repository.add(report())
    issue.comment("/whichop rerun")
    inline.answer(inline.take())
    inline.run(lambda asked: fails(replace(asked, target=replace(asked.target, backend="onnxruntime"))))
    assert "Reproduced" not in issue.bot_comments[0] and "not asked" in issue.bot_comments[0]


def test_a_pool_past_its_deadline_shows_as_not_run_and_held_nothing_up(inline, repository):
    inline.join("browser", "onnxruntime-web")
    issue = repository.open(report())
    inline.run()
    assert "still running" in issue.bot_comments[0]
    inline.change(OrderRecord, sent_at=1)
    inline.recover()
    assert answered_once(issue) and "no browser worker was free in time" in issue.bot_comments[0]
    assert inline.rows(Job)[0].finished_at


def test_a_worker_that_is_away_is_waited_for_a_while(inline, repository):
    issue = repository.add(report())
    inline.fleet.redis.flushall()
    issue.comment("/whichop rerun")
    inline.recover()
    assert issue.bodies == []
    inline.change(OrderRecord, placed_at=time.time() - 3600)
    inline.recover()
    assert "no CPU worker" in issue.bot_comments[0]
    inline.join("cpu", "tvm")
    inline.recover()
    assert answered_once(issue)


def index_down(assignment):
    return not_investigated(assignment, IndexDown("the package index did not answer"))


@pytest.mark.parametrize("inline", ["sqlite", "postgresql"], indirect=True)
def test_an_outage_is_waited_out_with_growing_pauses(inline, repository):
    issue = repository.open(report())
    pauses = []
    for _ in range(3):
        assert len(inline.run(index_down)) == 2
        (job,) = inline.rows(Job)
        pauses.append(job.due_at - time.time())
        inline.call("bot.fetch", job.id)
        assert inline.run() == [] and issue.bodies == []
        inline.sweep()
    assert pauses[0] < 60 and pauses == sorted(pauses) and pauses[-1] > 30
    inline.recover()
    assert answered_once(issue) and len(inline.rows(Job)) == 1


def test_a_command_is_answered_during_an_outage_and_a_comment_cuts_the_wait_short(inline, repository):
    issue = repository.add(report())
    issue.comment("/whichop rerun")
    inline.run(index_down)
    assert "index did not answer" in issue.bot_comments[0] and "will try again" in issue.bot_comments[0]
    issue.comment("The index is back.")
    inline.run()
    assert answered_once(issue) and "will try again" not in issue.bot_comments[0]


def test_stop_ends_the_retries(inline, repository):
    issue = repository.open(report())
    inline.run(index_down)
    issue.comment("/whichop stop")
    inline.recover()
    assert issue.bodies == [] and inline.rows(Job)[0].finished_at


def test_a_step_that_is_killed_every_time_is_given_up_until_a_later_event(inline, repository):
    issue = repository.open(report())
    inline.recover(lambda assignment: not_investigated(assignment, StepKilled("it was killed")))
    (job,) = inline.rows(Job)
    assert job.finished_at and job.retries == MOST_RETRIES["killed"] and issue.bodies == []
    issue.comment("Any news?")
    inline.run()
    assert answered_once(issue)
    issue.comment("Thank you.")
    assert inline.run() == []


def test_a_finding_is_not_held_back_by_an_outage_that_it_did_not_need(inline, repository):
    issue = repository.open(report())
    inline.run(lambda assignment: replace(fails(assignment), setback="index"))
    assert answered_once(issue) and inline.rows(Job)[0].finished_at


@pytest.mark.parametrize("name", ["acme/{}", "{}/runtime"])
def test_a_repository_or_its_owner_is_renamed_with_no_event(inline, repository, name):
    inline.join("cpu", "tvm", "onnxruntime")
    issue = repository.configure("labels: true").open(report())
    inline.answer(inline.take())
    first, second = inline.take(), inline.take()
    for order in (first, second):  # The first answer makes the comment, and the second edits it.
        repository.rename(name.format(order.token[:6]), told=False)
        inline.answer(order)
        inline.work()
    assert {"POST", "PATCH"} == {one.method for one in inline.github.requests if one.status == 307}
    assert answered_once(issue) and "still running" not in issue.bot_comments[0]
    assert issue.labels == {"whichop: reproduced"}


def test_a_redirect_away_from_the_api_is_neither_followed_nor_a_success(inline, repository, attach):
    inline.github.fail("POST", "/comments$", 307, headers={"Location": attach()})
    issue = repository.open(report())
    inline.run()
    assert issue.bodies == [] and inline.rows(Case)[0].comment_id is None

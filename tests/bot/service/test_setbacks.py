"""Whatever GitHub, Redis, the disk or a worker does, the issue ends with one right comment."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from bot.service import jobs, results
from bot.service.due import MOST_CRASHES
from bot.service.store.tables import Case, Delivery, History, Job, OrderRecord
from tests.support.desk import fails, passes, report
from workers.contracts import messages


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
def test_github_fails_twice(desk, repository, method, path, status, after):
    desk.join("cpu", "tvm", "onnxruntime")
    fault = desk.github.fail(method, path, status, times=1 if after else 2, after=after)
    issue = repository.configure("labels: true").open(report())
    desk.recover()
    assert fault.times == 0 and answered_once(issue)
    assert "still running" not in issue.bot_comments[0] and issue.labels == {"whichop: reproduced"}


@pytest.mark.parametrize("status", [403, 429])
def test_nothing_is_asked_while_a_rate_limit_lasts(desk, repository, status):
    if status == 429:
        headers = {"Retry-After": 1}
    else:
        headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 1}
    desk.github.fail("POST", "/comments$", status, headers=headers)
    issues = [repository.open(report()) for _ in range(2)]
    desk.recover()
    requests = desk.github.requests
    refused = next(index for index, request in enumerate(requests) if request.status is None)
    assert requests[refused + 1].at - requests[refused].at >= 1
    assert all(map(answered_once, issues))


def test_an_expired_token_is_replaced_at_once(desk, repository):
    issue = repository.open(report())
    desk.work()
    desk.github.expire_tokens()
    desk.run()
    assert answered_once(issue)


def test_a_comment_that_appears_late_is_waited_for(desk, repository):
    desk.restart(github_wait_seconds=3600)
    desk.github.fail("POST", "/comments$", 504, after=True)
    issue = repository.open(report())
    desk.run()
    on_its_way = issue.comments.pop()
    desk.change(Case, posting_at=time.time() + 3600)
    desk.sweep()
    desk.run()
    issue.comments.append(on_its_way)
    desk.recover()
    assert answered_once(issue)


@pytest.mark.parametrize("desk", ["sqlite", "postgresql"], indirect=True)
def test_every_task_done_four_times_at_once_changes_nothing(desk, repository, monkeypatch):
    once = desk.call

    def four_times(*arguments):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: once(*arguments), range(4)))

    monkeypatch.setattr(desk, "call", four_times)
    issue = repository.open(report())
    issue.label("bug")
    for delivery in list(desk.github.deliveries):
        assert desk.github.send(delivery) == 202
    assert len(desk.run()) == 2
    desk.recover()
    assert answered_once(issue) and len(desk.rows(Job)) == len(desk.rows(History)) == 1


def test_deliveries_in_reverse_order_run_the_newest_text_once(desk, repository):
    desk.github.listener, listener = None, desk.github.listener
    issue = repository.open(report())
    issue.edit(report("2, 3"))
    issue.edit(report("4, 5"))
    desk.github.listener = listener
    for delivery in desk.github.deliveries[::-1]:
        desk.github.send(delivery)
    prepare, _ = desk.run()
    assert "[4, 5]" in prepare.materials.scripts[0].source and answered_once(issue)


def test_redis_emptied_before_every_step(desk, repository):
    issue = repository.open(report())
    for _ in range(2):
        desk.take()
        desk.fleet.redis.flushall()
        desk.join("cpu", "tvm")
        desk.sweep()
        desk.answer(desk.take())
        desk.fleet.redis.delete(messages.BOT_QUEUE)
        desk.sweep()
    desk.recover()
    assert answered_once(issue)


def test_missed_deliveries_are_asked_for_however_many_pages_back(desk, repository):
    desk.github.listener, listener = None, desk.github.listener
    issue = repository.open(report())
    for _ in range(100):
        desk.github.emit("star", {"action": "created"})
    unread = repository.open(report())
    desk.github.listener = listener
    desk.github.fail("GET", "/deliveries$", 502)
    desk.github.fail("GET", "/deliveries/102$", 404)
    for _ in range(3):
        desk.call("bot.catch_up")
    assert len(desk.run()) == 4 and answered_once(issue) and answered_once(unread)


def test_a_full_disk_only_delays(desk, repository, attach):
    desk.restart(disk_floor_gib=1e9)
    issue = repository.open(report(more=attach()))
    for _ in range(MOST_CRASHES + 1):
        desk.sweep()
        assert desk.run() == []
    desk.restart(disk_floor_gib=0.001)
    desk.recover()
    assert answered_once(issue)


class Killed(BaseException):
    """Like SIGKILL, it lets none of the task's own handlers run."""


@pytest.mark.parametrize(("module", "function"), [(jobs.fetch, "gather"), (results, "attempts_of")])
def test_a_job_that_kills_the_bots_worker_is_given_up_as_our_fault(
    desk, repository, monkeypatch, module, function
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
            desk.recover()
    desk.recover()
    assert len(deaths) == MOST_CRASHES and issue.created == 1 and "the fault is ours" in issue.bot_comments[0]


def test_a_delivery_that_always_breaks_is_dropped_in_the_end(desk, repository, monkeypatch):
    monkeypatch.setattr("bot.intake.read", lambda *_, **__: 1 / 0)
    repository.open(report())
    desk.recover()
    assert [delivery.event for delivery in desk.rows(Delivery)] == [None]


def test_a_reply_reaches_only_the_issue_of_its_order(desk, repository):
    first, second = repository.open(report()), repository.open(report())
    for order in [desk.take(), desk.take()]:
        desk.answer(order)
    mine, theirs = desk.take(), desk.take()
    reply = messages.encode(messages.Reply(token=mine.token, investigation=fails(mine.assignment)))
    desk.call(messages.REPLY_TASK, reply[:-1] + f', "issue": 2, "scope": "{theirs.scope}", "case_id": 2}}')
    for token in (theirs.scope, "2"):
        desk.answer(replace(theirs, token=token))
    desk.call(messages.REPLY_TASK, "not JSON")
    desk.answer(mine, passes)
    desk.work()
    assert answered_once(first) and second.bodies == []


def test_a_reply_about_another_backend_is_not_believed(desk, repository):
    issue = repository.add(report())
    issue.comment("/whichop rerun")
    desk.answer(desk.take())
    desk.run(lambda asked: fails(replace(asked, target=replace(asked.target, backend="onnxruntime"))))
    assert "Reproduced" not in issue.bot_comments[0] and "not asked" in issue.bot_comments[0]


def test_a_pool_past_its_deadline_shows_as_not_run_and_held_nothing_up(desk, repository):
    desk.join("browser", "onnxruntime-web")
    issue = repository.open(report())
    desk.run()
    assert "still running" in issue.bot_comments[0]
    desk.change(OrderRecord, sent_at=1)
    desk.recover()
    assert answered_once(issue) and "no browser worker was free in time" in issue.bot_comments[0]
    assert desk.rows(Job)[0].finished_at


def test_a_worker_that_is_away_is_waited_for_a_while(desk, repository):
    issue = repository.add(report())
    desk.fleet.redis.flushall()
    issue.comment("/whichop rerun")
    desk.recover()
    assert issue.bodies == []
    desk.change(OrderRecord, placed_at=time.time() - 3600)
    desk.recover()
    assert "no CPU worker" in issue.bot_comments[0]
    desk.join("cpu", "tvm")
    desk.recover()
    assert answered_once(issue)

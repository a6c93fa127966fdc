"""The bot's Celery tasks. Any of them may be lost or run twice."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from celery import shared_task

from bot.github.errors import GitHubError
from bot.service import advance, backfill, deliveries, erase, events, jobs, orders, replies, sweep
from bot.service.context import this_service
from bot.service.digest import weekly
from bot.service.retries import PASSING, TASKS
from bot.service.store.tables import Case, Delivery, Job
from runners.settings import FleetSettings, read_settings
from workers.contracts import messages

log = logging.getLogger(__name__)

P = ParamSpec("P")

_SWEEP_SECONDS = read_settings(FleetSettings).sweep_seconds
# Task -> seconds. Each also runs once at start.
SCHEDULE = {
    "bot.sweep": _SWEEP_SECONDS,
    # Also while running, since the listener alone may have been unreachable. One request a minute.
    "bot.catch_up": 6 * _SWEEP_SECONDS,
    "bot.tidy": 3600,
    "bot.backfill": _SWEEP_SECONDS,
    # The database says whose week is due. Each call moves those digests on by a round of runs.
    "bot.digest": 6 * _SWEEP_SECONDS,
}
# GitHub lists a delivery up to some minutes after it was tried.
_OVERLAP_SECONDS = 600

# By process, so that every start looks as far back as GitHub allows.
_caught_up_to = 0.0


def task(name: str) -> Callable[[Callable[P, None]], Callable[P, None]]:
    def register(function: Callable[P, None]) -> Callable[P, None]:
        @wraps(function)
        def guarded(*arguments: P.args, **options: P.kwargs) -> None:
            try:
                function(*arguments, **options)
            except (*PASSING, GitHubError) as error:
                log.warning("%s is left for later: %s", name, error)

        shared_task(name=name, typing=False)(guarded)
        return guarded

    return register


@task(TASKS[Delivery])
def handle(guid: str) -> None:
    events.handle(this_service(), guid)


@task(TASKS[Job])
def fetch(job_id: str) -> None:
    jobs.fetch_files(this_service(), job_id)


@task(TASKS[Case])
def advance_case(case_id: int) -> None:
    advance.advance(this_service(), case_id)


@task(messages.REPLY_TASK)
def reply(text: str) -> None:
    try:
        replies.receive(this_service(), messages.decode(text, messages.Reply))
    except messages.BadMessage as error:
        log.warning("ignored a reply: %s", error)
    orders.dispatch(this_service())


@task(erase.TASK)
def erase_files() -> None:
    erase.carry_out(this_service())


@task("bot.sweep")
def sweep_up() -> None:
    sweep.sweep(this_service())


@task("bot.catch_up")
def catch_up() -> None:
    global _caught_up_to
    now = time.time()
    deliveries.catch_up(this_service(), max(now - deliveries.KEPT_SECONDS, _caught_up_to - _OVERLAP_SECONDS))
    _caught_up_to = now


@task("bot.digest")
def digest() -> None:
    weekly.tick(this_service())


@task("bot.backfill")
def work_through_backlogs() -> None:
    backfill.tick(this_service())


@task("bot.tidy")
def tidy() -> None:
    sweep.tidy(this_service())

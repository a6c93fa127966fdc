"""Daily limits for each person, counted from what GitHub itself keeps."""

from __future__ import annotations

import time
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import quote

from msgspec import Struct

from bot.action.context import ActionContext
from bot.action.threads import ThreadState
from bot.github import commands
from bot.github.connection import PAGE
from bot.github.errors import Missing
from bot.github.payloads import Issue, User
from runners.settings import DAY


class _Artifact(Struct):
    created_at: str | None = None


class _Artifacts(Struct):
    artifacts: list[_Artifact] = []


def _is_recent(moment: str | None) -> bool:
    return moment is not None and datetime.fromisoformat(moment).timestamp() > time.time() - DAY


def _plans(context: ActionContext, person: User) -> int:
    """The workflow names a plan's artifact after whoever it counts against, so quiet runs count too."""
    path = f"{context.remote.path}/actions/artifacts?name=whichop-plan-{person.id}&per_page={PAGE}"
    with suppress(Missing):
        listed = context.remote.connection.call("GET", path, _Artifacts)
        return sum(_is_recent(one.created_at) for one in listed.artifacts)
    return 0


def _requests(context: ActionContext, state: ThreadState, person: User) -> int:
    """Earlier issues, and commands on this one. In a burst, their plans are not there yet."""
    comment = context.event.comment
    running = {
        at for at, name in state.given if name in commands.RUNNING and not (comment and at >= comment.id)
    }
    earlier = [one.created_at for one in state.thread.comments if one.id in running and one.author == person]
    since = datetime.fromtimestamp(time.time() - DAY, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    path = f"{context.remote.path}/issues?state=all&since={since}&creator={quote(person.login)}"
    number = state.thread.issue.number
    last = number - 1 if context.event.action == "opened" else number
    with suppress(Missing):
        earlier += [
            one.created_at
            for one in context.remote.connection.pages(path, Issue)
            if one.author.login == person.login and one.pull_request is None
            if one.number <= last
        ]
    return sum(map(_is_recent, earlier))


def is_reached(context: ActionContext, state: ThreadState, person: User) -> bool:
    return (
        max(_plans(context, person), _requests(context, state, person)) >= context.settings.person_daily_runs
    )


def in_words(context: ActionContext) -> str:
    return f"one person's limit of {context.settings.person_daily_runs:,g} runs in 24 hours"


def may_be_answered(state: ThreadState, person: User) -> bool:
    theirs = (one for one in state.thread.comments if one.author == person and _is_recent(one.created_at))
    return sum(commands.find(one.body or "") is not None for one in theirs) <= commands.DAILY_REPLIES

"""Reads an issue, and from its comments what the App would have in its database."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass

from bot.action import marks
from bot.action.context import ActionContext
from bot.action.marks import AnswerMark, ReplyMark
from bot.github import commands
from bot.github.commands import RUNNING, STOPPING
from bot.github.payloads import Issue, IssueComment
from bot.github.thread import Thread


@dataclass(frozen=True)
class ThreadState:
    thread: Thread
    answers: list[tuple[IssueComment, AnswerMark]]  # one at most, unless two were made at once
    replies: list[tuple[IssueComment, ReplyMark]]
    given: list[tuple[int, str]]  # the permitted commands that start or stop runs: comment and name
    can_triage: Callable[[str], bool]

    @property
    def mark(self) -> AnswerMark | None:
        return max((mark for _, mark in self.answers), key=lambda mark: mark.run_id, default=None)

    @property
    def words(self) -> str:
        """All that the reporter wrote, and that commands brought."""
        issue, brought = self.thread.issue, self.thread.brought
        said = (one.body for one in self.thread.comments if issue.is_by(one.author) or one.id in brought)
        return "\n".join(filter(None, (issue.title, issue.body, *said)))

    @property
    def muted(self) -> bool:
        return bool(self.given) and self.given[-1][1] in STOPPING


def read(context: ActionContext, issue: Issue, comments: list[IssueComment]) -> ThreadState:
    can_triage = functools.cache(context.remote.can_triage)
    given = [
        (one.id, command.name)
        for one in comments
        if not one.author.is_bot and (command := commands.find(one.body or ""))
        if not command.mistake and command.name in (*RUNNING, *STOPPING)
        if issue.is_by(one.author) or can_triage(one.author.login)
    ]
    forgotten = max((at for at, name in given if name == "forget"), default=0)
    brought = tuple(at for at, name in given if name in RUNNING and at > forgotten)
    moved = context.event.changes and context.event.changes.old_issue
    ids = (issue.id, moved.id) if moved else (issue.id,)
    return ThreadState(
        Thread(context.repository, issue, tuple(comments), brought),
        marks.own(comments, AnswerMark, ids),
        marks.own(comments, ReplyMark, ids),
        given,
        can_triage,
    )

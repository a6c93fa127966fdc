"""An issue with its comments, and the report that it holds. Every driver reads an issue through this."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from msgspec import structs

from bot import intake
from bot.github.commands import without_command
from bot.github.payloads import Event, Issue, IssueComment, User


@dataclass(frozen=True)
class Thread:
    repository: str
    issue: Issue
    comments: tuple[IssueComment, ...]
    brought: tuple[int, ...] = ()  # the comments whose commands were permitted

    @property
    def veto(self) -> str | None:
        """Why nothing is said on it unasked, whatever it holds."""
        return "a bot opened it" if self.issue.author.is_bot else None

    def report(self, asked: bool = False, attached: bool = False) -> intake.Report:
        """Only the reporter's words count, and those that a permitted command brought."""
        # Every deleted account has the same name.
        reporter = self.issue.author.login if self.issue.author.login != User().login else None
        said = [
            intake.Comment(body=without_command(one.body or ""), author=one.author.login, by_reporter=True)
            for one in self.comments
            if not one.author.is_bot and (one.author.login == reporter or one.id in self.brought)
        ]
        date = self.issue.created_at and self.issue.created_at[:10]
        body = self.issue.body or ""
        return intake.read(
            body,
            said,
            title=self.issue.title,
            repository=self.repository,
            date=date,
            asked=asked,
            attached=attached,
        )

    def lacks(self, links: Iterable[str]) -> set[str]:
        """Those of the links that are no longer here."""
        texts = (self.issue.body, *(one.body for one in self.comments if not one.author.is_bot))
        missing = {link for link in links if not any(link in (text or "") for text in texts)}
        # Reading gives a link its scheme and drops invisible characters, so it may differ from the text.
        return missing and missing - {link.url for link in self.report(asked=True).links}

    def before(self, event: Event) -> Thread:
        """As it was without this edit or comment."""
        old = event.changes.body if event.changes else None
        if event.comment is None:
            return replace(self, issue=structs.replace(self.issue, body=old.text)) if old else self
        earlier = [one for one in self.comments if one.id != event.comment.id]
        if event.action != "created":
            earlier.append(structs.replace(event.comment, body=old.text) if old else event.comment)
        return replace(self, comments=tuple(sorted(earlier, key=lambda one: one.id)))

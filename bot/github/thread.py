"""An issue with its comments, and the report that it holds. Every driver reads an issue through this."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace

from msgspec import structs

from bot import intake
from bot.github.commands import without_command
from bot.github.payloads import Event, Issue, IssueComment

# So many words and numbers may go when a shape or a name is corrected, with nothing taken back.
CORRECTION = 8


def _linked(report: intake.Report) -> set[str]:
    return {link.url for link in report.links} | {model.id for model in report.hub_models}


def _words(lines: set[str]) -> Counter[str]:
    return Counter(re.findall(r"\w+(?:\.\d+)?", "\n".join(lines)))


def _pasted(report: intake.Report) -> set[str]:
    """The lines of all that a model, its inputs or a script can be made from, but links."""
    texts = [script.source for script in (*report.scripts, report.fragment) if script]
    texts += [*report.model_texts, report.pasted_inputs or "", *map(repr, report.told_values)]
    texts += [report.claim.error or ""] if report.sketch and not report.has_material else []
    return {line.strip() for text in texts for line in text.splitlines()}


def _absent(pieces: set[str], texts: list[str]) -> set[str]:
    whole = "\n".join(texts)
    return {piece for piece in pieces - set(map(str.strip, whole.splitlines())) if piece not in whole}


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

    def _own_comments(self) -> list[IssueComment]:
        """Only the reporter's words count, and those that a permitted command brought."""
        return [
            one
            for one in self.comments
            if not one.author.is_bot and (self.issue.is_by(one.author) or one.id in self.brought)
        ]

    def report(self, asked: bool = False, attached: bool = False) -> intake.Report:
        said = [
            intake.Comment(body=without_command(one.body or ""), author=one.author.login, by_reporter=True)
            for one in self._own_comments()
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

    def lacks(self, earlier: intake.Report, slack: float = CORRECTION) -> bool:
        """Whether a link of an earlier report is gone, or more than `slack` words of what it had pasted."""
        public = [self.issue.body or "", *(one.body or "" for one in self.comments if not one.author.is_bot)]
        own = [self.issue.body or "", *(one.body or "" for one in self._own_comments())]
        links, lines = _absent(_linked(earlier), public), _absent(_pasted(earlier), own)
        if not links and _words(lines).total() <= slack:
            return False
        # Reading gives a link its scheme and repairs a script, so either may differ from the text.
        now = self.report(asked=True)
        lost = _words(lines - _pasted(now)) - _words(_pasted(now) - _pasted(earlier))
        return bool(links - _linked(now)) or lost.total() > slack

    def before(self, event: Event) -> Thread:
        """As it was without this edit or comment."""
        old = event.changes.body if event.changes else None
        if event.comment is None:
            return replace(self, issue=structs.replace(self.issue, body=old.text)) if old else self
        earlier = [one for one in self.comments if one.id != event.comment.id]
        if event.action != "created":
            earlier.append(structs.replace(event.comment, body=old.text) if old else event.comment)
        return replace(self, comments=tuple(sorted(earlier, key=lambda one: one.id)))

"""What the bot asks of GitHub."""

from __future__ import annotations

import base64
import functools
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Protocol
from urllib.parse import quote

from github import Auth

from bot.github.connection import PAGE, Connection, read
from bot.github.errors import GitHubError, Gone, Missing
from bot.github.payloads import DeliveryTry, EventRepository, Issue, IssueComment, Numbered
from bot.settings import Settings

# Issues for comments, reactions, labels and the digest; contents for `.github/whichop.yml`.
PERMISSIONS = {"issues": "write", "contents": "read", "metadata": "read"}

_ROLES_FROM_TRIAGE_UP = {"triage", "write", "push", "maintain", "admin"}


class App:
    """The GitHub App itself. Safe to share between threads."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._auth = Auth.AppAuth(settings.github_app_id, settings.private_key())
        self._connection = Connection(settings, lambda: self._auth)
        self._installations: dict[int, Connection] = {}
        self._lock = threading.Lock()

    def repository(self, installation: int, full_name: str) -> RepositoryApi:
        with self._lock:
            if installation not in self._installations:
                self._installations[installation] = Connection(
                    self._settings, lambda: self._auth.get_installation_auth(installation, PERMISSIONS)
                )
        return RepositoryApi(self, self._installations[installation], f"/repos/{full_name}")

    def installation(self, full_name: str) -> int:
        """Raises Missing where the App is not installed."""
        return self._connection.call("GET", f"/repos/{full_name}/installation", Numbered).id

    @functools.cached_property
    def login(self) -> str | None:
        """None from a stand-in for GitHub that does not say. GitHub itself always does."""
        with suppress(Missing):
            if slug := self._connection.call("GET", "/app", dict[str, Any]).get("slug"):
                return f"{slug}[bot]"
        return None

    def wrote(self, written: IssueComment | Issue, marker: str) -> bool:
        """Whether it is the App's own and bears the marker, which anyone can type."""
        if marker not in (written.body or "") or (written.user and not written.user.is_bot):
            return False
        via = written.performed_via_github_app
        if written.user and via and str(via.id) == self._settings.github_app_id:
            return True
        return written.author.login == self.login if self.login else via is None

    def attempts(self, since: float) -> Iterator[DeliveryTry]:
        """GitHub's tries at delivering events, the newest first."""
        path = f"/app/hook/deliveries?per_page={PAGE}"
        while True:
            headers, items = self._connection.exchange("GET", path)
            for attempt in read(items, list[DeliveryTry]):
                if datetime.fromisoformat(attempt.delivered_at).timestamp() < since:
                    return
                yield attempt
            cursor = re.search(r'<[^>]*[?&]cursor=([^&>]+)[^>]*>; rel="next"', headers.get("link", ""))
            if not cursor:
                return
            path = f"/app/hook/deliveries?per_page={PAGE}&cursor={cursor[1]}"

    def payload(self, attempt: DeliveryTry) -> object:
        """What the attempt carried, or None if GitHub does not say."""
        with suppress(Missing):
            delivery = self._connection.call("GET", f"/app/hook/deliveries/{attempt.id}", dict[str, Any])
            return (delivery.get("request") or {}).get("payload")
        return None

    def redeliver(self, attempt: DeliveryTry) -> None:
        self._connection.exchange("POST", f"/app/hook/deliveries/{attempt.id}/attempts")


class Writer(Protocol):
    """Whose name the bot's comments bear: the App's, or a workflow's."""

    @property
    def login(self) -> str | None: ...
    def wrote(self, written: IssueComment | Issue, marker: str) -> bool: ...


@dataclass(frozen=True)
class RepositoryApi:
    """One repository, as the App's installation or a workflow's token sees it."""

    writer: Writer
    connection: Connection
    path: str

    def issue(self, number: int, known_id: int) -> Issue:
        """The issue as it is now. Raises Gone if it was deleted or transferred."""
        issue = self.connection.call("GET", f"{self.path}/issues/{number}", Issue)
        # PyGithub follows a 301, which is the answer for a renamed repository too. Then the id stays.
        elsewhere = issue.repository_url and not issue.repository_url.lower().endswith(self.path.lower())
        if issue.number != number or (elsewhere and issue.id != known_id):
            raise Gone("the issue was transferred")
        return issue

    def described(self) -> EventRepository:
        return self.connection.call("GET", self.path, EventRepository)

    def open_issues(self) -> Iterator[Issue]:
        """The newest first, without the pull requests that GitHub lists among them."""
        listed = self.connection.pages(f"{self.path}/issues?state=open", Issue)
        return (issue for issue in listed if issue.pull_request is None)

    def comments(self, number: int) -> list[IssueComment]:
        return list(self.connection.pages(f"{self.path}/issues/{number}/comments", IssueComment))

    def own_comments(self, number: int, marker: str) -> list[IssueComment]:
        return [comment for comment in self.comments(number) if self.writer.wrote(comment, marker)]

    def create_comment(self, number: int, body: str) -> IssueComment:
        return self.connection.call(
            "POST", f"{self.path}/issues/{number}/comments", IssueComment, {"body": body}
        )

    def edit_comment(self, comment: int, body: str) -> None:
        self.connection.exchange("PATCH", f"{self.path}/issues/comments/{comment}", {"body": body})

    def delete_comment(self, comment: int) -> None:
        with suppress(Missing):
            self.connection.exchange("DELETE", f"{self.path}/issues/comments/{comment}")

    def react(self, comment: int, content: str) -> bool:
        """False where reactions do not work. GitHub keeps one of each kind, however often it is sent."""
        try:
            self.connection.exchange(
                "POST", f"{self.path}/issues/comments/{comment}/reactions", {"content": content}
            )
        except GitHubError:
            return False
        return True

    def add_label(self, number: int, label: str) -> None:
        self.connection.exchange("POST", f"{self.path}/issues/{number}/labels", {"labels": [label]})

    def remove_label(self, number: int, label: str) -> None:
        with suppress(Missing):
            self.connection.exchange("DELETE", f"{self.path}/issues/{number}/labels/{quote(label, safe='')}")

    def can_triage(self, login: str) -> bool:
        path = f"{self.path}/collaborators/{quote(login, safe='')}/permission"
        try:
            answer = self.connection.call("GET", path, dict[str, Any])
        except Missing:
            return False
        # A custom role has a name of its own. Its base shows in `permission`, except for triage.
        granted = (answer.get("user") or {}).get("permissions") or {}
        roles = {answer.get("role_name"), answer.get("permission")}
        return bool(roles & _ROLES_FROM_TRIAGE_UP or granted.get("triage"))

    def file(self, path: str) -> bytes | None:
        """From the default branch. None if there is no such file."""
        try:
            answer = self.connection.exchange("GET", f"{self.path}/contents/{path}")[1]
        except Missing:
            return None
        if not isinstance(answer, dict) or "content" not in answer:
            return None
        # GitHub leaves out the content of a file over 1 MB. Its size is enough to refuse it.
        return base64.b64decode(answer["content"]) or bytes(min(answer.get("size", 0), 1 << 20))

    def own_issue(self, marker: str, since: float) -> Issue | None:
        """The issue with this marker that the App opened at or after a time."""
        moment = datetime.fromtimestamp(since, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        creator = f"&creator={quote(self.writer.login)}" if self.writer.login else ""
        path = f"{self.path}/issues?state=all&since={moment}{creator}"
        return next(
            (each for each in self.connection.pages(path, Issue) if self.writer.wrote(each, marker)), None
        )

    def create_issue(self, title: str, body: str) -> Issue:
        return self.connection.call("POST", f"{self.path}/issues", Issue, {"title": title, "body": body})

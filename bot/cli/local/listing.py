"""Issues as GitHub's REST API or `gh issue list --json` gives them."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from bot.errors import BadInput
from bot.github import commands, payloads
from bot.github.thread import Thread
from bot.intake import decode

_ADDRESS = re.compile(r"/([\w.-]+/[\w.-]+)(?:/(?:issues|pull)/\d+)?/?$", re.ASCII)
_VALUE = re.compile(r"[^\s\ufeff]")
# Only an installed App can ask who has triage rights. These are the nearest that anyone can see.
_MAINTAINERS = ("OWNER", "MEMBER", "COLLABORATOR")


class Malformed(Exception):
    """One issue cannot be read. The message is a clause."""


class _Person(Struct, frozen=True):
    login: str | None = None
    type: str = "User"
    is_bot: bool = False


class _Post(Struct, frozen=True, kw_only=True):
    """Where the two forms name a thing differently, there is a field for each."""

    body: str | None = None
    user: _Person | None = None
    author: _Person | None = None
    author_association: str | None = None
    gh_association: str | None = field(default=None, name="authorAssociation")

    @property
    def writer(self) -> payloads.User | None:
        person = self.user or self.author
        if person is None or not person.login:
            return None
        return payloads.User(login=person.login, type="Bot" if person.is_bot else person.type)

    @property
    def is_maintainers_command(self) -> bool:
        if (self.author_association or self.gh_association) not in _MAINTAINERS:
            return False
        command = commands.find(self.body or "")
        return command is not None and command.name in commands.RUNNING and not command.mistake


class Listed(_Post, frozen=True, kw_only=True):
    number: Annotated[int, Meta(ge=1, lt=10**12)]
    title: str | None = None
    comments: int | tuple[_Post, ...] | None = None  # the REST API only counts them
    created_at: str | None = None
    gh_created_at: str | None = field(default=None, name="createdAt")
    updated_at: str | None = None  # changes a replay's hash of the issue when a comment is edited
    repository_url: str | None = None
    html_url: str | None = None
    url: str | None = None
    pull_request: object = None

    @property
    def is_pull_request(self) -> bool:
        return self.pull_request is not None or bool(re.search(r"/pull/\d+$", self.page or ""))

    @property
    def page(self) -> str | None:
        address = self.html_url or self.url or ""
        return address if address.startswith(("https://", "http://")) else None

    @property
    def repository(self) -> str:
        found = (_ADDRESS.search(one or "") for one in (self.repository_url, self.html_url, self.url))
        return next((one[1] for one in found if one), "")

    def thread(self, fetched: Sequence[object] = ()) -> Thread:
        """Raises Malformed."""
        try:
            posts = msgspec.convert(fetched, tuple[_Post, ...])
        except msgspec.ValidationError as error:
            raise Malformed(f"its comments cannot be read ({error})") from None
        posts = self.comments if isinstance(self.comments, tuple) else posts
        issue = payloads.Issue(
            number=self.number,
            title=self.title or "",
            body=self.body,
            user=self.writer,
            created_at=self.created_at or self.gh_created_at,
        )
        comments = tuple(payloads.IssueComment(at, one.body, one.writer) for at, one in enumerate(posts))
        brought = tuple(at for at, one in enumerate(posts) if one.is_maintainers_command)
        return Thread(self.repository, issue, comments, brought)


def listed(item: object, repository: str | None = None) -> Listed:
    """Raises Malformed."""
    try:
        issue = msgspec.convert(item, Listed)
    except msgspec.ValidationError as error:
        raise Malformed(f"it is not an issue as GitHub gives one ({error})") from None
    if repository and not issue.repository:
        return msgspec.structs.replace(issue, repository_url=f"/{repository}")
    return issue


def items_in(source: str) -> list[object]:
    """Of a file, or standard input. `gh api --paginate` writes a list a page, and `--slurp` nests them."""
    name = "standard input" if source == "-" else source
    try:
        text = decode(sys.stdin.buffer.read() if source == "-" else Path(source).expanduser().read_bytes())
        values = _json_values(text)
    except OSError as error:
        raise BadInput(f"cannot read {name}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name} is not JSON: {error}") from None
    if not values:
        raise BadInput(f"{name} is empty")
    items: list[object] = []
    for value in values:
        if isinstance(value, list):
            items += [item for one in value for item in (one if isinstance(one, list) else [one])]
        elif isinstance(value, dict) and "number" in value:
            items.append(value)
        else:
            raise BadInput(f"{name} is not a list of issues")
    return items


def _json_values(text: str) -> list[object]:
    values, at, decoder = [], 0, json.JSONDecoder()
    while found := _VALUE.search(text, at):
        value, at = decoder.raw_decode(text, found.start())
        values.append(value)
    return values

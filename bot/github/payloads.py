"""The parts of GitHub's events and answers that the bot reads."""

from __future__ import annotations

import hashlib
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

Id = Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]


class User(Struct, frozen=True):
    login: str = "ghost"  # GitHub's own name for a deleted account
    id: Id = 0
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        return self.type == "Bot" or self.login.endswith("[bot]")


class Numbered(Struct, frozen=True):
    """An App, an installation or a repository, where only its id matters."""

    id: Id


class Label(Struct, frozen=True):
    name: str


class EventRepository(Struct, frozen=True):
    full_name: Annotated[str, Meta(pattern=r"\A[\w.-]+/[\w.-]+\Z")]
    id: Id = 0
    private: bool = True

    def __post_init__(self) -> None:
        # A stand-in for GitHub may give only the name.
        if not self.id:
            force_setattr(self, "id", int.from_bytes(hashlib.sha256(self.full_name.encode()).digest()[:7]))

    @property
    def owner_name(self) -> str:
        return self.full_name.partition("/")[0]


class Issue(Struct, frozen=True):
    number: Id
    id: Id = 0
    title: str = ""
    body: str | None = None
    user: User | None = None
    state: str = "open"
    locked: bool = False
    labels: tuple[Label | str, ...] = ()
    created_at: str | None = None
    repository_url: str = ""
    pull_request: dict[str, object] | None = None
    performed_via_github_app: Numbered | None = None

    @property
    def author(self) -> User:
        return self.user or User()

    def is_by(self, person: User) -> bool:
        """Every deleted account has the same name, so it proves nothing."""
        return person.login == self.author.login != User().login

    @property
    def label_names(self) -> frozenset[str]:
        """In lower case, since GitHub ignores the case of labels."""
        return frozenset((label if isinstance(label, str) else label.name).lower() for label in self.labels)


class IssueComment(Struct, frozen=True):
    id: Id
    body: str | None = None
    user: User | None = None
    created_at: str | None = None
    performed_via_github_app: Numbered | None = None

    @property
    def author(self) -> User:
        return self.user or User()


class Before(Struct, frozen=True, rename={"text": "from"}):
    text: str | None = None


class Changes(Struct, frozen=True):
    body: Before | None = None
    title: Before | None = None


class Event(Struct, frozen=True, omit_defaults=True):
    action: str = ""
    installation: Numbered | None = None
    repository: EventRepository | None = None
    sender: User | None = None
    issue: Issue | None = None
    comment: IssueComment | None = None
    changes: Changes | None = None
    repositories_removed: tuple[Numbered, ...] = ()


class DeliveryTry(Struct, frozen=True):
    """One try of GitHub's at delivering an event."""

    id: Id
    guid: str
    event: str
    delivered_at: str
    status_code: int | None = None

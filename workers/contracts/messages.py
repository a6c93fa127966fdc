"""What travels between machines, as versioned JSON.

Within a version fields are only added, with defaults, and unknown ones are ignored, so machines can be
upgraded one at a time. No message names a repository, an issue or a comment: the bot finds those by token.
"""

from __future__ import annotations

import secrets
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from runners.backends import POOLS
from workers.contracts.observation import Observation
from workers.contracts.subject import Assignment, Materials, Prepared

VERSION = 1

BOT_QUEUE = "bot"
ORDER_TASK = "workers.carry_out"
REPLY_TASK = "bot.reply"

# A reply holds a few scripts and the end of a log; files go through the store.
LONGEST_MESSAGE = 16 << 20
# An exported language model with one file for each weight has about a thousand.
MOST_FILES = 20_000
# That of Linux.
_LONGEST_PATH = 4096

Token = Annotated[str, Meta(pattern=r"\A[0-9A-Za-z][0-9A-Za-z_-]{0,127}\Z")]


class BadMessage(ValueError):
    """It is not what it should be, and never will be."""


class NewerMessage(BadMessage):
    """It is of a version that only an upgraded machine can read."""


class Blob(Struct, frozen=True):
    digest: Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]  # SHA-256
    size: Annotated[int, Meta(ge=0)]


# A job's folder: relative path -> content.
Manifest = dict[str, Blob]


def check_manifest(files: Manifest) -> None:
    """Raises BadMessage unless every path stays inside the folder that it is restored to."""
    if len(files) > MOST_FILES:
        raise BadMessage(f"a job may have {MOST_FILES:,} files, not {len(files):,}")
    for path in files:
        if len(path) > _LONGEST_PATH or "\0" in path or {"", ".", ".."} & set(path.split("/")):
            raise BadMessage(f"{path[:200]!r} is not a path inside a job's folder")


class Order(Struct, frozen=True, kw_only=True):
    """One step for a pool: `prepare` for materials, or `investigate` for an assignment."""

    version: int = VERSION
    token: Token
    scope: Token  # where the job's files are in the store
    files: Manifest = {}
    materials: Materials | None = None
    assignment: Assignment | None = None

    def __post_init__(self) -> None:
        check_manifest(self.files)
        if (self.materials is None) == (self.assignment is None):
            raise BadMessage("an order holds either materials or an assignment")
        if self.pool not in POOLS:
            raise BadMessage(f"there is no pool {self.pool!r}")

    @property
    def pool(self) -> str:
        return self.assignment.pool if self.assignment else "cpu"


class Reply(Struct, frozen=True, kw_only=True):
    """The answer to an order: what its step returned, or else a fault."""

    version: int = VERSION
    token: Token
    worker: str = ""
    pool: str = ""  # the queue that the order was taken from
    seconds: Annotated[float, Meta(ge=0)] = 0
    tools: dict[str, str] = {}  # versions: of whichop, and of the device that the backend was proved on
    files: Manifest = {}  # that the step added, in the order's scope
    prepared: Prepared | None = None
    investigation: Observation | None = None
    fault: str | None = None  # ours: the reason for `not-run`

    def __post_init__(self) -> None:
        check_manifest(self.files)
        if [self.prepared, self.investigation, self.fault].count(None) != 2:
            raise BadMessage("a reply holds one of: what was prepared, an investigation, a fault")


class Presence(Struct, frozen=True, kw_only=True):
    """What a living worker says of itself."""

    version: int = VERSION
    name: str
    release: str = ""  # of whichop
    pools: tuple[str, ...] = ()
    backends: tuple[str, ...] = ()  # on which a known-good model has passed
    refused: dict[str, str] = {}  # backend -> why it did not
    proving: tuple[str, ...] = ()  # still to be tried
    doing: str | None = None
    paused: str | None = None  # why it takes no orders for now
    free_disk: int = 0


class _Versioned(Struct):
    version: int


Message = TypeVar("Message", Order, Reply, Presence)


def new_token() -> str:
    """A name that says nothing and cannot be guessed."""
    return secrets.token_hex(16)


def encode(message: Order | Reply | Presence) -> str:
    return msgspec.json.encode(message).decode()


def decode(text: str | bytes, kind: type[Message]) -> Message:
    """Raises BadMessage for anything but a whole, valid message of this version."""
    try:
        if len(text) > LONGEST_MESSAGE:
            raise BadMessage(f"a message may be {LONGEST_MESSAGE >> 20} MiB long")
        version = msgspec.json.decode(text, type=_Versioned).version
        if version > VERSION:
            raise NewerMessage(f"this whichop reads messages of version {VERSION}, not {version}: upgrade it")
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, TypeError, RecursionError, UnicodeError) as error:
        raise BadMessage(f"not a valid {kind.__name__.lower()}: {error}") from None

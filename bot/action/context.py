"""What a job of the workflow is told: its run, its event and its token."""

from __future__ import annotations

import dataclasses
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec
from github import Auth

from bot.action.marks import Workflow
from bot.errors import BadInput
from bot.github import configuration
from bot.github.addresses import web_url
from bot.github.client import RepositoryApi
from bot.github.connection import IN_FLIGHT_SECONDS, Connection
from bot.github.errors import GitHubError, Limited, Unavailable
from bot.github.payloads import Changes, Event, EventRepository, Label, Numbered
from bot.settings import Settings
from runners import backends
from runners.errors import BadSetting
from runners.settings import WebAddress, parse, read_settings

T = TypeVar("T")

TRIES = 3
# A job that waits is still billed, so an hourly limit is not waited out.
LONGEST_WAIT_SECONDS = 120


class WorkflowChanges(Changes, frozen=True):
    old_issue: Numbered | None = None  # of one that was transferred here


class WorkflowEvent(Event, frozen=True):
    changes: WorkflowChanges | None = None
    label: Label | None = None


@dataclasses.dataclass(frozen=True)
class ActionContext:
    folder: Path
    settings: Settings
    repository: str
    run_id: int  # a later run has a greater one
    event_name: str
    event: WorkflowEvent
    remote: RepositoryApi

    @property
    def is_digest(self) -> bool:
        return self.event_name in ("schedule", "workflow_dispatch")

    @property
    def pools(self) -> tuple[str, ...]:
        return tuple(pool for pool in backends.POOLS if pool in ("cpu", *self.settings.action_pools))

    @property
    def available(self) -> tuple[str, ...]:
        return tuple(one.name for one in backends.every() if one.real_pool in self.pools)

    @property
    def url(self) -> str:
        return f"{web_url(self.settings.github_api_url)}/{self.repository}"

    def read_configuration(self) -> configuration.Configuration:
        configured = configuration.parse(self.remote.file(configuration.PATH))
        return msgspec.structs.replace(configured, shadow=configured.shadow or self.settings.shadow)

    def retried(self, step: Callable[[ActionContext], T]) -> T:
        """A step reads GitHub before it writes, so doing it again repeats nothing."""
        tries = 1
        while True:
            try:
                return step(self)
            except GitHubError as error:
                in_flight = min(IN_FLIGHT_SECONDS, self.settings.github_wait_seconds)
                wait = error.seconds if isinstance(error, Limited) else in_flight
                passing = isinstance(error, Limited | Unavailable) and wait <= LONGEST_WAIT_SECONDS
                if tries == TRIES or not passing:
                    raise BadInput(f"{self.repository} cannot be read or written: {error}") from None
            tries += 1
            time.sleep(wait)


def _required(name: str) -> str:
    if not (value := os.environ.get(name, "").strip()):
        raise BadInput(f"{name} is not set: `whichop action` runs in a job of GitHub Actions")
    return value


def from_environment(folder: Path) -> ActionContext:
    """Raises BadInput or BadSetting."""
    event_name, run_id = _required("GITHUB_EVENT_NAME"), _required("GITHUB_RUN_ID")
    if not run_id.isdecimal():
        raise BadInput(f"GITHUB_RUN_ID must be a number, not {run_id!r}")
    try:
        event = msgspec.json.decode(Path(_required("GITHUB_EVENT_PATH")).read_bytes(), type=WorkflowEvent)
    except (OSError, ValueError, msgspec.MsgspecError) as error:
        raise BadInput(f"GITHUB_EVENT_PATH holds no event: {error}") from None
    try:
        repository = msgspec.convert({"full_name": _required("GITHUB_REPOSITORY")}, EventRepository).full_name
    except msgspec.ValidationError:
        raise BadInput("GITHUB_REPOSITORY must be like OWNER/NAME") from None
    api = parse(WebAddress, "GITHUB_API_URL", _required("GITHUB_API_URL"))
    settings = dataclasses.replace(read_settings(Settings), github_api_url=api)
    if unknown := set(settings.action_pools) - set(backends.POOLS):
        raise BadSetting(f"WHICHOP_ACTION_POOLS names {min(unknown)!r}, which is not a pool")
    auth = Auth.Token(_required("GITHUB_TOKEN"))
    remote = RepositoryApi(Workflow(), Connection(settings, lambda: auth), f"/repos/{repository}")
    return ActionContext(folder, settings, repository, int(run_id), event_name, event, remote)

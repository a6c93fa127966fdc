"""What every step of the service works with."""

from __future__ import annotations

import functools
from contextlib import AbstractContextManager
from dataclasses import dataclass

from sqlalchemy import Engine
from sqlalchemy.orm import Session

from bot.github import configuration
from bot.github.client import App, RepositoryApi
from bot.service.store.database import connect
from bot.service.store.locks import hold
from bot.service.store.tables import Repository
from bot.settings import Settings, load
from workers.fleet import Fleet


@dataclass(frozen=True)
class Service:
    settings: Settings
    engine: Engine
    github: App
    fleet: Fleet

    def session(self) -> Session:
        # Without autoflush nothing is written until asked, so no SQLite write lock spans a request.
        return Session(self.engine, autoflush=False, expire_on_commit=False)

    def issue_lock(self, repository: int, number: int) -> AbstractContextManager[bool]:
        """Held by whoever starts, ends or erases a job of the issue, or writes on it."""
        return hold(self.engine, f"issue {repository} {number}")

    def remote(self, repository: Repository) -> RepositoryApi:
        return self.github.repository(repository.installation, repository.full_name)

    def read_configuration(self, repository: Repository) -> configuration.Configuration:
        """Reads the file again, and leaves it on the row for the caller to commit."""
        repository.configuration = configuration.parse(self.remote(repository).file(configuration.PATH))
        return repository.configuration

    def in_shadow(self, repository: Repository) -> bool:
        return self.settings.shadow or repository.configuration.shadow


def open_service(settings: Settings) -> Service:
    """Contacts nothing yet."""
    return Service(settings, connect(settings.database), App(settings), Fleet(settings))


@functools.cache
def this_service() -> Service:
    return open_service(load())

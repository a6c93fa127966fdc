"""Opens the service's store for the operator's commands."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from sqlalchemy import func, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from bot.errors import BadInput
from bot.service.store.database import connect, migrate
from bot.service.store.tables import Repository
from bot.settings import Settings, load


@contextmanager
def open_store() -> Iterator[tuple[Settings, Session]]:
    settings = load()
    if not settings.has_database:
        raise BadInput(f"{settings.data_dir} has no database: has `whichop serve` run with these settings?")
    try:
        migrate(settings.database)
        with Session(connect(settings.database), autoflush=False, expire_on_commit=False) as session:
            yield settings, session
    except msgspec.MsgspecError as error:
        raise BadInput(f"a stored case cannot be read: {error}") from None
    except SQLAlchemyError:
        raise BadInput("the database cannot be read: has `whichop serve` run with these settings?") from None


def find_repository(session: Session, name: str) -> Repository:
    found = session.scalar(select(Repository).where(func.lower(Repository.full_name) == name.lower()))
    if found is None:
        raise BadInput(f"nothing is stored for {name}")
    return found


def issue_number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise BadInput(f"{text!r} is not an issue's number")
    return int(text)

"""Daily limits for each person and each repository."""

from __future__ import annotations

import time

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from bot.github.commands import DAILY_REPLIES
from bot.service.store.tables import Usage
from bot.settings import Settings
from runners.settings import DAY

NOBODY = 0  # pays for what only the repository is charged for
_UNITS = {"runs": "runs", "mib": "MiB of files", "minutes": "minutes of computing"}


def charge(session: Session, repository: int, person: int, kind: str, amount: float) -> None:
    session.add(Usage(repository_id=repository, person=person, kind=kind, amount=amount))


def _used(session: Session, kind: str, *whose: object) -> float:
    recent = select(func.sum(Usage.amount)).where(Usage.kind == kind, Usage.at > time.time() - DAY)
    return session.scalar(recent.where(*whose)) or 0  # type: ignore[arg-type]


def left(
    session: Session, settings: Settings, repository: int, person: int, kind: str, share: float = 1
) -> tuple[float, str]:
    """What remains under the tighter limit, and that limit in words. Maintainers pass NOBODY."""
    limits = [("repository", "this repository's", Usage.repository_id == repository)]
    if person != NOBODY:
        limits.append(("person", "one person's", Usage.person == person))
    remaining = []
    for holder, whose, condition in limits:
        limit = getattr(settings, f"{holder}_daily_{kind}")
        words = f"{whose} limit of {limit:,g} {_UNITS[kind]} in 24 hours"
        remaining.append((share * limit - _used(session, kind, condition), words))
    return min(remaining)


def reached(
    session: Session, settings: Settings, repository: int, person: int, share: float = 1
) -> str | None:
    """The limit that forbids another run, of which only `share` may be used."""
    amounts = (left(session, settings, repository, person, kind, share) for kind in _UNITS)
    return next((words for amount, words in amounts if amount <= 0), None)


def may_be_answered(session: Session, person: int) -> bool:
    return _used(session, "answers", Usage.person == person) < DAILY_REPLIES

"""Runs a repository's stored cases on untested releases, a round of orders at a time."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable

from msgspec.structs import replace
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from bot.digest.cases import ModelSize
from bot.digest.news import News, news
from bot.digest.offers import on_offer
from bot.digest.schedule import needed
from bot.service import orders
from bot.service.context import Service
from bot.service.digest import stored
from bot.service.store.tables import Case, Digest, Job, OrderRecord
from runners.settings import DAY
from workers.fleet import UNREACHABLE

WEEK_SECONDS = 7 * DAY
# Every reply makes the service look over all open orders, so they are placed this many at a time.
ROUND = 200
# The states of a digest after which its results are no longer news.
REPORTED_STATES = ("posted", "quiet")


def _served(service: Service) -> set[str]:
    try:
        return set(service.fleet.pools())
    except UNREACHABLE:
        return set()


def _wanted(
    entry: stored.Entry, offer: Callable[[str], list[str] | str], served: set[str]
) -> list[tuple[str, ModelSize]] | str:
    """The runs that a case needs next, or what stands in their way."""
    versions = offer(entry.stored.backend)
    if isinstance(versions, str):
        return versions
    runs = needed(entry.stored, versions)
    pool = entry.trail.assignment.pool
    return f"the `{pool}` pool has no worker" if runs and pool not in served else runs


def advance(
    service: Service, session: Session, repository: int, week: str, patient: bool, out_of_time: bool = False
) -> News | None:
    """Places the next round, or gives the news when none is needed. The caller holds the digest's lock.

    `patient` waits for a worker or an index that is away, rather than report its cases as not run.
    """
    theirs = select(OrderRecord).join(Job).join(Case).where(Case.repository_id == repository)
    waiting = session.scalars(theirs.where(OrderRecord.purpose == stored.DIGEST, OrderRecord.open)).all()
    if not out_of_time and any(patient or not order.unserved for order in waiting):
        return None
    # Deleted, not answered, so that their releases still count as untested next week.
    orders.withdraw(service, waiting, "the digest is over")
    for order in waiting:
        session.delete(order)
    session.commit()

    last_reported = select(func.max(Digest.finished_at)).where(
        Digest.repository_id == repository, Digest.state.in_(REPORTED_STATES)
    )
    since = session.scalar(last_reported)
    entries, reports = stored.read(session, repository, since or 0)
    offer, served = functools.cache(on_offer), _served(service)
    cases, placed, stuck = [], 0, False
    for entry in entries:
        wanted = _wanted(entry, offer, served)
        if wanted and out_of_time:
            wanted = "time ran out"
        if isinstance(wanted, str):
            cases.append(replace(entry.stored, blocked=wanted))
            stuck = True
            continue
        cases.append(entry.stored)
        for version, model in wanted if placed < ROUND else ():
            orders.place(session, entry.job, entry.trail.rerun(version, model), stored.DIGEST, model, week)
            placed += 1
    session.commit()
    if placed:
        orders.dispatch(service)
    # The first digest does not list every report that was ever made.
    recent = [report for report in reports if since or report.at > time.time() - WEEK_SECONDS]
    if placed or (stuck and patient):
        return None
    return news(cases, recent, stored.record(session, repository, since or 0))

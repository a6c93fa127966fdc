"""One digest for each repository and ISO week, whatever is restarted or scheduled twice."""

from __future__ import annotations

import logging
import time
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from bot.digest import render
from bot.digest.news import News
from bot.digest.week import week_of
from bot.github.addresses import web_url
from bot.github.errors import GitHubError, GitHubRefused
from bot.service.context import Service
from bot.service.digest import rounds
from bot.service.retries import PASSING, schedule, wake
from bot.service.store.locks import hold
from bot.service.store.tables import Case, Digest, Job, Repository, find_case

log = logging.getLogger(__name__)

# After a restart, workers come back within minutes. One that is away for longer holds nothing up.
PATIENCE_SECONDS = 3600
# A digest that is begun on Monday is out by Tuesday, with whatever could be run.
LONGEST_SECONDS = 86400


def _monday(moment: float) -> float:
    day = datetime.fromtimestamp(moment, UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    return (day - timedelta(days=day.weekday())).timestamp()


def lock(service: Service, repository: Repository, wait: bool = True) -> AbstractContextManager[bool]:
    return hold(service.engine, f"digest {repository.id}", wait)


def title_and_body(service: Service, repository: Repository, news: News, week: str) -> tuple[str, str]:
    issues = f"{web_url(service.settings.github_api_url)}/{repository.full_name}/issues"
    return render.heading(news, week), render.body(news, issues)


def tick(service: Service, now: float | None = None) -> None:
    """Moves every digest that is due a step on. A week that was missed is covered by the next."""
    now = now or time.time()
    with service.session() as session:
        # A repository's first digest comes on the Monday after its first case.
        begun = select(Case.repository_id).join(Job).where(Job.created_at < _monday(now))
        done = select(Digest.repository_id).where(
            Digest.week == week_of(now), Digest.finished_at.is_not(None)
        )
        running = select(Digest.repository_id).where(Digest.finished_at.is_(None))
        due = (Repository.id.in_(begun) & Repository.id.not_in(done)) | Repository.id.in_(running)
        for repository in session.scalars(select(Repository).where(due)).all():
            name = repository.full_name
            with lock(service, repository, wait=False) as held:
                try:
                    if held:
                        step(service, session, repository, now)
                except (*PASSING, GitHubError, IntegrityError) as error:
                    session.rollback()
                    log.warning("the digest of %s is left for later: %s", name, error)
                except Exception:  # One repository's fault must not cost the others their digests.
                    session.rollback()
                    log.exception("the digest of %s failed", name)


def step(
    service: Service, session: Session, repository: Repository, now: float, asked: bool = False
) -> Digest:
    """The caller holds the lock. `asked` looks again at a week that ended with nothing posted."""
    digest = _current(session, repository, now, asked)
    if digest.finished_at is not None:
        return digest
    if digest.posting_at:
        found = service.remote(repository).own_issue(_marker(digest), digest.started_at - rounds.WEEK_SECONDS)
        if found:
            return _finish(session, digest, "posted", digest.posting_at, found.number)
        # It may still be on its way, or GitHub may have asked us to wait.
        if time.time() < digest.posting_at + service.settings.github_wait_seconds:
            return digest
    if digest.state == "new":
        if not _turned_on(service, repository):
            return _finish(session, digest, "off")
        digest.state = "running"
        session.commit()

    age, read_at = now - digest.started_at, time.time()
    patient = not asked and age < PATIENCE_SECONDS
    news = rounds.advance(service, session, repository.id, digest.week, patient, age > LONGEST_SECONDS)
    if news is None:
        return digest
    if not news.changed:
        return _finish(session, digest, "quiet", read_at)
    return _post(service, session, digest, read_at, news)


def _current(session: Session, repository: Repository, now: float, asked: bool) -> Digest:
    query = (
        select(Digest).where(Digest.repository_id == repository.id).execution_options(populate_existing=True)
    )
    week = week_of(now)
    digest = session.scalar(query.where(Digest.finished_at.is_(None)))
    digest = digest or session.scalar(query.where(Digest.week == week))
    if digest is None:
        digest = Digest(repository=repository, week=week, state="new", started_at=now)
        session.add(digest)
    elif digest.finished_at is None and digest.week < week and not digest.posting_at:
        digest.week, digest.started_at = week, now  # left over from before a long stop
    elif asked and digest.finished_at is not None and digest.state != "posted":
        digest.state, digest.started_at, digest.finished_at = "new", now, None
    session.commit()
    return digest


def _turned_on(service: Service, repository: Repository) -> bool:
    if not service.settings.serves(repository.owner):
        return False
    try:
        return service.read_configuration(repository).digest
    except GitHubRefused:
        return False


def _marker(digest: Digest) -> str:
    return f"<!-- whichop digest {digest.week} -->"


def _announce(service: Service, session: Session, repository: Repository, news: News) -> None:
    """Brings each changed issue's own comment up to date. An issue that has none gets none."""
    for change in (*news.regressions, *news.fixes, *news.other_fixes):
        with service.issue_lock(repository.id, change.case.number):
            session.expire_all()
            case = find_case(session, repository.id, change.case.number)
            if case is None or (job := case.job) is None:
                continue
            job.announced = tuple(dict.fromkeys((*job.announced, change.before, change.after)))
            if case.comment_id:
                schedule(service, case)
            session.commit()
        wake(service, case)


def _post(service: Service, session: Session, digest: Digest, read_at: float, news: News) -> Digest:
    repository = digest.repository
    title, body = title_and_body(service, repository, news, digest.week)
    if not _turned_on(service, repository):
        return _finish(session, digest, "off")
    if service.in_shadow(repository):
        return _finish(session, digest, "shadow")
    _announce(service, session, repository, news)
    # Committed first, so that whoever comes after a crash knows to wait and look.
    digest.posting_at = time.time()
    session.commit()
    try:
        issue = service.remote(repository).create_issue(title, f"{body}\n{_marker(digest)}")
    except GitHubRefused as error:
        log.warning("no digest can be posted in %s: %s", repository.full_name, error)
        return _finish(session, digest, "refused")
    return _finish(session, digest, "posted", read_at, issue.number)


def _finish(
    session: Session, digest: Digest, state: str, at: float | None = None, number: int | None = None
) -> Digest:
    """`at` is when its cases were read: whatever came later is the next digest's news."""
    digest.state, digest.number = state, number
    digest.finished_at, digest.posting_at = at or time.time(), None
    session.commit()
    return digest

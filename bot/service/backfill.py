"""Works through a repository's open issues without posting, and publishes the answers that are chosen."""

from __future__ import annotations

import logging

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from bot.github.errors import GitHubError, GitHubRefused
from bot.github.thread import Thread
from bot.judge import would_start
from bot.service import advance, events, jobs, orders, quotas
from bot.service.context import Service
from bot.service.retries import schedule, wake
from bot.service.store.locks import hold
from bot.service.store.tables import Case, Job, OrderRecord, Repository, find_case

log = logging.getLogger(__name__)

CAUSE = "backfill"
# Of each daily limit. The rest is left for new reports and commands.
SHARE = 0.5
# Issues read in one turn while none has anything to run: two requests each, of 5,000 an hour.
_MOST_READ = 5


def meet(service: Service, name: str) -> Repository:
    """Stores a repository, of which no event may have told yet."""
    installation = service.github.installation(name)
    found = service.github.repository(installation, name).described()
    repository = Repository(
        id=found.id, full_name=found.full_name, installation=installation, private=found.private
    )
    service.read_configuration(repository)
    with service.session() as session:
        stored = events.remember(session, repository)
        session.refresh(stored)
        return stored


def set_backlog(service: Service, repository: int, numbers: tuple[int, ...]) -> None:
    with hold(service.engine, "backfill"), service.session() as session:
        session.execute(update(Repository).filter_by(id=repository).values(backlog=numbers))
        session.commit()


def tick(service: Service) -> None:
    """One issue of a repository runs at a time, so a new report never waits behind many."""
    with hold(service.engine, "backfill", wait=False) as held, service.session() as session:
        for repository in session.scalars(select(Repository)).all() if held else ():
            try:
                _take_next(service, session, repository)
            except GitHubError as error:  # A suspended installation must not hold up the others.
                log.warning("the backfill of %s is left for later: %s", repository.full_name, error)


def _take_next(service: Service, session: Session, repository: Repository) -> None:
    for number in repository.backlog[:_MOST_READ]:
        if not _may_go_on(service, session, repository):
            return
        with service.issue_lock(repository.id, number):
            job = _start(service, session, repository, number)
            repository.backlog = repository.backlog[1:]
            session.commit()
        if job:
            wake(service, job)


def _may_go_on(service: Service, session: Session, repository: Repository) -> bool:
    running = select(Job.id).join(Case).where(Case.repository_id == repository.id)
    return (
        service.settings.serves(repository.owner)
        and not session.scalar(
            running.where(Job.held, Job.finished_at.is_(None), ~Job.retrying, ~_waits_for_a_pool())
        )
        and not quotas.reached(session, service.settings, repository.id, quotas.NOBODY, SHARE)
    )


def _waits_for_a_pool() -> ColumnElement[bool]:
    """A job with its verdict, whose open orders no worker can take, uses nothing."""
    return Job.verdict.is_not(None) & ~Job.orders.any(OrderRecord.open & OrderRecord.unserved.is_(None))


def _thread(service: Service, case: Case) -> Thread:
    remote = service.remote(case.repository)
    issue = remote.issue(case.number, case.issue_id)
    return Thread(case.repository.full_name, issue, tuple(remote.comments(case.number)), case.brought)


def _start(service: Service, session: Session, repository: Repository, number: int) -> Job | None:
    case = find_case(session, repository.id, number) or Case(
        repository=repository, number=number, issue_id=0, brought=(), last_command=0
    )
    if case.jobs or case.muted:
        return None
    try:
        thread = _thread(service, case)
    except GitHubRefused as error:
        log.warning("%s#%d is left out of the backfill: %s", repository.full_name, number, error)
        return None
    issue, report = thread.issue, thread.report()
    if issue.state != "open" or thread.veto or not would_start(report, orders.available_backends(service)):
        return None
    case.issue_id, case.title = issue.id, issue.title
    job = jobs.start(service, session, case, report, cause=CAUSE, person=quotas.NOBODY)
    # With no fingerprint, a label or an edit starts a run as if there had been no backfill.
    job.held, case.fingerprint = True, None
    return job


def _obstacle(service: Service, case: Case, job: Job) -> str | None:
    if job.withdrawn_at:
        return "it was withdrawn as wrong"
    if job.comment is None:
        return "it has no result yet"
    if not job.wanted:
        return "whichop would not say this unasked: `/whichop rerun` on the issue asks for it"
    if case.muted:
        return "whichop was stopped on that issue"
    thread = _thread(service, case)
    if thread.issue.state != "open" or thread.issue.locked:
        return "the issue is closed or locked"
    if thread.report(asked=job.asked).fingerprint != job.report.fingerprint:
        return "the report has changed since it was run"
    return None


def publish(service: Service, repository: int, number: int) -> str | None:
    """Posts the stored answer, in shadow mode too. Gives the reason if it does not."""
    with service.issue_lock(repository, number), service.session() as session:
        case = find_case(session, repository, number)
        if case is None or (job := case.job) is None:
            return "nothing is stored for it"
        if case.shows(job):
            return None
        if reason := _obstacle(service, case, job):
            return reason
        job.held, job.published = False, True
        case.fingerprint, case.shown_job = job.report.fingerprint, None
        schedule(service, case)
        session.commit()
    advance.advance(service, case.id)
    with service.session() as session:
        case = find_case(session, repository, number)
        if case and case.shows(job):
            return None
        return "GitHub did not take the comment" + (
            ", and the App will try again" if case and case.due_at else ""
        )

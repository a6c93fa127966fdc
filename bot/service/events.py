"""Decides what a delivery means. They come late, twice and out of order, so the issue is read again."""

from __future__ import annotations

import logging
import math
import time
from functools import partial

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from bot.github import configuration
from bot.github.errors import GitHubRefused, Gone
from bot.github.payloads import Event
from bot.github.thread import CORRECTION, Thread
from bot.github.triggers import command_of, triggered
from bot.intake import Report
from bot.judge import would_start
from bot.service import command_runs, erase, jobs, orders, quotas
from bot.service.context import Service
from bot.service.retries import attempt, later_if_missing, schedule, wake
from bot.service.store.locks import hold
from bot.service.store.tables import Case, Delivery, Repository, find_case

log = logging.getLogger(__name__)

_EDITS = ("edited", "deleted")


def handle(service: Service, guid: str) -> None:
    with service.session() as session:
        delivery = session.get(Delivery, guid)
    if delivery is None or delivery.due_at is None:
        return
    event = delivery.event
    if event and event.issue and event.repository:
        lock = service.issue_lock(event.repository.id, event.issue.number)
    else:
        lock = hold(service.engine, "installations")
    with lock:
        attempt(service, Delivery, guid, partial(_handle, service), _drop)


def _drop(session: Session, delivery: Delivery) -> None:
    delivery.event = None


def _handle(service: Service, session: Session, delivery: Delivery) -> None:
    event = delivery.event
    try:
        if event and event.issue:
            _on_issue(service, session, delivery, event)
        elif event:
            _on_repositories(service, session, delivery.name, event)
    except GitHubRefused as error:
        later_if_missing(error, delivery)
        log.warning("dropped a delivery: %s", error, extra={"delivery": delivery.id})
    _drop(session, delivery)


def _on_repositories(service: Service, session: Session, name: str, event: Event) -> None:
    assert event.installation
    if name == "repository" and event.action != "deleted":
        assert event.repository
        if repository := session.get(Repository, event.repository.id):
            _describe(repository, event)
            # Only this event makes one public, so that no late event from before can.
            repository.private &= event.action != "publicized"
        return
    installed = select(Repository).where(Repository.installation == event.installation.id)
    if name != "installation":
        named = [event.repository] if name == "repository" else event.repositories_removed
        installed = installed.where(Repository.id.in_([one.id for one in named if one]))
    for repository in session.scalars(installed).all():
        erase.repository(service, session, repository)


def _describe(repository: Repository, event: Event) -> None:
    assert event.repository and event.installation
    # An account's installations are numbered in order, so a late event cannot bring back an earlier one.
    same_owner = (repository.full_name or "").partition("/")[0] == event.repository.owner_name
    repository.installation = max(repository.installation if same_owner else 0, event.installation.id)
    repository.full_name = event.repository.full_name
    repository.private = bool(repository.private) or event.repository.private


def remember(session: Session, repository: Repository) -> Repository:
    """Another issue's delivery may be adding the same repository."""
    try:
        kept = session.merge(repository)
        session.commit()
    except IntegrityError:
        session.rollback()
        return remember(session, repository)
    return kept


def _on_issue(service: Service, session: Session, delivery: Delivery, event: Event) -> None:
    assert event.issue and event.repository
    number = event.issue.number
    case = find_case(session, event.repository.id, number)
    if delivery.name == "issues" and event.action in ("deleted", "transferred"):
        # The comment moves with a transferred issue, and the `opened` at its new place finds it.
        return erase.case(service, session, case)
    if event.comment and event.comment.author.is_bot:
        if case and event.action == "deleted" and case.comment_id == event.comment.id:
            case.comment_digest = None  # The id stays, so that the next write knows not to bring it back.
        return None
    command = command_of(event)
    if event.issue.pull_request is not None and not command:
        return None
    if case is None and not command and (event.issue.author.is_bot or event.action in ("closed", "unlocked")):
        return None

    repository = session.get(Repository, event.repository.id) or Repository(id=event.repository.id)
    _describe(repository, event)
    remote = service.remote(repository)
    try:
        issue = remote.issue(number, event.issue.id)
        comments = tuple(remote.comments(number))
    except Gone:
        return erase.case(service, session, case)
    for mistake in service.read_configuration(repository).mistakes:
        log.warning("%s of %s, %s", configuration.PATH, repository.full_name, mistake)
    repository = remember(session, repository)
    if event.issue.pull_request is not None and event.comment:
        thread = Thread(repository.full_name, issue, comments)
        return command_runs.point_to_retest(service, session, repository, thread, event.comment)

    # It is stored only once there is something to remember about it.
    case = case or Case(repository=repository, number=number, brought=(), last_command=0)
    thread = Thread(repository.full_name, issue, comments, case.brought)
    case.issue_id, case.open = issue.id, issue.state == "open"
    # Pasted text is compared only after an edit, since a newer whichop may read the same text differently.
    slack = CORRECTION if event.action in _EDITS else math.inf
    if erase.withdrawn(service, session, case, thread, slack) or (case.id and event.action == "unlocked"):
        schedule(service, case)
    session.commit()
    if command:
        command_runs.run_command(service, session, case, thread, delivery, command)
    else:
        _start_unasked(service, session, case, thread, delivery)
    if case.job and case.job.retrying and _by_a_person(event):
        case.job.due_at = time.time()  # Someone is waiting, and the fault may have passed.
    if case.job:
        case.title = issue.title
    session.commit()
    for row in (case.job, case):
        if row and row.due_at:
            wake(service, row)
    return None


def _is_new(case: Case, thread: Thread, event: Event, report: Report) -> bool:
    if event.action == "reopened":
        return True
    if case.fingerprint is not None or event.action in ("opened", "labeled"):
        return report.fingerprint != case.fingerprint
    # Mere talk on an issue from before the App was installed starts nothing.
    return report.fingerprint != thread.before(event).report().fingerprint


def _by_a_person(event: Event) -> bool:
    return not (event.sender and event.sender.is_bot)


def _gave_up(case: Case, delivery: Delivery) -> bool:
    """Whether a passing fault outlasted the newest job's retries, before this event came."""
    job = case.job
    return bool(job and job.setback and not job.retrying and job.created_at < delivery.received_at)


def _start_unasked(
    service: Service, session: Session, case: Case, thread: Thread, delivery: Delivery
) -> None:
    event = delivery.event
    assert event
    configured = case.repository.configuration
    if case.muted or not triggered(configured, thread, event) or jobs.was_started(case, delivery.id):
        return
    report = thread.report()
    if not _is_new(case, thread, event, report) and not (_by_a_person(event) and _gave_up(case, delivery)):
        return
    if not would_start(report, orders.available_backends(service)):
        return
    person = thread.issue.author.id
    if limit := quotas.reached(session, service.settings, case.repository.id, person):
        log.warning("%s#%d is not run: it is over %s", thread.repository, case.number, limit)
        return
    jobs.start(service, session, case, report, cause=delivery.id, person=person)
    if event.action in _EDITS:  # The new run takes their place, so not even one number need stay.
        erase.withdrawn(service, session, case, thread, slack=0)

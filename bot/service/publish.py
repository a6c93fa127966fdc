"""Keeps the one comment of an issue, and its label, in step with the newest job."""

from __future__ import annotations

import hashlib
import time
from contextlib import suppress

from sqlalchemy.orm import Session

from bot.github.client import RepositoryApi
from bot.github.connection import IN_FLIGHT_SECONDS
from bot.github.errors import GitHubRefused, Limited, Missing
from bot.service.context import Service
from bot.service.retries import Later
from bot.service.store.tables import Case, Job, Tally

MARKER = "<!-- whichop -->"


def _look(service: Service, remote: RepositoryApi, case: Case) -> int | None:
    """The comment's id, if it exists. Should there ever be two, the later goes."""
    found = remote.own_comments(case.number, MARKER)
    for extra in found[1:]:
        remote.delete_comment(extra.id)
    in_flight = min(IN_FLIGHT_SECONDS, service.settings.github_wait_seconds)
    if not found and case.posting_at and (wait := case.posting_at + in_flight - time.time()) > 0:
        raise Later("a comment may still be on its way", wait)
    return found[0].id if found else None


def _create(service: Service, session: Session, remote: RepositoryApi, case: Case, body: str) -> int:
    # Committed first, so that whoever comes after a crash knows to wait and look.
    case.posting_at = time.time()
    session.commit()
    try:
        made = remote.create_comment(case.number, body)
    except (Limited, GitHubRefused):
        case.posting_at = None
        session.commit()
        raise
    service.fleet.count("comments", action="created")
    return made.id


def _edit(service: Service, remote: RepositoryApi, comment_id: int | None, body: str) -> bool:
    if comment_id is not None:
        with suppress(Missing):
            remote.edit_comment(comment_id, body)
            service.fleet.count("comments", action="edited")
            return True
    return False


def _write(service: Service, session: Session, remote: RepositoryApi, job: Job, body: str) -> bool:
    case = job.case
    if _edit(service, remote, case.comment_id, body):
        return True
    # The first notifies people, so make sure that it is still wanted.
    issue = remote.issue(case.number, case.issue_id)
    service.read_configuration(case.repository)
    if service.in_shadow(case.repository) and not job.published:
        return False
    deleted, found = case.comment_id is not None, _look(service, remote, case)
    if _edit(service, remote, found, body):
        case.comment_id = found
        return True
    case.comment_id = case.posting_at = None
    # Someone deleted it: only a newer command brings it back.
    if (deleted or case.shown_job) and not (job.asked and case.shown_job != job.id):
        case.muted, case.shown_job = True, job.id
        return False
    if not job.asked and (issue.locked or issue.state != "open" or case.muted):
        return False
    case.comment_id = _create(service, session, remote, case, body)
    return True


def _label(remote: RepositoryApi, case: Case, wanted: str | None) -> None:
    if wanted != case.label:
        if case.label:
            remote.remove_label(case.number, case.label)
        if wanted:
            remote.add_label(case.number, wanted)
        case.label = wanted


def show(service: Service, session: Session, job: Job) -> None:
    """The caller holds the issue's lock, and `job` is its newest."""
    case = job.case
    if service.in_shadow(case.repository) and not job.published:
        return
    remote, body = service.remote(case.repository), f"{job.comment}\n\n{MARKER}"
    digest = hashlib.sha256(f"{job.id} {body}".encode()).hexdigest()
    if digest != case.comment_digest:
        before = case.comment_id
        if not _write(service, session, remote, job, body):
            return
        if case.comment_id != before:
            session.add(Tally(repository_id=case.repository_id, kind="posted"))
        case.comment_digest, case.shown_job, case.posting_at = digest, job.id, None
        session.commit()
    _label(remote, case, case.repository.configuration.labels.get(job.verdict or ""))


def take_down(service: Service, case: Case) -> None:
    """For a case that has no job left, or whose answer was withdrawn. Done in shadow mode too."""
    remote = service.remote(case.repository)
    if case.comment_id or case.posting_at is not None:
        if found := _look(service, remote, case):
            remote.delete_comment(found)
        case.comment_id = case.comment_digest = case.shown_job = case.posting_at = None
    _label(remote, case, None)

"""A rerun on another release or build, which adds to the answer rather than replaces it."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from bot.intake import Report
from bot.service import orders, quotas
from bot.service.context import Service
from bot.service.digest import stored
from bot.service.replies import history_row
from bot.service.retries import schedule
from bot.service.store.tables import Case, Job
from workers.contracts.messages import Reply
from workers.contracts.observation import Observation
from workers.contracts.subject import Assignment, Target
from workers.releases.history import FLAKY_REPEATS


def _answer(case: Case) -> Job | None:
    """The job whose finding is the case's answer."""
    job = case.job
    return job if job and job.verdict in ("reproduced", "predicted") and not job.withdrawn_at else None


def _is_another_release(job: Job, target: Target) -> bool:
    found = job.finding
    return bool(found and target.backend == found.backend and target.version not in (None, found.version))


def with_own_release(case: Case, targets: tuple[Target, ...]) -> tuple[Target, ...]:
    """For a whole new run: the release that failed goes first, so that its finding is not lost."""
    job = _answer(case)
    if not (job and job.finding and any(_is_another_release(job, one) for one in targets)):
        return targets
    own = Target(backend=job.finding.backend, version=job.finding.version)
    return (own, *(one for one in targets if one != own))


def start(
    service: Service,
    session: Session,
    case: Case,
    report: Report,
    targets: Sequence[Target],
    cause: str,
    person: int,
) -> bool:
    """Runs the stored model on them, under the issue's lock. False if they need a whole new run."""
    job = _answer(case)
    if not (job and targets and all(_is_another_release(job, one) for one in targets)):
        return False
    entry = stored.entry(job)
    same = job.verdict == "reproduced" and job.report.fingerprint == report.fingerprint
    if not (same and entry and "original" in entry.stored.models):
        return False
    for target in targets:
        for _ in range(FLAKY_REPEATS if job.finding and job.finding.flaky else 1):
            assignment = entry.trail.rerun(target.version or "", "original")
            budgeted = replace(assignment, seconds=service.settings.investigation_seconds)
            order = orders.place(session, job, budgeted, stored.CHECK)
            order.cause, order.person = cause, person
    quotas.charge(session, case.repository_id, person, "runs", 1)
    # A command always gets its answer, even where the comment was never posted or has been deleted.
    job.asked, job.held = True, False
    case.shown_job = case.comment_digest = None
    schedule(service, case)
    return True


def record_retest(session: Session, job: Job, model: str, assignment: Assignment, found: Observation) -> None:
    """Stores a run that `whichop retest` made on its own machine. Nothing is posted for it."""
    order = orders.place(session, job, assignment, stored.RETEST, model, files={})
    order.open, order.reply = False, Reply(token=order.token, investigation=found)
    order.job_id = job.id
    session.add(history_row(order, order.reply, found.runs[0], next(iter(found.findings), None)))
    try:
        session.commit()
    except IntegrityError:  # The case was erased while it ran.
        session.rollback()

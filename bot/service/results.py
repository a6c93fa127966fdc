"""A job's result and comment, made afresh from the replies that it has so far."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.orm import Session

from bot import render
from bot.github.configuration import PATH
from bot.judge import Attempt, Result
from bot.judge.sharing import shareable
from bot.pipeline import Choices, Known
from bot.render.history import Tried
from bot.render.mistakes import mistakes_note
from bot.render.phrases import POOL_WORDS, run_counter
from bot.service.store.tables import Case, Job, OrderRecord, Repository
from bot.settings import Settings
from workers.contracts.messages import Manifest
from workers.contracts.observation import Finding
from workers.contracts.subject import Assignment, Prepared, Target

_USUAL_BACKENDS = {
    "browser": "onnxruntime-web",
    "linux-gpu": "onnxruntime-cuda",
    "macos-arm": "onnxruntime-coreml",
}
_RETRYING = "This fault should pass, so whichop will try again and edit this comment."


def no_worker(pool: str) -> str:
    return f"no {POOL_WORDS[pool]} worker"


def orders_for(job: Job, purpose: str) -> list[OrderRecord]:
    return [order for order in job.orders if order.purpose == purpose]


def known_of(job: Job, choices: Choices | None = None) -> Known:
    """The job as the pipeline sees it. `choices` matter only to what is still to be started."""
    return Known(
        report=job.report,
        choices=choices or Choices(backends=job.targets),
        available=job.available,
        materials=job.materials,
        unfetched=job.unfetched,
        prepared=_prepared(job),
        attempts=_attempts(job, "investigate"),
        searches=_attempts(job, "bisect"),
        stopped=job.ended,
    )


def _prepared(job: Job) -> Prepared | None:
    for order in orders_for(job, "prepare"):
        if order.reply and order.reply.prepared:
            return order.reply.prepared
        if reason := order.reply.fault if order.reply else order.unserved:
            return Prepared(not_run=reason)
    return None


def _attempts(job: Job, purpose: str) -> tuple[Attempt, ...]:
    attempts = []
    for order in orders_for(job, purpose):
        assignment, reply = order.message.assignment, order.reply
        assert assignment
        found = reply.investigation if reply else None
        attempts.append(Attempt(assignment, found, reply.fault if reply else order.unserved))
    return tuple(attempts)


def _absent_pools(job: Job, attempts: Sequence[Attempt]) -> list[Attempt]:
    """A row of the table for each pool that had no worker, so that nobody takes silence for a pass."""
    model = next((one.assignment.subject for one in attempts if one.assignment.subject.kind == "onnx"), None)
    if model is None or job.targets:
        return []
    shown = {one.assignment.pool for one in attempts}
    return [
        Attempt(
            Assignment(subject=model, target=Target(backend=name), pool=pool, asked=False),
            reason=no_worker(pool),
        )
        for pool, name in _USUAL_BACKENDS.items()
        if pool not in shown and name not in job.available
    ]


def result_of(job: Job) -> Result | None:
    known = known_of(job)
    return replace(known, attempts=(*known.attempts, *_absent_pools(job, known.attempts))).result()


def downloads(job: Job, result: Result) -> Manifest:
    """What the job's page hands out, by name. Never the original model or the rewritten one."""
    names = shareable(result, result.private or job.case.repository.private)
    # A worker names the paths, so it could name the reporter's own file, the rewritten one, or a copy.
    rewrite = result.rewrite or result.partial_rewrite
    rewritten = rewrite and result.files.get(rewrite.model)
    given = {blob for path, blob in job.files.items() if path.startswith("files/") or path == rewritten}
    stored = {
        name: job.files.get(result.files[name]) for name in names if result.files[name].startswith("out/")
    }
    return {
        name: blob for name, blob in stored.items() if blob and (blob not in given or name.endswith(".py"))
    }


def likeness(finding: Finding | None) -> str | None:
    if finding is None or not finding.culprit or not finding.signature:
        return None
    ops = sorted(finding.ops)
    return hashlib.sha256(repr((finding.backend, ops, finding.signature)).encode()).hexdigest()


def _duplicate_of(session: Session, job: Job) -> int | None:
    """The earliest issue of the repository whose newest run failed in the same way."""
    if job.likeness is None:
        return None
    alike = select(Job).join(Case).where(Job.likeness == job.likeness, Case.number < job.case.number)
    alike = alike.where(Case.repository_id == job.case.repository_id, Job.withdrawn_at.is_(None)).order_by(
        Case.number
    )
    return next(
        (other.case.number for other in session.scalars(alike).all() if other.case.job is other), None
    )


def page_url(settings: Settings, job: Job) -> str | None:
    return f"{settings.public_url}/runs/{job.page}" if settings.public_url else None


def configuration_note(repository: Repository) -> str:
    configured = repository.configuration
    return mistakes_note(PATH, configured.mistakes, configured.trigger == "commands")


def comment_of(
    settings: Settings, session: Session, job: Job, result: Result, history: Sequence[Tried] = ()
) -> str:
    if result.findings and job.case.repository.private:
        result = replace(result, private=True)
    parts = [
        render.comment(
            result,
            page_url(settings, job),
            _duplicate_of(session, job),
            commands=True,
            downloads=downloads(job, result),
            history=history,
        ).rstrip(),
        configuration_note(job.case.repository),
        _RETRYING if job.retrying else "",
        run_counter(job.serial),
    ]
    return "\n\n".join(filter(None, parts))

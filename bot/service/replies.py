"""Takes in a worker's reply, which is trusted only to answer the one order whose token it bears."""

from __future__ import annotations

import time

from msgspec.structs import replace
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from bot.pipeline.replies import fits
from bot.service import quotas
from bot.service.context import Service
from bot.service.retries import TASKS
from bot.service.store.tables import Case, History, OrderRecord
from runners.symptom import Symptom, SymptomKind
from workers.contracts.messages import Reply
from workers.contracts.observation import Finding, Run
from workers.contracts.symptom import state, why_unknown


def make_case_due(service: Service, session: Session, case_id: int) -> None:
    """Needs no lock, and does nothing if the case has been erased."""
    due_at = time.time() + service.settings.sweep_seconds
    session.execute(update(Case).where(Case.id == case_id).values(due_at=due_at))


def history_row(order: OrderRecord, reply: Reply, run: Run, finding: Finding | None) -> History:
    # The case's symptom may not be known yet, so a pass counts only if it would for wrong values too.
    unsettled = run.outcome == "passes" and state(Symptom(SymptomKind.MISMATCH), run, None) == "unknown"
    return History(
        job_id=order.job_id,
        backend=run.backend,
        version=run.version,
        pool=order.pool,
        model=order.model,
        outcome="unsettled" if unsettled else run.outcome,
        reason=why_unknown(run) if unsettled else run.reason,
        signature=finding.signature if finding else None,
        op=finding.culprit[0].op if finding and finding.culprit else None,
        device=run.device,
        tools=reply.tools,
        week=order.week,
    )


def _record(session: Session, order: OrderRecord, reply: Reply) -> None:
    if order.message.assignment:
        found = reply.investigation
        for run in (*found.runs, *found.searched) if found else (order.not_run(reply.fault),):
            findings = found.findings if found and run.outcome == "fails" else ()
            finding = next((one for one in findings if one.version == run.version), None)
            if run.variant is None:
                session.add(history_row(order, reply, run, finding))
    if order.week is None and order.sent_at:
        job = order.job
        person = quotas.NOBODY if order.purpose == "bisect" and not job.bisect else job.person
        person = person if order.person is None else order.person
        # No worker can have taken longer than the order has been out.
        seconds = min(reply.seconds, time.time() - order.sent_at)
        quotas.charge(session, job.case.repository_id, person, "minutes", seconds / 60)


def receive(service: Service, reply: Reply) -> None:
    """The first reply to an open order counts. Any other is ignored."""
    with service.session() as session:
        order = session.scalar(select(OrderRecord).where(OrderRecord.token == reply.token, OrderRecord.open))
        if order is None:
            return
        if reply.fault is None and not fits(order.message.assignment, reply):
            reply = Reply(token=reply.token, fault="the worker answered something that it was not asked")
        # It may add files to the job, but not replace those that other workers are given.
        added = {path: blob for path, blob in reply.files.items() if path not in order.message.files}
        reply = replace(reply, files=added)
        case_id = session.scalar(select(Case.id).where(Case.jobs.any(id=order.job_id)))
        if case_id is None:
            return
        # The case before the order, as everywhere, so that PostgreSQL meets no deadlock.
        if order.week is None:
            make_case_due(service, session, case_id)
        closing = (
            update(OrderRecord)
            .where(OrderRecord.id == order.id, OrderRecord.open)
            .values(open=False, reply=reply)
        )
        if session.scalar(closing.returning(OrderRecord.id)) is None:
            return
        _record(session, order, reply)
        session.commit()
    if order.week is None:
        service.fleet.tell(TASKS[Case], case_id)

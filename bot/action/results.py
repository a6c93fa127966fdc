"""Joins the records of a case's jobs into one result. A record that is missing or false is "not run"."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from bot import render
from bot.action import artifacts, pools, walk
from bot.action.artifacts import PlannedCase, PoolResult
from bot.action.context import ActionContext
from bot.action.marks import LONGEST_VERSION, Followed
from bot.digest.cases import in_order
from bot.digest.following import followed_attempt
from bot.digest.history import investigated
from bot.judge import Attempt, Result, judge
from bot.pipeline.replies import fits
from bot.render.phrases import POOL_WORDS
from workers.contracts.messages import Reply
from workers.contracts.subject import Prepared

log = logging.getLogger(__name__)
T = TypeVar("T")


def no_runner(pool: str) -> str:
    return f"the workflow has no {POOL_WORDS[pool]} runner"


def lost(pool: str) -> str:
    return f"the {POOL_WORDS[pool]} job failed or ran out of time"


def with_records(context: ActionContext, case: PlannedCase, use: Callable[[dict[str, PoolResult]], T]) -> T:
    """Records of the right form can still make no sense. Then they are all taken for lost."""
    records, nothing = {}, {}
    for pool in case.pools:
        nothing[pool] = PoolResult(run_id=context.run_id, prepared=Prepared(not_run=lost(pool)))
        found = artifacts.read(
            artifacts.record_path(context.folder, pool, case.number), context.folder, PoolResult
        )
        if (
            found
            and found.run_id == context.run_id
            and fits(None, Reply(token="job", prepared=found.prepared))
        ):
            records[pool] = found
    try:
        return use(nothing | records)
    except Exception:
        log.exception("the records of #%d cannot be used", case.number)
        return use(nothing)


def answer(context: ActionContext, case: PlannedCase, text: str) -> tuple[Result, str, Followed | None]:
    """The result, its comment, and what the digest is to follow. `text` is all that the reporter wrote."""

    def use(records: dict[str, PoolResult]) -> tuple[Result, str, Followed | None]:
        ready = [record for record in records.values() if record.prepared.subjects]
        lead = next(iter((*ready, *records.values())), PoolResult(run_id=context.run_id))
        attempts = [pools.on_a_hosted_mac(one, text) for one in _attempts(context, case, records, lead)]
        report = case.report
        if not ready:  # The answer is then about the backends that were asked for.
            report = replace(report, targets=walk.materials(case, lead).targets)
        result = judge(report, lead.prepared, attempts, lead.gathered.failures, context.available)
        page = f"{context.url}/actions/runs/{context.run_id}"
        return result, render.comment(result, page, commands=True), _followed(result, attempts, records)

    return with_records(context, case, use)


def _attempts(
    context: ActionContext, case: PlannedCase, records: dict[str, PoolResult], lead: PoolResult
) -> list[Attempt]:
    """Each job prepared the case for itself. For one that did not, `lead` tells what it should have run."""

    def why_not(pool: str) -> str:
        if pool not in context.pools:
            return no_runner(pool)
        if pool not in records:
            return f"no {POOL_WORDS[pool]} job was started for this report"
        prepared = records[pool].prepared
        return prepared.not_run or prepared.missing or lost(pool)

    attempts = []
    for pool in POOL_WORDS:
        record = records.get(pool)
        if record is None or not record.prepared.subjects:
            record = replace(lead, attempts=())
        known = walk.answer(case, record, walk.recorded(record, why_not))
        attempts += [one for one in known.searched_attempts() if one.assignment.pool == pool]
    return attempts


def _followed(result: Result, attempts: list[Attempt], records: dict[str, PoolResult]) -> Followed | None:
    attempt = followed_attempt(result, attempts)
    if attempt is None or attempt.investigation is None:
        return None
    first, assignment = attempt.runs[0], attempt.assignment
    if first.outcome == "not-run" or not first.version:
        return None
    newest = (first.version, *in_order(one.version for one in investigated(attempt.investigation)))[-1]
    if max(len(first.version), len(newest)) > LONGEST_VERSION:
        return None
    return Followed(
        backend=assignment.target.backend,
        pool=assignment.pool,
        subject=walk.subject_hash(assignment.subject, records[assignment.pool].prepared),
        version=first.version,
        newest=newest,
    )

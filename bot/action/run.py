"""The second job, one for each pool: fetches, prepares and investigates. It has no token."""

from __future__ import annotations

import dataclasses
import sys
import tempfile
from pathlib import Path

from msgspec.structs import replace

from bot import fetch, pipeline
from bot.action import artifacts, walk
from bot.action.artifacts import Plan, PlannedCase, PoolResult
from bot.action.marks import LONGEST_VERSION
from bot.action.pools import MAC
from bot.digest.offers import on_offer
from bot.errors import BadInput
from bot.fetch.policy import operator_policy
from bot.judge import Attempt
from bot.judge.sharing import shareable
from runners.errors import SandboxUnavailable, UnknownRelease
from runners.host import Host, this_host
from runners.settings import MIB
from workers.contracts.subject import Assignment, Prepared
from workers.steps import child


def run(folder: Path, only: str | None) -> str:
    """Every planned pool, unless one is named. Gives one line for the log."""
    if not (folder / artifacts.PLAN).exists():
        return "Nothing to run: there is no plan."
    if (plan := artifacts.read(folder / artifacts.PLAN, folder, Plan)) is None:
        raise BadInput(f"{folder / artifacts.PLAN} was not written by this release's `whichop action plan`")
    host = this_host()
    host.cache.mkdir(parents=True, exist_ok=True)
    due = [(case, pool) for case in plan.cases for pool in case.pools if only in (None, pool)]
    for case, pool in due:
        # In the cache, because /tmp is often memory and a model can be gigabytes.
        with tempfile.TemporaryDirectory(dir=host.cache, ignore_cleanup_errors=True) as scratch:
            try:
                _run_case(plan.run_id, case, pool, folder, Path(scratch), host)
            except SandboxUnavailable as error:
                raise BadInput(str(error)) from None
    return f"Ran {len(due)} of the plan's cases." if due else "Nothing to run."


def _prepared(run_id: int, case: PlannedCase, scratch: Path, host: Host) -> PoolResult:
    policy = whole = operator_policy()
    if case.most_mib is not None:
        policy = dataclasses.replace(whole, size=min(whole.size, int(case.most_mib * MIB)))
    gathered = fetch.gather(case.report, scratch / "job", scratch / "downloads", policy=policy)
    record = PoolResult(run_id=run_id, gathered=gathered)
    if policy != whole and any(failure.too_large for failure in gathered.failures):
        held = f"its files are over {case.most_mib:,g} MiB, so it waits for a maintainer's `/whichop rerun`"
        return PoolResult(run_id=run_id, prepared=Prepared(not_run=held))
    step = pipeline.next_step(pipeline.Known(report=case.report, materials=walk.materials(case, record)))
    if not isinstance(step, pipeline.Prepare):
        return record
    return replace(record, prepared=child.prepare(step.materials, scratch / "job", host))


def _run_case(run_id: int, case: PlannedCase, pool: str, folder: Path, scratch: Path, host: Host) -> None:
    job, path = scratch / "job", artifacts.record_path(folder, pool, case.number)
    job.mkdir()
    if pool == MAC and sys.platform != "darwin":
        return artifacts.write(path, PoolResult(run_id=run_id, prepared=Prepared(not_run="it needs a Mac")))
    offered = on_offer(case.followed.backend) if case.followed else []
    if isinstance(offered, str):
        return artifacts.write(path, PoolResult(run_id=run_id, prepared=Prepared(not_run=offered)))
    record = _prepared(run_id, case, scratch, host)
    record = replace(record, offered=tuple(one for one in offered if len(one) <= LONGEST_VERSION))
    artifacts.write(path, record)

    def observe(assignment: Assignment) -> Attempt:
        nonlocal record
        if assignment.pool != pool:
            return Attempt(assignment, reason="it is another job's")
        try:
            attempt = Attempt(assignment, child.investigate(assignment, job, host))
        except UnknownRelease as error:  # The index may have dropped a release that a digest follows.
            attempt = Attempt(assignment, reason=str(error))
        # After every step, so that a search which outlasts the job takes nothing away.
        record = replace(record, attempts=(*record.attempts, attempt))
        artifacts.write(path, record)
        if case.followed is None:
            _keep_files(case, record, pool, job, folder)
        return attempt

    (walk.follow if case.followed else walk.answer)(case, record, observe)
    return None


def _keep_files(case: PlannedCase, record: PoolResult, pool: str, job: Path, folder: Path) -> None:
    """An artifact is as public as its repository, so it gets only what the App's page would hand out."""
    result = walk.answer(case, record, walk.recorded(record, lambda _: "it is still to come")).result()
    assert result
    for name in shareable(result, result.private):
        path = result.files[name]
        artifacts.copy(job / path, job / "out", artifacts.file_path(folder, pool, path))

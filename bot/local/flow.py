"""Fetches, prepares, investigates and merges on this machine, with the steps that the workers use."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from bot import plan
from bot.cli.errors import BadInput
from bot.fetch import Failure, gather, prune
from bot.local.sources import Sources
from bot.summary import Attempt, Result, merge
from runners import backends
from runners.backends.spec import Backend
from runners.errors import NotRun
from runners.host import GIB, Host
from workers import steps
from workers.contracts.subject import Assignment, Materials, Prepared

log = logging.getLogger(__name__)

# Each run for the table holds the model in memory several times over.
MOST_AT_ONCE = 4
# Enough that running a report again, even one with a large model, fetches nothing twice.
KEPT_DOWNLOADS = 8 * GIB


def answer(sources: Sources, choices: plan.Choices, folder: Path, host: Host, offline: bool) -> Result:
    with steps.ahead() as spares:
        materials, prepared, unfetched = _prepared(sources, choices, folder, host, offline)
        if prepared.subjects and not choices.backends:
            available = tuple(one.name for one in backends.every() if _runs_here(one))
            choices = replace(choices, available=available)
        attempts = _attempts(plan.assignments(materials, prepared, choices), folder, host, spares)
    report = sources.report if prepared.subjects else replace(sources.report, targets=materials.targets)
    return merge(report, prepared, attempts, unfetched)


def _prepared(
    sources: Sources, choices: plan.Choices, folder: Path, host: Host, offline: bool
) -> tuple[Materials, Prepared, Sequence[Failure]]:
    report = sources.report
    try:
        gathered = gather(report, folder, host.cache / "downloads", local=sources.files, offline=offline)
    except ValueError as error:
        raise BadInput(str(error)) from None
    except OSError as error:
        raise BadInput(
            f"{error.filename or 'a SOURCE'} cannot be copied: {error.strerror or error}"
        ) from None
    prune(host.cache / "downloads", KEPT_DOWNLOADS)
    materials = plan.materials(report, gathered.files, gathered.hub_models, chosen=choices.backends)
    prepared = Prepared()
    if materials.files or materials.scripts or materials.model_texts or materials.hub_models:
        log.info("Looking for the model and its inputs")
        prepared = steps.prepare(materials, folder, host)
    if not prepared.subjects and not sources.told:
        failures = [f"{failure.url}: {failure.reason}" for failure in gathered.failures]
        why = next(iter(failures), prepared.missing or prepared.not_run or "no model was given")
        raise BadInput(f"nothing to run: {why}")
    return materials, prepared, gathered.failures


def _can_be(pool: str) -> bool:
    return pool != "macos-arm" or sys.platform == "darwin"


def _runs_here(backend: Backend) -> bool:
    if not _can_be(backend.pools[-1]):
        return False
    try:
        backend.access()
    except NotRun:
        return False
    return True


def _attempts(
    assignments: Sequence[Assignment], folder: Path, host: Host, spares: list[steps.Child]
) -> list[Attempt]:
    def attempt(assignment: Assignment) -> Attempt:
        if not _can_be(assignment.pool):
            return Attempt(assignment, reason="it needs a Mac")
        log.info("Running %s on %s", assignment.subject.name, backends.find(assignment.target.backend).title)
        return Attempt(
            assignment, steps.investigate(assignment, folder, host, spares if assignment.asked else None)
        )

    attempts: list[Attempt] = []
    for assignment in (one for one in assignments if one.asked):
        place = (assignment.target, assignment.pool)
        earlier = [one for one in attempts if (one.assignment.target, one.assignment.pool) == place]
        # Another model of the same report is worth its time only while none has failed.
        if not any(one.investigation and one.investigation.findings for one in earlier):
            attempts.append(attempt(assignment))
    if table := [one for one in assignments if not one.asked]:
        from multiprocessing.pool import ThreadPool

        # Its threads are daemons, so Ctrl-C does not wait for them.
        with ThreadPool(min(MOST_AT_ONCE, os.cpu_count() or 1)) as pool:
            attempts += pool.map(attempt, table, chunksize=1)
    return attempts

"""The cases that `retest` runs: those in a folder of `--out` folders, or in the service's store."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bot.cli.local import kept
from bot.digest.cases import ModelSize, PastRun
from bot.digest.history import followed, history, observed
from bot.digest.trail import Trail
from bot.errors import BadInput
from workers.contracts.observation import Finding, Observation
from workers.contracts.subject import Assignment

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RetestCase:
    name: str
    trail: Trail
    model: ModelSize | None  # the largest that is still stored
    finding: Finding | None
    history: tuple[PastRun, ...]
    restore: Callable[[Path], None]  # its files, into a job's folder
    record: Callable[[Assignment, Observation], None]


def in_folder(folder: Path, backend: str) -> Iterator[RetestCase]:
    outs = sorted(
        path.parent for pattern in ("result.json", "*/result.json") for path in folder.glob(pattern)
    )
    if not outs:
        raise BadInput(f"{folder} holds no folder that `whichop run --out` or `whichop replay` wrote")
    for out in outs:
        name, trails = out.resolve().name, kept.read(out)
        if not trails:
            log.info("%s holds nothing that can be run again", name)
        for own in (one for one in trails if one.backend == backend):
            finding = followed(own.finding, own.runs)
            past, restore = history(finding, own.runs), partial(kept.restore, out)
            yield RetestCase(name, own, "original", finding, past, restore, partial(_add_run, out))


def _add_run(out: Path, assignment: Assignment, found: Observation) -> None:
    kept.add_run(out, assignment.target.backend, observed(found, "original"))


def in_store(name: str, backend: str) -> Iterator[RetestCase]:
    # Imported here, since a workflow that retests a folder needs no database.
    from bot.cli.store import find_repository, open_store
    from bot.service import checks
    from bot.service.digest import stored
    from workers.fleet import Fleet

    with open_store() as (settings, session):
        files = Fleet(settings).files
        for case in stored.cases(session, find_repository(session, name).id):
            job = case.jobs[-1]
            if job.withdrawn_at is None and (entry := stored.entry(job, backend=backend)):
                model = entry.stored.models[-1] if entry.stored.models else None
                yield RetestCase(
                    f"#{case.number}",
                    entry.trail,
                    model,
                    entry.stored.finding,
                    entry.stored.history,
                    partial(files.restore, job.scope, job.files),
                    partial(checks.record_retest, session, job, model or "original"),
                )

"""Drives the pipeline on this machine, with the steps that the workers use."""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from bot import pipeline
from bot.cli.local.sources import Sources
from bot.errors import BadInput
from bot.fetch import gather, prune
from bot.judge import Attempt
from bot.pipeline import Choices, Known, plan
from runners import backends
from runners.errors import BadShape, NotRun, SandboxUnavailable, UnknownRelease
from runners.host import Host
from runners.settings import GIB
from runners.spec import Backend
from workers.contracts.subject import Assignment
from workers.steps import child

log = logging.getLogger(__name__)

# Each run for the table holds the model in memory several times over.
MOST_AT_ONCE = 4
# Enough that running a report again, even one with a large model, fetches nothing twice.
KEPT_DOWNLOADS = 8 * GIB
# No run lasts a week, so a folder this old was left by one that was killed.
ABANDONED_SECONDS = 7 * 86400


@contextlib.contextmanager
def job_folder(cache: Path) -> Iterator[Path]:
    """In the cache, because /tmp is often memory and a model can be gigabytes."""
    try:
        (cache / "runs").mkdir(parents=True, exist_ok=True)
        for left in (cache / "runs").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if time.time() - left.stat().st_mtime > ABANDONED_SECONDS:
                    shutil.rmtree(left, ignore_errors=True)
        made = tempfile.TemporaryDirectory(dir=cache / "runs", prefix="", ignore_cleanup_errors=True)
    except OSError as error:
        raise BadInput(
            f"the cache {cache} cannot be written ({error.strerror}): set WHICHOP_CACHE_DIR"
        ) from None
    with made as folder:
        yield Path(folder)


class UserLimits(Struct, frozen=True):
    """What the user has said of sizes and of time."""

    shapes: dict[str, tuple[int, ...]] = {}
    # On the monotonic clock. Without one, each investigation has its own budget.
    deadline: float | None = None


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the answer so far."""

    def __init__(self, done: pipeline.Done) -> None:
        self.done = done


def answer(
    sources: Sources,
    choices: Choices,
    folder: Path,
    host: Host,
    *,
    offline: bool,
    table: bool,
    limits: UserLimits | None = None,
) -> pipeline.Done:
    """With `table`, a model is also run once on every other backend that this machine has."""
    question = not sources.has_report_or_script
    known = Known(report=sources.report, choices=choices, veto=sources.veto)
    spares: list[child.StepProcess] = []
    with contextlib.ExitStack() as stack:
        while not isinstance(step := pipeline.next_step(known), pipeline.Done):
            try:
                match step:
                    case pipeline.Fetch():
                        known = _fetched(known, sources.files, folder, host, offline)
                    case pipeline.Prepare(materials):
                        log.info("Looking for the model and its inputs")
                        spares = stack.enter_context(child.ahead(folder, host))
                        known = replace(known, prepared=child.prepare(materials, folder, host))
                        if table:
                            choices = replace(choices, table=_backends_here(), forecast=question)
                            known = replace(known, choices=choices)
                    case pipeline.Investigate(assignments):
                        made, stopped = _attempts(assignments, folder, host, spares, limits or UserLimits())
                        known = replace(known, attempts=(*known.attempts, *made), stopped=stopped)
                    case pipeline.SearchReleases(assignments):
                        made, stopped = _attempts(assignments, folder, host, spares, limits or UserLimits())
                        known = replace(known, searches=(*known.searches, *made), stopped=stopped)
                    case pipeline.Wait():
                        raise AssertionError("each step here is finished before the next")
            except (SandboxUnavailable, UnknownRelease, BadShape) as error:
                raise BadInput(str(error)) from None
    if question and not (known.prepared and known.prepared.subjects):
        raise BadInput(f"nothing to run: {_why_nothing(known)}")
    done = replace(step, result=replace(step.result, question=question))
    if known.stopped:
        raise Interrupted(done)
    return done


def _fetched(known: Known, files: Sequence[Path], folder: Path, host: Host, offline: bool) -> Known:
    try:
        gathered = gather(known.report, folder, host.cache / "downloads", local=files, offline=offline)
    except ValueError as error:
        raise BadInput(str(error)) from None
    except OSError as error:
        raise BadInput(
            f"{error.filename or 'a SOURCE'} cannot be copied: {error.strerror or error}"
        ) from None
    prune(host.cache / "downloads", KEPT_DOWNLOADS)
    materials = plan.materials(known.report, gathered.files, gathered.hub_models, known.choices.backends)
    return replace(known, materials=materials, unfetched=gathered.failures)


def _why_nothing(known: Known) -> str:
    if known.unfetched:
        return f"{known.unfetched[0].url}: {known.unfetched[0].reason}"
    return (known.prepared and (known.prepared.missing or known.prepared.not_run)) or "no model was given"


def _can_be(pool: str) -> bool:
    return pool != "macos-arm" or sys.platform == "darwin"


def _runs_here(backend: Backend) -> bool:
    if not _can_be(backend.real_pool):
        return False
    try:
        backend.access()
    except NotRun:
        return False
    return True


def _backends_here() -> tuple[str, ...]:
    return tuple(one.name for one in backends.every() if _runs_here(one))


def _attempts(
    assignments: Sequence[Assignment],
    folder: Path,
    host: Host,
    spares: list[child.StepProcess],
    limits: UserLimits,
) -> tuple[list[Attempt], str | None]:
    """One for each assignment, and after Ctrl-C why nothing more is to be started."""
    ordered = sorted(
        (replace(one, shapes=limits.shapes) for one in assignments), key=lambda one: not one.asked
    )
    made: dict[int, Attempt] = {}

    def attempt(index: int) -> None:
        assignment = ordered[index]
        seconds = assignment.seconds if limits.deadline is None else limits.deadline - time.monotonic()
        if not _can_be(assignment.pool) or seconds <= 0:
            made[index] = Attempt(
                assignment, reason="it needs a Mac" if seconds > 0 else "the budget had ended"
            )
            return
        doing = "Searching releases for %s on %s" if assignment.bisect else "Running %s on %s"
        title = backends.find(assignment.target.backend).title
        log.info(doing, assignment.subject.name, title, extra={"budget": seconds})
        try:
            found = child.investigate(
                replace(assignment, seconds=seconds), folder, host, spares if assignment.asked else None
            )
        except child.Interrupted as interrupted:
            made[index] = Attempt(assignment, interrupted.found)
            raise
        made[index] = Attempt(assignment, found)

    first, stopped = sum(one.asked for one in ordered), None
    try:
        for index in range(first):
            attempt(index)
        if ordered[first:]:
            from multiprocessing.pool import ThreadPool

            # Its threads are daemons, so Ctrl-C does not wait for them.
            with ThreadPool(min(MOST_AT_ONCE, os.cpu_count() or 1)) as pool:
                pool.map(attempt, range(first, len(ordered)), chunksize=1)
    except KeyboardInterrupt:
        stopped = child.INTERRUPTED
        made = {at: one for at, one in made.copy().items() if at < first or one.runs[0].outcome != "not-run"}
    return [made.get(index, Attempt(one, reason=stopped)) for index, one in enumerate(ordered)], stopped

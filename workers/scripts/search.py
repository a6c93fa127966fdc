"""Search for the way to run a report's scripts that brings its symptom back, the least altered first.

All candidates for one release share `WHICHOP_TRIAL_SECONDS`. A removed API or a refused argument that is
the report's own error is never repaired.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack

from msgspec.structs import replace

from runners.calls.guest import Guest
from runners.errors import IndexDown, NotInstallable, NotRun, SandboxUnavailable, UnknownRelease
from workers.contracts.text import quoted
from workers.scripts.candidate import Candidate, CandidateRun, Context
from workers.scripts.choices import NeedsCuda
from workers.scripts.environments import environments
from workers.scripts.execution import execute
from workers.scripts.proposers import PROPOSERS, Proposer, needless_lines
from workers.scripts.record import Text

log = logging.getLogger(__name__)

# Each is one run of the scripts, in at most one new environment. A script seldom needs four repairs.
MOST_CANDIDATES = 8


def search(own: Candidate, context: Context, seconds: float) -> CandidateRun:
    """Each candidate that is kept is the start of the next. Raises NotRun if `own` cannot be run."""
    deadline = time.monotonic() + seconds
    best, tried = _attempt(own, context, deadline), [own]
    whole = best  # the best with all of its lines
    skipped: list[str] = []
    while len(tried) < MOST_CANDIDATES and time.monotonic() < deadline:
        proposal = next((pair for pair in _proposals(best) if pair[1] not in tried), None)
        if proposal is None:
            break
        proposer, candidate = proposal
        tried.append(candidate)
        log.info("Trying the script %s", proposer.HOW)
        try:
            trial = _attempt(candidate, context, deadline)
        except SandboxUnavailable:
            raise
        except NotRun as reason:
            log.info("That was not run: %s", reason)
            skipped += [str(reason)] if isinstance(reason, NeedsCuda) else []
            continue
        best = trial if proposer.keeps(best, trial) else best
        whole = whole if "lines" in best.recipe.repairs else best
    best = best if best is whole or needless_lines.paid_off(whole, best) else whole
    notes = tuple(dict.fromkeys((*best.record.notes, *_skipped(skipped))))
    record = replace(best.record, notes=notes, skipped=next(iter(skipped), best.record.skipped))
    return CandidateRun(best.candidate, record, context)


def _skipped(reasons: list[str]) -> list[Text]:
    return [Text(text=f"An environment was skipped: {reason}.") for reason in reasons[:1]]


def _proposals(best: CandidateRun) -> Iterator[tuple[Proposer, Candidate]]:
    return ((proposer, candidate) for proposer in PROPOSERS for candidate in proposer.propose(best))


def _attempt(wanted: Candidate, context: Context, deadline: float) -> CandidateRun:
    """In the first of its environments that installs."""
    problems: list[NotInstallable] = []
    options = []
    for candidate, choice in environments(wanted, context):
        options += [] if choice.refused else [choice]
        with ExitStack() as held:
            try:
                if choice.refused:
                    raise NeedsCuda(choice.refused)
                if choice.requirements in context.uninstallable:
                    raise context.uninstallable[choice.requirements]
                guest = Guest(context.host, choice.requirements, context.folder, context.access)
                held.enter_context(guest)
            except NotInstallable as problem:
                problems.append(problem)
                if not isinstance(problem, IndexDown | NeedsCuda):
                    context.uninstallable[choice.requirements] = problem
                continue
            record = execute(guest, candidate.recipe, context.claim, context.out, deadline)
        deviations = (*candidate.recipe.deviations, *choice.deviations, *record.deviations)
        skipped = [str(one) for one in problems if isinstance(one, NeedsCuda)]
        lacks = record.stop and record.stop.cause == "module" and record.stop.thing
        record = replace(
            record,
            deviations=deviations,
            notes=(*record.notes, *_skipped(skipped)),
            skipped=next((one for one in skipped if lacks and lacks in one), None),
        )
        return CandidateRun(candidate, record, context)
    if isinstance(problems[-1], NeedsCuda):
        raise problems[-1]
    if not isinstance(problems[-1], UnknownRelease):
        raise NotInstallable(f"the script's packages could not be installed ({problems[-1]})")
    log.info("%s", problems[-1])  # the resolver's reasoning is for the operator
    packages = quoted(" ".join(options[0].requirements.packages))
    raise NotInstallable(f"the script's packages ({packages}) have no wheels that install together here")

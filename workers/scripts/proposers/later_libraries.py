"""Give a later release of the backend later libraries than those that the reporter stated."""

from collections.abc import Iterator

from workers.contracts.deviation import Deviation
from workers.scripts import packages
from workers.scripts.candidate import Candidate, CandidateRun, gets_further

HOW = "with today's libraries"
keeps = gets_further

_LATER = Deviation("packages", "This release does not work with the stated libraries, so it got today's.")


def propose(trial: CandidateRun) -> Iterator[Candidate]:
    stop, versions = trial.record.stop, packages.without_library_versions(trial.recipe).versions
    if not trial.context.capturing and stop and stop.cause == "api" and versions != trial.recipe.versions:
        yield trial.candidate.changed(_LATER, versions=versions)

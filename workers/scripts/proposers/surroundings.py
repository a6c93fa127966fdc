"""Help a script past what only its reporter's machine has: paths, arguments, modules and providers."""

from collections.abc import Iterator

from workers.scripts.candidate import Candidate, CandidateRun

HOW = "again, past what stopped it"


def propose(trial: CandidateRun) -> Iterator[Candidate]:
    if not trial.conclusive and "surroundings" not in trial.recipe.repairs:
        yield trial.candidate.repaired("surroundings")


def keeps(before: CandidateRun, after: CandidateRun) -> bool:
    """Even where it ends alike, it has shown more of its options and inputs."""
    return True

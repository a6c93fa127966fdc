"""Help a script past what only its reporter's machine has: paths, arguments, modules and providers."""

from collections.abc import Iterator

from workers.scripts.candidate import Candidate, Trial

HOW = "again, past what stopped it"


def propose(trial: Trial) -> Iterator[Candidate]:
    if not trial.conclusive and "surroundings" not in trial.recipe.repairs:
        yield trial.candidate.repaired("surroundings")


def keeps(before: Trial, after: Trial) -> bool:
    """Even where it ends alike, it has shown more of its options and inputs."""
    return True

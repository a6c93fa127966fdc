"""Give a script the modules and names that its libraries have since moved or replaced."""

import re
from collections.abc import Iterator

from workers.scripts.candidate import Candidate, CandidateRun, gets_further

HOW = "with the names that have moved"
keeps = gets_further

# A parser such as TVMScript's puts these into an error of its own.
_IN_A_PARSER = re.compile(r"has no attribute|unexpected keyword argument")


def propose(trial: CandidateRun) -> Iterator[Candidate]:
    stop = trial.obstacle
    if stop is None or "names" in trial.recipe.repairs:
        return
    if stop.cause == "api" or (stop.stage is None and _IN_A_PARSER.search(stop.message)):
        yield trial.candidate.repaired("names")

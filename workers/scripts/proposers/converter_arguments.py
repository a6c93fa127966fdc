"""Fill in, from the script's own trace, an argument that a converter misses or refuses."""

from collections.abc import Iterator

from workers.scripts.candidate import Candidate, CandidateRun, gets_further

HOW = "with the converter's arguments taken from its trace"
keeps = gets_further


def propose(trial: CandidateRun) -> Iterator[Candidate]:
    stop = trial.obstacle
    if stop and stop.cause == "arguments" and stop.stage == "convert":
        yield trial.candidate.repaired("arguments")

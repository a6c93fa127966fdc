"""Leave out the lines that need what only the reporter has, such as weights, a picture or a variable."""

from collections.abc import Iterator

from workers.contracts.symptom import reported
from workers.scripts.candidate import Candidate, CandidateRun, gets_further

HOW = "without the lines that need what the report lacks"
keeps = gets_further


def propose(trial: CandidateRun) -> Iterator[Candidate]:
    stop, recipe = trial.obstacle, trial.recipe
    if stop is None or "lines" in recipe.repairs or trial.shows_symptom or not reported(trial.context.claim):
        return
    # With no model to begin with, every further line would be left out as well.
    if stop.cause == "file" and (stop.thing or "").endswith(".onnx") and not trial.record.handoffs:
        return
    undefined = stop.exception == "NameError" and not any(
        f"'{one}'" in stop.message for one in recipe.unbound
    )
    if undefined or stop.cause in ("file", "module", "network"):
        yield trial.candidate.repaired("lines")


def paid_off(before: CandidateRun, after: CandidateRun) -> bool:
    """Asked when the search is over, since more repairs may have been needed beyond those lines.

    A first model is worth its trials, as another release than the reported one may have run the script.
    """
    had_a_model = before.record.handoffs or before.record.stages or before.recipe.files
    # The line that writes a file may be among those left out, and the reporter must not be asked for that.
    lost_a_file = after.obstacle and after.obstacle.cause == "file"
    has_one = after.record.handoffs or (after.record.stages and not lost_a_file)
    return after.shows_symptom or bool(has_one and not had_a_model)

"""Try today's release of a backend whose release was only guessed from the report's day."""

from collections.abc import Iterator

from workers.releases import resolve
from workers.scripts.candidate import Candidate, CandidateRun

HOW = "on today's release of its backend"


def propose(trial: CandidateRun) -> Iterator[Candidate]:
    """An old converter can fail for nothing but today's torch. The judge notes which release was run."""
    context = trial.context
    guessed = [one for one in trial.backends if one.name not in context.stated]
    stop, dated = trial.record.stop, context.capturing and trial.recipe.date and not trial.recipe.before
    reached = trial.record.stages or (stop and (stop.library or stop.cause == "api"))
    if dated and reached and trial.lacks_symptom:
        todays = {one.name: resolve(context.host, one, None).version for one in guessed}
        if not todays.items() <= trial.candidate.releases.items():
            yield Candidate(trial.recipe, {**trial.candidate.releases, **todays})


def keeps(before: CandidateRun, after: CandidateRun) -> bool:
    return after.shows_symptom

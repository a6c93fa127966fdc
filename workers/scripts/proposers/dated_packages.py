"""Give a script that today's libraries break those of its own time.

That needs an index that gives upload times.
"""

import contextlib
from collections.abc import Iterator
from datetime import date, timedelta

from runners.environments.releases import released_on
from runners.errors import NotInstallable
from workers.contracts.deviation import Deviation
from workers.releases import resolve
from workers.scripts import packages
from workers.scripts.candidate import Candidate, CandidateRun

HOW = "with the releases of its time"

# A stated release was in use for a while, beside others that came out after it.
_IN_USE = timedelta(days=30)


def _broken_by_newer_libraries(trial: CandidateRun) -> bool:
    stop = trial.record.stop
    if stop is None or stop.backend or any(handoff.backend for handoff in trial.record.handoffs):
        return False
    return stop.cause == "api" or (stop.cause is None and stop.library is not None)


def _days(trial: CandidateRun) -> Iterator[str]:
    """The report's, and then that of the newest release that it states."""
    recipe = trial.recipe
    if recipe.date:
        yield recipe.date[:10]
    days: list[str] = []
    for name, version in packages.stated_releases(recipe).items():
        with contextlib.suppress(NotInstallable):
            days += filter(None, [released_on(trial.context.host, name, str(version))])
    if days:
        day = date.fromisoformat(max(days)) + _IN_USE
        if not recipe.date or day + _IN_USE < date.fromisoformat(recipe.date[:10]):
            yield day.isoformat()


def propose(trial: CandidateRun) -> Iterator[Candidate]:
    context = trial.context
    if trial.recipe.before or not (trial.obstacle and _broken_by_newer_libraries(trial)):
        return
    for day in _days(trial):
        text = f"Today's libraries stop the script, so those that the report does not state are from {day}."
        dated = trial.candidate.changed(Deviation("packages", text), before=day)
        loose = [one for one in trial.backends if context.capturing and one.name not in context.stated]
        then = {one.name: resolve(context.host, one, None, date=day).version for one in loose}
        yield Candidate(dated.recipe, {**dated.releases, **then})


def keeps(before: CandidateRun, after: CandidateRun) -> bool:
    return after.shows_symptom or not _broken_by_newer_libraries(after)

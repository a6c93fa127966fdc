"""Lift the bounds that whichop itself puts on a backend's dependencies, which can hide a real bug."""

from collections.abc import Iterator

from workers.contracts.deviation import Deviation
from workers.scripts.candidate import Candidate, CandidateRun

HOW = "without whichop's own bounds on its packages"


def propose(trial: CandidateRun) -> Iterator[Candidate]:
    releases, recipe = trial.candidate.releases, trial.recipe
    bounds = [bound for one in trial.backends for bound in one.requirements(releases[one.name]).preferred]
    bounds = [bound for bound in bounds if not any(bound.startswith(name) for name in recipe.versions)]
    if bounds and recipe.own_pins and trial.record.stages and trial.lacks_symptom:
        text = f"The failure does not show with `{'`, `'.join(bounds)}`, so that bound was lifted."
        yield trial.candidate.changed(Deviation("packages", text), own_pins=False)


def keeps(before: CandidateRun, after: CandidateRun) -> bool:
    """The bounds are there because much else fails without them."""
    return after.shows_symptom

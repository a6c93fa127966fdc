"""The environments for one candidate, from the reporter's own to whatever installs."""

from collections.abc import Iterator
from itertools import chain

from runners import backends
from runners.backends import BASELINE
from workers.contracts.deviation import Deviation
from workers.releases import resolve
from workers.scripts.candidate import Candidate, Context
from workers.scripts.choices import Choice, choices
from workers.scripts.model_formats import needs_an_old_converter


def environments(wanted: Candidate, context: Context) -> Iterator[tuple[Candidate, Choice]]:
    for candidate in chain(_of_its_day(wanted, context), [wanted], _on_todays_release(wanted, context)):
        used = [backends.find(name) for name in candidate.releases]
        needs = [one.requirements(candidate.releases[one.name]) for one in used if one.scripting.installed]
        onnxruntime = candidate.releases.get(BASELINE) or backends.default_version(backends.find(BASELINE))
        for choice in choices(candidate.recipe, needs, onnxruntime, context.host):
            yield candidate, choice


def _of_its_day(candidate: Candidate, context: Context) -> Iterator[Candidate]:
    recipe = candidate.recipe
    if context.capturing and recipe.date and not recipe.before and needs_an_old_converter(recipe):
        day = recipe.date[:10]
        text = f"The packages that the report does not state are from {day}."
        yield candidate.changed(Deviation("packages", text), before=day)


def _on_todays_release(candidate: Candidate, context: Context) -> Iterator[Candidate]:
    """An old backend may share no Python with the script's libraries.

    Today's onnxruntime shows as well which model it is given, and the trials then run that on the old
    one. Any other backend gives way only if the report does not state its release.
    """
    if not context.capturing:
        return
    loose = [name for name in candidate.releases if name == BASELINE or name not in context.stated]
    todays = {name: resolve(context.host, backends.find(name), None).version for name in loose}
    deviations = [
        Deviation(
            "packages",
            f"The script's packages do not install beside {name} {old}, so the script ran with {new}.",
        )
        for name, new in todays.items()
        if (old := candidate.releases[name]) != new
    ]
    if deviations:
        yield Candidate(candidate.changed(*deviations).recipe, {**candidate.releases, **todays})

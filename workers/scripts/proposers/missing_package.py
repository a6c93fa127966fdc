"""Install a backend or a well-known package that a library imports for the script."""

from collections.abc import Iterator

from runners import backends
from workers.releases import resolve
from workers.scripts import packages
from workers.scripts.candidate import Candidate, CandidateRun, gets_further

HOW = "with a package that a library imports for it"
keeps = gets_further


def propose(trial: CandidateRun) -> Iterator[Candidate]:
    """The reporter had it too, so this is no deviation."""
    stop, recipe, context = trial.record.stop, trial.recipe, trial.context
    if not (stop and stop.cause == "module" and stop.thing) or stop.thing in recipe.modules:
        return
    wider = trial.candidate.changed(imports=(*recipe.imports, stop.thing))
    for backend in backends.scripted():
        if stop.thing in backend.scripting.modules and backend.name not in wider.releases:
            release = resolve(context.host, backend, context.stated.get(backend.name), date=recipe.date)
            yield Candidate(wider.recipe, {**wider.releases, backend.name: release.version})
    if (package := packages.package_for(stop.thing)) and packages.allowed(package):
        yield wider

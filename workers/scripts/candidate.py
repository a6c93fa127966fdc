"""One way to run a report's scripts, and what came of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from runners import backends
from runners.errors import NotInstallable
from runners.host import Host
from runners.spec import Access, Backend, Requirements
from runners.symptom import SymptomKind
from workers.contracts.deviation import Deviation
from workers.contracts.subject import Claim
from workers.contracts.symptom import is_reported, is_said, reported, with_own_check
from workers.scripts.ending import script_run, timed_out
from workers.scripts.findings import likeliest
from workers.scripts.recipe import Recipe, Repair
from workers.scripts.record import Raised, Record


@dataclass(frozen=True)
class Candidate:
    recipe: Recipe
    releases: Mapping[str, str]  # of each backend to install

    def changed(self, *deviations: Deviation, **fields: object) -> Candidate:
        recipe = replace(self.recipe, deviations=(*self.recipe.deviations, *deviations), **fields)
        return Candidate(recipe, self.releases)

    def repaired(self, repair: Repair) -> Candidate:
        """The guest makes these changes, and so records them. A script that needs one gets the usual help."""
        return self.changed(repairs=tuple(sorted({*self.recipe.repairs, repair, "surroundings"})))


@dataclass(frozen=True)
class Context:
    """What stays the same throughout a search."""

    host: Host
    folder: Path  # the job's
    out: Path  # for the files that runs leave
    claim: Claim
    stated: Mapping[str, str] = field(default_factory=dict)  # backend -> the release that the report gives
    blamed: tuple[str, ...] = ()  # the backends that the report is about
    access: Access | None = None  # None on the `cpu` pool
    # The run is only to learn what the script hands over, so its backends may be of other releases.
    capturing: bool = False
    # Every candidate goes down the same list of environments, and a failure can take minutes.
    uninstallable: dict[Requirements, NotInstallable] = field(default_factory=dict)


@dataclass(frozen=True)
class CandidateRun:
    candidate: Candidate
    record: Record
    context: Context

    @property
    def recipe(self) -> Recipe:
        return self.candidate.recipe

    @property
    def backends(self) -> list[Backend]:
        return [backends.find(name) for name in self.candidate.releases]

    @property
    def obstacle(self) -> Raised | None:
        """The error that stopped the script, unless it is the very one that the report is about."""
        stop = self.record.stop
        return None if stop is None or is_said([stop.text], self.context.claim.error) else stop

    @property
    def shows_symptom(self) -> bool:
        script = script_run(self.record)
        claim = with_own_check(self.context.claim, script)
        for backend in self.backends:
            seen = likeliest(self.record, backend, claim)
            if seen and is_reported(seen.finding(backend, self.candidate.releases[backend.name]), claim):
                return True
        errors = [one.text for one in self.record.failures if one.cause is None]
        return is_said([*errors, *script.warnings], claim.error)

    @property
    def lacks_symptom(self) -> bool:
        """The report has a symptom that this run could have shown, and did not."""
        symptoms, blamed = reported(self.context.claim), self.context.blamed
        if not symptoms or self.shows_symptom or (blamed and not self.candidate.releases.keys() & blamed):
            return False
        # Where the script does not check its values, only the trials of its model will tell.
        unchecked = script_run(self.record).own_check != "passes"
        return not (unchecked and any(one.kind == SymptomKind.MISMATCH for one in symptoms))

    @property
    def conclusive(self) -> bool:
        """Whether it got as far as it can: to its end, or to a backend's failure with its inputs known."""
        record, stop = self.record, self.record.stop
        if record.code is None:
            return True
        if stop is None:
            # It may have caught a refusal, and so never have shown that model's inputs.
            unfed = any(one.error and not one.inputs for one in record.handoffs)
            return record.code == 0 and bool(record.stages) and not unfed
        if stop.library in ("onnx", "skl2onnx") and record.tool_calls and self.obstacle is None:
            return True
        if stop.cause in ("comparison", "rounding"):
            return bool(record.stages)
        if stop.cause == "machine":
            return not record.targets
        on_the_cpu = all(target.backend == target.family for target in record.targets)
        inputs_known = not stop.handoff or (stop.stage == "run" and on_the_cpu)
        return bool(stop.stage) and stop.cause is None and inputs_known


def gets_further(before: CandidateRun, after: CandidateRun) -> bool:
    """Whether a repair got the script past what stopped it."""
    old, new = before.record.stop, after.record.stop
    return not timed_out(after.record) and (old and old.text) != (new and new.text)

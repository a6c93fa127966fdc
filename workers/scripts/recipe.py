"""All that it takes to run a report's scripts again, on any release and any worker."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from workers.contracts.deviation import Deviation

# Help that is given in the guest, as the script runs. Each has its proposer.
Repair = Literal["surroundings", "names", "arguments", "device", "lines"]


class ScriptStep(Struct, frozen=True, kw_only=True):
    place: str  # under the working folder
    source: str
    arguments: tuple[str, ...] = ()
    tests: bool = False  # run by pytest
    module: bool = False  # another step imports it, so it is not run by itself


class Recipe(Struct, frozen=True, kw_only=True):
    steps: tuple[ScriptStep, ...]
    imports: tuple[str, ...]  # dotted names, without the report's own modules
    files: dict[str, str] = {}  # place under the working folder -> path in the job's folder
    linked: dict[str, str] = {}  # likewise: models that must be opened where their external data lies
    stand_ins: dict[str, str] = {}  # extension -> the place that any missing file with it must mean
    guesses: dict[str, str] = {}  # pattern for a required argument's name -> place
    hub_models: dict[str, str] = {}
    packages: tuple[str, ...] = ()
    versions: dict[str, str] = {}
    date: str | None = None
    error: str | None = None  # that was pasted
    deviations: tuple[Deviation, ...] = ()
    unbound: tuple[str, ...] = ()  # undefined names that are still to be looked up in packages
    # What proposers change.
    repairs: tuple[Repair, ...] = ()
    before: str | None = None  # packages are as of this day
    own_pins: bool = True  # whichop's bounds on the backends' dependencies hold
    dynamo: bool | None = None  # for calls of `torch.onnx.export` that choose no exporter
    exact_torch: bool = False  # no other release than the one in `versions` will do

    @property
    def modules(self) -> set[str]:
        """The top-level ones among the imports."""
        return {name.partition(".")[0] for name in self.imports}

    @property
    def run_steps(self) -> list[ScriptStep]:
        return [step for step in self.steps if not step.module] or list(self.steps)

    @property
    def source(self) -> str:
        return "\n".join(step.source for step in self.steps)

"""The ways to change how a script is run. Each is one module, and whatever it changes is a deviation."""

from collections.abc import Iterator
from typing import Protocol

from workers.scripts.candidate import Candidate, CandidateRun
from workers.scripts.proposers import (
    converter_arguments,
    cpu_device,
    dated_packages,
    later_libraries,
    lifted_pins,
    missing_package,
    moved_names,
    needless_lines,
    other_exporter,
    removed_argument,
    surroundings,
    todays_release,
    torch_device,
)


class Proposer(Protocol):
    HOW: str  # completes "Trying the script ..."

    def propose(self, trial: CandidateRun) -> Iterator[Candidate]:
        """What to try after the best run so far."""

    def keeps(self, before: CandidateRun, after: CandidateRun) -> bool:
        """Whether the run of its candidate takes that one's place."""


# Those that answer a particular error come first, and those that need a new environment last.
PROPOSERS: tuple[Proposer, ...] = (
    missing_package,
    moved_names,
    removed_argument,
    converter_arguments,
    cpu_device,
    torch_device,
    other_exporter,
    surroundings,
    needless_lines,
    lifted_pins,
    later_libraries,
    dated_packages,
    todays_release,
)

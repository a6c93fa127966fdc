"""What one search has tried and may still spend, and how it judges and diagnoses a draft."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

from runners.errors import NotRun
from workers.onnx.diagnosis.diagnose import Diagnosis, diagnose
from workers.onnx.engine import Engine
from workers.onnx.graph.view import identity
from workers.onnx.rewriting.drafts import Draft
from workers.onnx.rewriting.verify import (
    Problem,
    Verification,
    means_the_same,
    on_backend,
)
from workers.search.budget import OutOfTime

log = logging.getLogger(__name__)
Solved = tuple[Draft, Verification]

# For each fault. The last phase is still reached when every follow-up before it takes all that it may.
MOST_TRIALS = 500


class Incurable(Exception):
    """A fault of the original model has no cure, so curing the earlier ones in other ways would not help."""


class Spent(Exception):
    """The trials for a follow-up, or for the whole search, are used up."""


@dataclass
class Attempts:
    engine: Engine
    faults: list[Diagnosis]  # the reported one, and those that were uncovered
    tried: list[str] = field(default_factory=list)
    last_trial: int = 0

    def renew(self) -> None:
        self.last_trial = self.engine.trials + MOST_TRIALS

    @contextlib.contextmanager
    def at_most(self, trials: int) -> Iterator[None]:
        overall = self.last_trial
        self.last_trial = min(overall, self.engine.trials + trials)
        try:
            yield
        finally:
            self.last_trial = overall

    def say(self, fault: Diagnosis, message: str, *values: object) -> None:
        name = f"Fault {len(self.faults)} ({', '.join(ops_of(fault)) or 'no node'})"
        log.info("%s: %s", name, message % values)

    def trying(self, fault: Diagnosis, draft: Draft) -> None:
        self.say(fault, "trying a rewrite: %s", draft.steps[-1].summary)
        self.tried.append(draft.steps[-1].summary)

    def judge(self, problem: Problem, draft: Draft) -> Verification:
        if self.engine.spent:
            raise OutOfTime
        if self.engine.trials > self.last_trial:
            raise Spent
        verdict = on_backend(self.engine, problem, draft)
        log.debug("%s: %s", [step.summary for step in draft.steps], verdict.failed and verdict.failed.words)
        return verdict

    def fault_of(self, problem: Problem, draft: Draft, verdict: Verification) -> Diagnosis | None:
        """Why a draft fails, unless that is because it no longer means what the original does."""
        if verdict.failed is None or means_the_same(self.engine, problem, draft, verdict.failed).failed:
            return None
        try:
            with _quiet(logging.getLogger("workers.onnx.diagnosis")):
                found = diagnose(self.engine, draft.model, verdict.failed.feeds)
        except NotRun:
            return None
        return found if found and (found.minimal or found.unfinished) else None


@contextlib.contextmanager
def _quiet(logger: logging.Logger) -> Iterator[None]:
    """Dozens of candidates may be diagnosed, and none of that is progress on the reporter's model."""
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)


def ops_of(fault: Diagnosis) -> list[str]:
    guilty = set(fault.culprit) - set(fault.carriers)
    return list(dict.fromkeys(node.op_type for node in fault.trace.view.nodes if identity(node) in guilty))

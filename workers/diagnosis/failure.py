"""One way in which a backend fails, and whether another model fails in that same way."""

from __future__ import annotations

import re
from dataclasses import dataclass

from runners.backends.spec import Options
from runners.outcome import Outcome
from workers.contracts.observation import Kind
from workers.diagnosis.case import Case
from workers.diagnosis.signature import Signature, signature_of
from workers.graph.cut import Cut
from workers.graph.view import View
from workers.job import Job

# What a job calls the file that it gives to a trial.
_TRIAL_FILE = re.compile(r"[\w./-]{0,200}whichop-[0-9a-f]+\.onnx")


@dataclass(frozen=True)
class Failure:
    kind: Kind
    message: str
    stage: str | None
    signature: Signature
    names: frozenset[str] = frozenset()  # of the model's nodes and tensors, which messages may quote
    ops: frozenset[str] = frozenset()
    or_wrong_values: bool = False  # for a crash: they count as the same failure

    def is_like(self, outcome: Outcome, view: View) -> bool:
        """For a trial that did not pass."""
        return self.signature.matches(signature_of(outcome, self.names | view.names, self.ops | view.ops))

    def shown_by(self, job: Job, cut: Cut, again: bool = False) -> bool:
        if self.kind == "mismatch":
            outcome = job.trial(cut.model, cut.feeds, again=again)
            return outcome.status == "pass" and bool(Case.of(job, cut).wrong(outcome.outputs[0]))
        # A crash can come late, so its stage says little.
        until = None if self.kind == "crash" else self.stage
        outcome = job.trial(cut.model, cut.feeds, until=until, again=again)
        if outcome.status == "pass":
            return self.or_wrong_values and bool(Case.of(job, cut).wrong(outcome.outputs[0]))
        return self.is_like(outcome, View(cut.model))


def failure_of(outcome: Outcome, view: View) -> Failure:
    """For an error, a crash or a hang."""
    kind: Kind = "crash" if outcome.status == "crash" else "hang" if outcome.status == "hang" else "error"
    message = _TRIAL_FILE.sub("model.onnx", outcome.message.strip()) or outcome.exception or ""
    signature = signature_of(outcome, view.names, view.ops)
    return Failure(kind, message, outcome.stage, signature, view.names, view.ops)


def mismatch(message: str) -> Failure:
    return Failure("mismatch", message, "run", Signature("mismatch"))


def invalid(message: str, outcome: Outcome) -> Failure:
    return Failure("invalid-model", message, outcome.stage, Signature("invalid-model"))


def passes(job: Job, cut: Cut, options: Options) -> bool:
    """Whether it runs with these options, and gives what the references do."""
    outcome = job.trial(cut.model, cut.feeds, options=options)
    return outcome.status == "pass" and not Case.of(job, cut).wrong(outcome.outputs[0])

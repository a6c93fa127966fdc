"""Runs drafts on the reported release, within the budget, and asks ONNX's own tools about them."""

from dataclasses import dataclass
from typing import Literal

import onnx

from runners.errors import NotRun
from runners.symptom import Symptom, SymptomKind, matches, observed, particulars
from workers.onnx.engine import Engine
from workers.prepare.proposers.rebuilt.model import ModelDraft, feeds_of, model_of

Ending = Literal["passes", "as reported", "otherwise"]


@dataclass(frozen=True)
class Trials:
    engine: Engine
    reported: Symptom

    def ending(self, draft: ModelDraft, typed: bool = False) -> Ending:
        """Raises OutOfTime."""
        try:
            model = self.typed(draft) if typed else model_of(draft)
            outcome = self.engine.trial(model, feeds_of(draft))
        except (ValueError, NotRun):
            return "otherwise"
        if outcome.status != "error":
            return "passes" if outcome.status == "pass" else "otherwise"
        seen = observed(
            SymptomKind.ERROR,
            outcome.message,
            release=self.engine.version,
            stage=outcome.stage,
            ops=[node.op for node in draft.nodes],
        )
        # `matches` overlooks numbers and types, which are what tells one draft from the next.
        theirs = iter(particulars(self.reported.text))
        same = matches(self.reported, seen) and all(one in theirs for one in particulars(outcome.message))
        return "as reported" if same else "otherwise"

    def typed(self, draft: ModelDraft) -> onnx.ModelProto:
        return model_of(draft, self.engine.infer(model_of(draft)))

    def is_sound(self, draft: ModelDraft) -> bool:
        """The standard allows it, and a reference can run it. Shapes that do not fit each other are not."""
        model = self.typed(draft)
        if self.engine.check(model):
            return False
        problems = self.engine.evaluate(model, feeds_of(draft)).problems
        return not any(one.violation or one.stuck for one in problems)

"""Takes steps from a minimal model to a larger one, at every place with the same fault."""

from dataclasses import replace

from workers.onnx.engine import Engine
from workers.onnx.graph.view import View
from workers.onnx.rewriting import places
from workers.onnx.rewriting.drafts import Draft, further
from workers.onnx.rewriting.verify import Problem, probes_for
from workers.rewrites.script import Step

Steps = tuple[Step, ...]


def kind_of(recipe: Steps) -> tuple[str, str]:
    return recipe[-1].rule.name, recipe[-1].op


def applied(engine: Engine, problem: Problem, draft: Draft, step: Step, fused: bool | None) -> Draft | None:
    """One more step. With `fused` it spreads to the nodes like its places, if it applies to them all."""
    feeds = probes_for(problem, draft)[0].feeds
    bound = places.with_arguments(engine, step, draft.model, feeds)
    if bound is None:
        return None
    forms, view = [bound], View(draft.model)
    types = places.types_of(engine, draft.model) if bound.rule.ops else {}
    if bound.rule.ops and fused is not None:
        again = any(kind_of((earlier,)) == kind_of((step,)) for earlier in draft.steps)
        for loosely in (False, True) if again else (False,):
            forms.insert(0, replace(bound, places=places.twins(view, types, bound, fused, loosely)))
    for form in {form.places: form for form in forms}.values():
        for traced in (False, True) if bound.rule.ops else (False,):
            seen = places.seen_in_a_run(engine, view, types, form, feeds) if traced else {}
            if (seen or not traced) and (made := further(engine, draft, replace(form, seen=seen))):
                return made
    return None


def extended(engine: Engine, problem: Problem, draft: Draft, recipe: Steps, fused: bool) -> Draft | None:
    """None unless every step applies."""
    for step in recipe:
        if not (made := applied(engine, problem, draft, step, fused)):
            return None
        draft, fused = made, False
    return draft

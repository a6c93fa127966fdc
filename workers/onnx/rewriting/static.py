"""Finds steps after which a model breaks no documented limit. The backend is never run."""

import contextlib
from collections.abc import Callable, Sequence

import onnx

from runners.errors import NotRun
from runners.spec import Values
from workers.onnx.engine import Engine
from workers.onnx.rewriting import places
from workers.onnx.rewriting.delivery import deliver
from workers.onnx.rewriting.drafts import Draft, patched
from workers.onnx.rewriting.search import RewriteSearch
from workers.onnx.rewriting.steps import applied
from workers.onnx.rewriting.verify import Verification, on_reference, probes_for, problem_of
from workers.search.budget import OUT_OF_TIME, OutOfTime


def find_static_rewrite(
    engine: Engine,
    model: onnx.ModelProto,
    feeds: Values,
    culprits: Callable[[onnx.ModelProto], Sequence[str]],
) -> RewriteSearch:
    """Search for an equivalent model in which `culprits` finds no node."""
    tried: list[str] = []

    def improved(draft: Draft, faulty: Sequence[str]) -> tuple[Draft, Verification, Sequence[str]] | None:
        tiers = places.candidates(
            engine, draft.model, probes_for(problem, draft)[0].feeds, faulty, static=True
        )
        for recipe in (recipe for _, recipes in tiers for recipe in recipes):
            candidate: Draft | None = draft
            for step in recipe:
                candidate = candidate and applied(engine, problem, candidate, step, fused=None)
            if candidate:
                tried.append(recipe[-1].summary)
                left = culprits(candidate.model)
                if (
                    len(left) < len(faulty)
                    and not (verdict := on_reference(engine, problem, candidate)).failed
                ):
                    return candidate, verdict, left
        return None

    with contextlib.suppress(OutOfTime, NotRun):
        problem, draft, faulty = problem_of(engine, model, feeds), Draft((), model), culprits(model)
        while faulty and (better := improved(draft, faulty)):
            draft, verdict, faulty = better
            if not faulty:
                short = patched(engine, model, draft)
                if short is not draft and not culprits(short.model):
                    again = on_reference(engine, problem, short)
                    draft, verdict = (draft, verdict) if again.failed else (short, again)
                return RewriteSearch(
                    deliver(engine, problem, draft, verdict, "reference"), script=draft.script
                )
    return RewriteSearch(tried=tuple(dict.fromkeys(tried)), stopped=OUT_OF_TIME if engine.spent else None)

"""Which recipes may cure one fault: each is tried on its minimal model, where a trial is cheap."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import onnx

from runners.calls.outcome import Outcome
from runners.spec import Values
from runners.symptom import matches
from workers.onnx.diagnosis.diagnose import Diagnosis
from workers.onnx.diagnosis.failure import symptom_of
from workers.onnx.graph.cut import Cut
from workers.onnx.graph.view import View, identity
from workers.onnx.rewriting import places
from workers.onnx.rewriting.attempts import Attempts, Incurable, Solved, Spent
from workers.onnx.rewriting.drafts import Draft, drafts
from workers.onnx.rewriting.parameters import follows_from_shapes
from workers.onnx.rewriting.probes import make_probes, open_dimensions
from workers.onnx.rewriting.steps import Steps, kind_of
from workers.onnx.rewriting.verify import Problem, Verification, probes_for
from workers.rewrites.catalogue import FAMILIES, catalogue
from workers.rewrites.script import Step

# The highest tier of each phase: local exact rules, the other rules that keep the interface, and the rest.
# Rules are composed within a phase before the next phase begins.
PHASES = (FAMILIES.index("barrier") - 0.5, FAMILIES.index("interface") - 0.5, FAMILIES.index("interface"))
# Their rules reach beyond the culprit, to nodes and inputs that a minimal model lacks.
REACHING = ("sizes", "fusion", "rank", "interface")
# A function body holds an op that is decomposed into ops of which one needs another type.
DEEPEST = 3
# Of the candidates that merely change the failure, those that are followed up in each phase.
FOLLOWED = 3
# The promise of a candidate that passes on the failing inputs, and fails on made-up ones.
NEARLY = 3
# For following up one of them. Nearly every cure in the node tests takes fewer in all.
FOLLOWING_TRIALS = 50


@dataclass(frozen=True)
class Screening:
    attempts: Attempts
    # Cures the faults of a draft one after another. A follow-up is such a walk on the minimal model.
    solve: Callable[[Problem, Draft, Diagnosis, Steps, float], Solved | None]

    def recipes(
        self, problem: Problem, draft: Draft, diagnosis: Diagnosis, path: Steps, limit: float
    ) -> Iterator[Steps]:
        """Lists of steps that may cure a draft, the least invasive first."""
        engine, minimal, culprit = self.attempts.engine, diagnosis.minimal, diagnosis.culprit
        if minimal is None or sum(bool(step.rule.ops) for step in path) > DEEPEST:
            return
        if {node.op_type for node in diagnosis.outer} & {function.name for function in draft.model.functions}:
            yield (Step(catalogue()["inline_functions"]),)  # Rules do not reach into functions.
            return
        used = {(step.rule.name, step.op) for step in path}
        for recipe in self.for_sizes(diagnosis, minimal) if not path else ():
            used.add(kind_of(recipe))
            yield recipe
        probes = make_probes(engine, minimal.model, minimal.feeds)
        small, feeds = Problem(View(minimal.model), probes), probes_for(problem, draft)[0].feeds
        whole = View(draft.model)
        partial = len(whole.units) > len(small.view.units)

        def tiers(model: onnx.ModelProto, feeds: Values, low: float, high: float) -> list[list[Steps]]:
            every = places.candidates(engine, model, feeds, culprit)
            chosen = (recipes for tier, recipes in every if low < tier <= high)
            return [[each for each in recipes if kind_of(each) not in used] for recipes in chosen]

        # The minimal model takes at run time what the whole one may be able to fold.
        shaped = {name for name in minimal.feeds if follows_from_shapes(whole, name)}
        for node in small.view.nodes:
            if shaped.intersection(node.input) and ("fold_constants", node.op_type) not in used:
                yield (Step(catalogue()["fold_constants"], (identity(node),), op=node.op_type),)
        for low, high in itertools.pairwise((-1, *(phase for phase in PHASES if phase <= limit))):
            offered = set()
            local = tiers(minimal.model, minimal.feeds, low, high)
            for recipe in self.screened(small, local, diagnosis, path, high, partial):
                offered.add(_kinds(recipe))
                yield recipe
            if partial:
                rest = itertools.chain(*tiers(draft.model, feeds, low, high))
                reaching = REACHING if culprit else (*REACHING, "opset")
                yield from (r for r in rest if r[-1].rule.family in reaching and _kinds(r) not in offered)

    def for_sizes(self, diagnosis: Diagnosis, minimal: Cut) -> Iterator[Steps]:
        """The rules for dynamic sizes that end an error on the minimal model: each alone, then all.

        They compute nothing anew, so their values are checked only on the whole model. A long chain that
        was cut down to carry a shape often has no sensible values of its own.
        """
        engine, failure = self.attempts.engine, diagnosis.failure
        if failure.kind != "error" or not open_dimensions(engine, minimal.model, minimal.feeds):
            return
        steps = tuple(Step(rule) for rule in catalogue().values() if rule.family == "sizes" and not rule.ops)
        for draft in drafts(engine, minimal.model, [*((step,) for step in steps), steps]):
            self.attempts.trying(diagnosis, draft)
            if engine.trial(draft.model, minimal.feeds, until=failure.stage).status == "pass":
                yield draft.steps

    def screened(
        self,
        small: Problem,
        tiers: list[list[Steps]],
        diagnosis: Diagnosis,
        path: Steps,
        limit: float,
        partial: bool,
    ) -> Iterator[Steps]:
        """Those with which a minimal model passes, and then those that need more steps to make it pass.

        For a fault of the whole graph the minimal model's nodes are there by chance, so a fault of theirs
        is left for the whole model to uncover. A `partial` one also takes inputs that the whole model never
        passes to its nodes, so what fails only on made-up inputs may still be a cure there.
        """
        if not small.probes:
            return
        engine, model, whole_graph = self.attempts.engine, small.view.model, not diagnosis.culprit
        failure, promising = engine.trial(model, small.probes[0].feeds), []
        for recipes in tiers:
            second_best = []
            for draft in drafts(engine, model, recipes):
                if not path:
                    self.attempts.trying(diagnosis, draft)
                verdict = self.attempts.judge(small, draft)
                if verdict.failed:
                    promising.append((_promise(small, draft, verdict, failure), draft, verdict))
                elif verdict.has_drawbacks:
                    second_best.append(draft.steps)
                else:
                    yield draft.steps
            yield from second_best
        promising.sort(key=lambda each: -each[0])
        if promising and promising[0][0] and not path:
            self.attempts.say(diagnosis, "following up the rewrites that changed the failure")
        faults = ((p, draft, self.attempts.fault_of(small, draft, v)) for p, draft, v in promising if p)
        located = ((p, draft, fault) for p, draft, fault in faults if fault and not fault.unfinished)
        for promise, draft, fault in itertools.islice(located, FOLLOWED):
            if whole_graph or (partial and promise == NEARLY):
                yield draft.steps
            if not whole_graph and (steps := self.follow(small, draft, fault, path, limit)):
                yield steps

    def follow(self, small: Problem, draft: Draft, fault: Diagnosis, path: Steps, limit: float) -> Steps:
        """The steps that cure a minimal model, from a draft that fails in a new way. Empty if none do."""
        try:
            with self.attempts.at_most(FOLLOWING_TRIALS):
                solved = self.solve(small, draft, fault, (*path, *draft.steps), limit)
        except (Incurable, Spent):
            return ()
        return self.shortest(small, *solved) if solved else ()

    def shortest(self, small: Problem, cured: Draft, verdict: Verification) -> Steps:
        """Without the steps that changed the failure on the way, and that the cure does not need."""
        steps = cured.steps
        for step in cured.steps[:-1]:
            fewer = tuple(other for other in steps if other is not step)
            for draft in drafts(self.attempts.engine, small.view.model, [fewer]):
                if (
                    not (now := self.attempts.judge(small, draft)).failed
                    and now.has_drawbacks <= verdict.has_drawbacks
                ):
                    steps = fewer
        return steps


def _kinds(recipe: Steps) -> tuple[tuple[str, str], ...]:
    return tuple((step.rule.name, step.op) for step in recipe)


def _promise(problem: Problem, draft: Draft, verdict: Verification, before: Outcome) -> int:
    """How much nearer a failing candidate is to a cure. 0 if it is no nearer."""
    if verdict.failed is None or verdict.outcome is None:
        return 0
    if verdict.failed.kind != "reported":
        return NEARLY
    view, step = View(draft.model), draft.steps[-1]
    outermost = {node.op_type for node in problem.view.nodes}  # A Loop with a simpler body is still a Loop.
    # With a size or a parameter given, the rules that need it to be constant now fit.
    opened = bool(step.rule.given) or (step.op in outermost and step.op not in view.ops)
    names, ops = view.names | problem.view.names, view.ops | problem.view.ops
    same = matches(symptom_of(before, names, ops), symptom_of(verdict.outcome, names, ops))
    return opened + (not same and (opened or step.rule.family != "type"))

"""Finds steps that make a failing model pass: screened on the minimal model, verified on the whole."""

import contextlib
import itertools
import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import msgspec
import onnx

from runners.calls.outcome import Outcome
from runners.errors import NotRun
from runners.formats import graphs
from runners.spec import Values
from runners.symptom import matches
from workers.contracts.observation import Observation, Rewrite
from workers.onnx.diagnosis.diagnose import Diagnosis, diagnose
from workers.onnx.diagnosis.failure import Failure, symptom_of
from workers.onnx.engine import Engine
from workers.onnx.graph.cut import Cut
from workers.onnx.graph.view import View, identity
from workers.onnx.rewriting import places
from workers.onnx.rewriting.delivery import deliver
from workers.onnx.rewriting.drafts import Draft, drafts, patched
from workers.onnx.rewriting.parameters import follows_from_shapes
from workers.onnx.rewriting.probes import Probe, make_probes, noise_for, open_dimensions
from workers.onnx.rewriting.verify import Problem, Verification, on_backend, on_reference, probes_for
from workers.rewrites.catalogue import FAMILIES, catalogue
from workers.rewrites.script import Step
from workers.search.budget import OUT_OF_TIME, OutOfTime

log = logging.getLogger(__name__)
Steps = tuple[Step, ...]

# The highest tier of each phase: local exact rules, the other rules that keep the interface, and the rest.
# Rules are composed within a phase before the next phase begins.
PHASES = (FAMILIES.index("barrier") - 0.5, FAMILIES.index("interface") - 0.5, FAMILIES.index("interface"))
# Their rules reach beyond the culprit, to nodes and inputs that a minimal model lacks.
REACHING = ("sizes", "fusion", "rank", "interface")
# Real models have a handful of distinct faults, each cured by a step or two.
MOST_STEPS = 24
# A function body holds an op that is decomposed into ops of which one needs another type.
DEEPEST = 3
# Of the candidates that merely change the failure, those that are followed up in each phase.
FOLLOWED = 3
# The promise of a candidate that passes on the failing inputs, and fails on made-up ones.
NEARLY = 3
# For following up one of them. Nearly every cure in the node tests takes fewer in all.
FOLLOWING_TRIALS = 50
# For each fault. The last phase is still reached when every follow-up before it takes all that it may.
MOST_TRIALS = 500
MAX_REMAINING = 300
# Why a search ends without a rewrite, where there is more to say than that no rule helped.
OUT_OF_TRIALS = "it had run all the trials that one fault may take"
NO_CURE = "no rule cures the fault that remains"


@dataclass(frozen=True)
class RewriteSearch:
    rewrite: Rewrite | None = None
    uncovered: tuple[Diagnosis, ...] = ()  # other faults of the reporter's nodes, on the reporter's inputs
    tried: tuple[str, ...] = ()  # when none verified
    script: str = ""  # the text of rewrite.py
    held: tuple[Draft, ...] = ()  # whose weights `uncovered` refers to
    partial: Rewrite | None = None  # the cures so far, when there is no rewrite
    stopped: str | None = None

    def added_to(self, found: Observation) -> Observation:
        written = self.rewrite or self.partial
        return msgspec.structs.replace(
            found,
            rewrite=self.rewrite,
            partial_rewrite=self.partial,
            stopped=self.stopped,
            rewrites_tried=self.tried,
            texts={**found.texts, written.script: self.script} if written else found.texts,
        )


class _Incurable(Exception):
    """A fault of the original model has no cure, so curing the earlier ones in other ways would not help."""


class _Spent(Exception):
    """The trials for a follow-up, or for the whole search, are used up."""


@dataclass
class _Searcher:
    engine: Engine
    last_trial: int
    faults: list[Diagnosis]  # the reported one, and those that were uncovered
    tell: Callable[[RewriteSearch], None]
    whole: Problem | None = None
    held: list[Draft] = field(default_factory=list)
    tried: list[str] = field(default_factory=list)
    partial: tuple[Rewrite, str] | None = None  # with its script
    most_cured: int = 0  # the faults that it cures

    def so_far(self, stopped: str | None = None) -> RewriteSearch:
        partial, script = self.partial or (None, "")
        tried = tuple(dict.fromkeys(self.tried))
        return RewriteSearch(None, tuple(self.faults[1:]), tried, script, tuple(self.held), partial, stopped)

    def solve(
        self, problem: Problem, draft: Draft, diagnosis: Diagnosis, path: Steps, limit: float, cures: int = 0
    ) -> tuple[Draft, Verification] | None:
        """Cure a draft's diagnosed fault, and then whatever that uncovers.

        `path` holds the steps that made the culprit, and is empty if the reporter did. `cures` counts the
        faults of the reporter's that the draft is rid of.
        """
        for recipe in self.recipes(problem, draft, diagnosis, path, limit):
            cured = self.extend(problem, draft, recipe, fused=len(diagnosis.culprit) > 1)
            if cured is None:
                continue
            if problem is self.whole:
                self.say(diagnosis, "checking on the whole model: %s", recipe[-1].summary)
                cured = patched(self.engine, problem.original, cured)
            verdict = self.judge(problem, cured)
            if not verdict.failed:
                return cured, verdict
            if len(cured.steps) > MOST_STEPS or not (after := self.next_fault(problem, cured, verdict)):
                continue
            untouched = self.untouched(draft, cured, after)
            if untouched and set(after.culprit) & set(diagnosis.culprit):
                continue  # The minimal model was cured, and the same nodes still fail in the whole.
            if untouched and not path and verdict.failed.kind == "reported":
                self.uncover(cured, after)
            if untouched and problem is self.whole:
                self.keep(cured, verdict.failed, after.failure, cures + 1)
            onwards = path if untouched else (*path, *recipe)
            if solved := self.solve(problem, cured, after, onwards, limit, cures + untouched):
                return solved
            if untouched and after.culprit:
                raise _Incurable
        return None

    def start(self, problem: Problem, noise: Draft | None) -> tuple[Draft, Verification] | None:
        """From the original, or from the draft that takes its noise as inputs."""
        self.whole, reported = problem, self.faults[0]
        if noise is None:
            return self.solve(problem, Draft((), problem.original), reported, (), PHASES[-1])
        draft = patched(self.engine, problem.original, noise)
        verdict = self.judge(problem, draft)
        if not verdict.failed:
            return draft, verdict
        if not (after := self.next_fault(problem, draft, verdict)):
            return None
        cures = int(not set(after.culprit) & set(reported.culprit) and _is_random(reported))
        if cures:
            if self.untouched(Draft((), problem.original), draft, after):
                self.uncover(draft, after)
            self.keep(draft, verdict.failed, after.failure, cures)
        return self.solve(problem, draft, after, (), PHASES[-1], cures)

    def say(self, fault: Diagnosis, message: str, *values: object) -> None:
        name = f"Fault {len(self.faults)} ({', '.join(_ops(fault)) or 'no node'})"
        log.info("%s: %s", name, message % values)

    def keep(self, draft: Draft, probe: Probe, remaining: Failure, cures: int) -> None:
        """Write a partial rewrite, if no earlier one cured as many faults, and tell of all that is new."""
        before = self.partial
        if self.whole and cures > self.most_cured:
            verdict = on_reference(self.engine, self.whole, draft, probe)
            words = next(iter(remaining.message.splitlines()), remaining.kind)[:MAX_REMAINING]
            self.partial = deliver(self.engine, self.whole, draft, verdict, "reference", words), draft.script
            self.most_cured = cures
        self.tell(self.so_far())
        if before and before is not self.partial:
            shutil.rmtree((self.engine.folder / before[0].script).parent)

    def uncover(self, draft: Draft, diagnosis: Diagnosis) -> None:
        """Keep a fault, unless it is a known one at another place."""
        alike = (known for known in self.faults if _ops(known) == _ops(diagnosis))
        if not any(matches(known.failure.symptom, diagnosis.failure.symptom) for known in alike):
            log.info("That uncovers another fault, at %s", ", ".join(_ops(diagnosis)) or "no node")
            self.faults.append(diagnosis)
            self.held.append(draft)
            self.last_trial = self.engine.trials + MOST_TRIALS

    def untouched(self, before: Draft, after: Draft, diagnosis: Diagnosis) -> bool:
        """Whether the culprit was there before the last steps."""
        old = {(identity(node), node.op_type) for node in graphs.walk(before.model.graph.node)}
        new = ((identity(node), node.op_type) for node in graphs.walk(after.model.graph.node))
        return all(each in old for each in new if each[0] in diagnosis.culprit)

    def next_fault(self, problem: Problem, draft: Draft, verdict: Verification) -> Diagnosis | None:
        """Why a draft fails, unless that is because it no longer means what the original does."""
        if verdict.failed is None or on_reference(self.engine, problem, draft, verdict.failed).failed:
            return None
        if problem is self.whole:
            log.info("The model still fails; cutting the graph down")
        try:
            with _quiet(logging.getLogger("workers.onnx.diagnosis")):
                found = diagnose(self.engine, draft.model, verdict.failed.feeds)
        except NotRun:
            return None
        if found and found.unfinished and problem is self.whole:
            # The time is up. A failure that is none of the known ones shows that the last was cured.
            if not any(matches(known.failure.symptom, found.failure.symptom) for known in self.faults):
                self.keep(draft, verdict.failed, found.failure, self.most_cured + 1)
            raise OutOfTime
        return found if found and found.minimal and not found.unfinished else None

    def recipes(
        self, problem: Problem, draft: Draft, diagnosis: Diagnosis, path: Steps, limit: float
    ) -> Iterator[Steps]:
        """Lists of steps that may cure a draft, the least invasive first."""
        engine, minimal, culprit = self.engine, diagnosis.minimal, diagnosis.culprit
        if minimal is None or sum(bool(step.rule.ops) for step in path) > DEEPEST:
            return
        if {node.op_type for node in diagnosis.outer} & {function.name for function in draft.model.functions}:
            yield (Step(catalogue()["inline_functions"]),)  # Rules do not reach into functions.
            return
        used = {(step.rule.name, step.op) for step in path}
        for recipe in self.for_sizes(diagnosis, minimal) if not path else ():
            used.add(_kind(recipe))
            yield recipe
        probes = make_probes(engine, minimal.model, minimal.feeds)
        small, feeds = Problem(View(minimal.model), probes), probes_for(problem, draft)[0].feeds
        whole = View(draft.model)
        partial = len(whole.units) > len(small.view.units)

        def tiers(model: onnx.ModelProto, feeds: Values, low: float, high: float) -> list[list[Steps]]:
            every = places.candidates(engine, model, feeds, culprit)
            chosen = (recipes for tier, recipes in every if low < tier <= high)
            return [[each for each in recipes if _kind(each) not in used] for recipes in chosen]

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
        engine, failure = self.engine, diagnosis.failure
        if failure.kind != "error" or not open_dimensions(engine, minimal.model, minimal.feeds):
            return
        steps = tuple(Step(rule) for rule in catalogue().values() if rule.family == "sizes" and not rule.ops)
        for draft in drafts(engine, minimal.model, [*((step,) for step in steps), steps]):
            self.say(diagnosis, "trying a rewrite: %s", draft.steps[-1].summary)
            self.tried.append(draft.steps[-1].summary)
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
        engine, model, promising, whole_graph = self.engine, small.view.model, [], not diagnosis.culprit
        failure = engine.trial(model, small.probes[0].feeds)
        for recipes in tiers:
            second_best = []
            for draft in drafts(engine, model, recipes):
                if not path:
                    self.say(diagnosis, "trying a rewrite: %s", draft.steps[-1].summary)
                    self.tried.append(draft.steps[-1].summary)
                verdict = self.judge(small, draft)
                if verdict.failed:
                    promising.append((_promise(small, draft, verdict, failure), draft, verdict))
                elif verdict.has_drawbacks:
                    second_best.append(draft.steps)
                else:
                    yield draft.steps
            yield from second_best
        promising.sort(key=lambda each: -each[0])
        if promising and promising[0][0] and not path:
            self.say(diagnosis, "following up the rewrites that changed the failure")
        faults = ((p, draft, self.next_fault(small, draft, v)) for p, draft, v in promising if p)
        for promise, draft, fault in itertools.islice((each for each in faults if each[2]), FOLLOWED):
            if whole_graph or (partial and promise == NEARLY):
                yield draft.steps
            if fault and not whole_graph and (steps := self.follow(small, draft, fault, path, limit)):
                yield steps

    def follow(self, small: Problem, draft: Draft, fault: Diagnosis, path: Steps, limit: float) -> Steps:
        """The steps that cure a minimal model, from a draft that fails in a new way. Empty if none do."""
        overall = self.last_trial
        self.last_trial = min(overall, self.engine.trials + FOLLOWING_TRIALS)
        try:
            solved = self.solve(small, draft, fault, (*path, *draft.steps), limit)
        except (_Incurable, _Spent):
            solved = None
        finally:
            self.last_trial = overall
        return self.shortest(small, *solved) if solved else ()

    def shortest(self, small: Problem, cured: Draft, verdict: Verification) -> Steps:
        """Without the steps that changed the failure on the way, and that the cure does not need."""
        steps = cured.steps
        for step in cured.steps[:-1]:
            fewer = tuple(other for other in steps if other is not step)
            for draft in drafts(self.engine, small.view.model, [fewer]):
                if (
                    not (now := self.judge(small, draft)).failed
                    and now.has_drawbacks <= verdict.has_drawbacks
                ):
                    steps = fewer
        return steps

    def from_given(self, problem: Problem, cured: Draft, verdict: Verification) -> tuple[Draft, Verification]:
        """Fixing sizes or parameters often makes the steps before it needless."""
        first = cured.steps[: bool(problem.noisy)]
        rest = tuple(itertools.dropwhile(lambda step: not step.rule.given, cured.steps))
        shorter = [first + rest] if rest and len(first + rest) < len(cured.steps) else []
        with contextlib.suppress(OutOfTime, _Spent):
            for made in drafts(self.engine, problem.original, shorter):
                draft = patched(self.engine, problem.original, made)
                if (
                    not (now := self.judge(problem, draft)).failed
                    and now.has_drawbacks <= verdict.has_drawbacks
                ):
                    return draft, now
        return cured, verdict

    def with_own_noise(self, problem: Problem, cured: Draft, feeds: Values) -> Draft:
        """Without the step that was only needed to compare it, if the backend can draw the noise itself."""
        steps = [cured.steps[1:]] if problem.noisy and cured.steps[1:] else []
        with contextlib.suppress(OutOfTime):
            for made in drafts(self.engine, problem.original, steps):
                draft = patched(self.engine, problem.original, made)
                if self.engine.trial(draft.model, feeds).status == "pass":
                    return draft
        return cured

    def judge(self, problem: Problem, draft: Draft) -> Verification:
        if self.engine.spent:
            raise OutOfTime
        if self.engine.trials > self.last_trial:
            raise _Spent
        verdict = on_backend(self.engine, problem, draft)
        log.debug("%s: %s", [step.summary for step in draft.steps], verdict.failed and verdict.failed.words)
        return verdict

    def extend(self, problem: Problem, draft: Draft, recipe: Sequence[Step], fused: bool) -> Draft | None:
        """Take a recipe from the minimal model to a larger one, at every place with the same fault."""
        for step in recipe:
            if not (extended := _apply(self.engine, problem, draft, step, fused)):
                return None
            draft, fused = extended, False
        return draft


@contextlib.contextmanager
def _quiet(logger: logging.Logger) -> Iterator[None]:
    """Dozens of candidates may be diagnosed, and none of that is progress on the reporter's model."""
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)


def _ops(fault: Diagnosis) -> list[str]:
    guilty = set(fault.culprit) - set(fault.carriers)
    return list(dict.fromkeys(node.op_type for node in fault.trace.view.nodes if identity(node) in guilty))


def _is_random(fault: Diagnosis) -> bool:
    return not graphs.RANDOM.isdisjoint(_ops(fault))


def _kind(recipe: Steps) -> tuple[str, str]:
    return recipe[-1].rule.name, recipe[-1].op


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


def _apply(engine: Engine, problem: Problem, draft: Draft, step: Step, fused: bool | None) -> Draft | None:
    """One more step. With `fused` it spreads to the nodes like its places, if it applies to them all."""
    feeds = probes_for(problem, draft)[0].feeds
    bound = places.with_arguments(engine, step, draft.model, feeds)
    if bound is None:
        return None
    forms, view = [bound], View(draft.model)
    types = places.types_of(engine, draft.model) if bound.rule.ops else {}
    if bound.rule.ops and fused is not None:
        again = any(_kind((earlier,)) == _kind((step,)) for earlier in draft.steps)
        for loosely in (False, True) if again else (False,):
            forms.insert(0, replace(bound, places=places.twins(view, types, bound, fused, loosely)))
    for form in {form.places: form for form in forms}.values():
        for traced in (False, True) if bound.rule.ops else (False,):
            seen = places.seen_in_a_run(engine, view, types, form, feeds) if traced else {}
            recipes = [(*draft.steps, replace(form, seen=seen))] if seen or not traced else []
            if made := next(drafts(engine, problem.original, recipes), None):
                return made
    return None


def _problem(engine: Engine, model: onnx.ModelProto, feeds: Values, noise: Draft | None = None) -> Problem:
    drawn = noise_for(noise.model, feeds) if noise else {}
    compared = noise.model if noise else model
    if not (probes := make_probes(engine, compared, feeds | drawn, drawn, whole=True)):
        raise NotRun("no output of the model is known and repeatable, so no rewrite could be checked")
    if drawn:
        probes = (replace(probes[0], words=f"{probes[0].words} with the same noise"), *probes[1:])
    return Problem(View(compared), probes, model if noise else None)


def find_rewrite(
    engine: Engine,
    model: onnx.ModelProto,
    feeds: Values,
    diagnosis: Diagnosis,
    tell: Callable[[RewriteSearch], None] = lambda _: None,
) -> RewriteSearch:
    """Search until the whole model passes on the engine's backend, or the budget ends.

    `tell` is given the search so far whenever a fault has been cured, and another remains.
    """
    searcher = _Searcher(engine, engine.trials + MOST_TRIALS, [diagnosis], tell)
    stopped = None
    try:
        steps = [(Step(catalogue()["noise_as_input"]),)] if View(model).random else []
        noise = next(drafts(engine, model, steps), None)
        problem = _problem(engine, model, feeds, noise)
        if solved := searcher.start(problem, noise):
            cured, verdict = searcher.from_given(problem, *solved)
            final = searcher.with_own_noise(problem, cured, feeds)
            rewrite = deliver(engine, problem, final, verdict, "backend")
            if searcher.partial:
                shutil.rmtree((engine.folder / searcher.partial[0].script).parent)
            return replace(searcher.so_far(), rewrite=rewrite, script=final.script, tried=(), partial=None)
    except (_Incurable, OutOfTime):
        pass
    except _Spent:
        stopped = OUT_OF_TRIALS
    except NotRun as error:
        stopped = str(error)
    # Whatever the budget's end cuts short looks like a rule that does not apply, or a reference that fails.
    return searcher.so_far(OUT_OF_TIME if engine.spent else stopped or (searcher.partial and NO_CURE))


def find_static_rewrite(
    engine: Engine,
    model: onnx.ModelProto,
    feeds: Values,
    culprits: Callable[[onnx.ModelProto], Sequence[str]],
) -> RewriteSearch:
    """Search for an equivalent model in which `culprits` finds no node. The backend is never run."""
    tried: list[str] = []

    def improved(draft: Draft, faulty: Sequence[str]) -> tuple[Draft, Verification, Sequence[str]] | None:
        tiers = places.candidates(
            engine, draft.model, probes_for(problem, draft)[0].feeds, faulty, static=True
        )
        for recipe in (recipe for _, recipes in tiers for recipe in recipes):
            candidate: Draft | None = draft
            for step in recipe:
                candidate = candidate and _apply(engine, problem, candidate, step, fused=None)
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
        problem, draft, faulty = _problem(engine, model, feeds), Draft((), model), culprits(model)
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
    return RewriteSearch(tried=tuple(dict.fromkeys(tried)))

"""Walks from fault to fault: cures one, verifies the whole model, and diagnoses what that uncovers."""

import contextlib
import itertools
import logging
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import msgspec
import onnx

from runners.errors import NotRun
from runners.formats import graphs
from runners.spec import Values
from runners.symptom import matches
from workers.contracts.observation import Observation, Rewrite
from workers.onnx.diagnosis.diagnose import Diagnosis
from workers.onnx.diagnosis.failure import Failure
from workers.onnx.engine import Engine
from workers.onnx.graph.view import View, identity
from workers.onnx.rewriting.attempts import Attempts, Incurable, Solved, Spent, ops_of
from workers.onnx.rewriting.delivery import deliver
from workers.onnx.rewriting.drafts import Draft, drafts, patched
from workers.onnx.rewriting.probes import Probe
from workers.onnx.rewriting.screening import PHASES, Screening
from workers.onnx.rewriting.steps import Steps, extended
from workers.onnx.rewriting.verify import (
    Problem,
    Verification,
    means_the_same,
    problem_of,
)
from workers.rewrites.catalogue import catalogue
from workers.rewrites.script import Step
from workers.search.budget import OUT_OF_TIME, OutOfTime

log = logging.getLogger(__name__)

# Real models have a handful of distinct faults, each cured by a step or two.
MOST_STEPS = 24
# Of the error that a partial rewrite leaves, as much as a headline can quote.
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
            stopped=self.stopped or (None if written else found.stopped),
            rewrites_tried=self.tried,
            texts={**found.texts, written.script: self.script} if written else found.texts,
        )


@dataclass
class _Walk:
    engine: Engine
    attempts: Attempts
    tell: Callable[[RewriteSearch], None]
    whole: Problem | None = None
    held: list[Draft] = field(default_factory=list)
    partial: tuple[Rewrite, str] | None = None  # with its script
    most_cured: int = 0  # the faults that it cures
    helped: frozenset[str] = frozenset()  # the summaries of its steps

    def so_far(self, stopped: str | None = None) -> RewriteSearch:
        partial, script = self.partial or (None, "")
        tried = tuple(each for each in dict.fromkeys(self.attempts.tried) if each not in self.helped)
        return RewriteSearch(
            None, tuple(self.attempts.faults[1:]), tried, script, tuple(self.held), partial, stopped
        )

    def candidates(
        self, problem: Problem, draft: Draft, diagnosis: Diagnosis, path: Steps, limit: float
    ) -> Iterator[tuple[Steps, Draft]]:
        """Each screened recipe that fits the draft. Last, those that fit only once its sizes are fixed."""
        fused, unfit = len(diagnosis.culprit) > 1, []
        for recipe in Screening(self.attempts, self.solve).recipes(problem, draft, diagnosis, path, limit):
            if not (cured := extended(self.engine, problem, draft, recipe, fused)):
                unfit.append(recipe)
            elif not _keeps_missing_op(diagnosis, cured):
                yield recipe, cured
        fixing = (Step(catalogue()["fix_dimensions"]),)
        local = [recipe for recipe in unfit if recipe[-1].rule.ops] if problem is self.whole else []
        if local and (fixed := extended(self.engine, problem, draft, fixing, fused)):
            for recipe in local:
                if cured := extended(self.engine, problem, fixed, recipe, fused):
                    yield (*fixing, *recipe), cured

    def solve(
        self, problem: Problem, draft: Draft, diagnosis: Diagnosis, path: Steps, limit: float, cures: int = 0
    ) -> Solved | None:
        """Cure a draft's diagnosed fault, and then whatever that uncovers.

        `path` holds the steps that made the culprit, and is empty if the reporter did. `cures` counts the
        faults of the reporter's that the draft is rid of.
        """
        for recipe, cured in self.candidates(problem, draft, diagnosis, path, limit):
            if problem is self.whole:
                self.attempts.say(diagnosis, "checking on the whole model: %s", recipe[-1].summary)
                cured = patched(self.engine, problem.original, cured)
            verdict = self.attempts.judge(problem, cured)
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
                raise Incurable
        return None

    def start(self, problem: Problem, noise: Draft | None) -> Solved | None:
        """From the original, or from the draft that takes its noise as inputs."""
        self.whole, reported = problem, self.attempts.faults[0]
        if noise is None:
            return self.solve(problem, Draft((), problem.original), reported, (), PHASES[-1])
        draft = patched(self.engine, problem.original, noise)
        verdict = self.attempts.judge(problem, draft)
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

    def keep(self, draft: Draft, probe: Probe, remaining: Failure, cures: int) -> None:
        """Write a partial rewrite, if no earlier one cured as many faults, and tell of all that is new."""
        before = self.partial
        if self.whole and cures > self.most_cured:
            verdict = means_the_same(self.engine, self.whole, draft, probe)
            words = next(iter(remaining.message.splitlines()), remaining.kind)[:MAX_REMAINING]
            self.partial = deliver(self.engine, self.whole, draft, verdict, "reference", words), draft.script
            self.most_cured, self.helped = cures, frozenset(step.summary for step in draft.steps)
        self.tell(self.so_far())
        if before and before is not self.partial:
            shutil.rmtree((self.engine.folder / before[0].script).parent)

    def uncover(self, draft: Draft, diagnosis: Diagnosis) -> None:
        """Keep a fault, unless it is a known one at another place."""
        alike = (known for known in self.attempts.faults if ops_of(known) == ops_of(diagnosis))
        if not any(matches(known.failure.symptom, diagnosis.failure.symptom) for known in alike):
            log.info("That uncovers another fault, at %s", ", ".join(ops_of(diagnosis)) or "no node")
            self.attempts.faults.append(diagnosis)
            self.held.append(draft)
            self.attempts.renew()

    def untouched(self, before: Draft, after: Draft, diagnosis: Diagnosis) -> bool:
        """Whether the culprit was there before the last steps."""
        old = {(identity(node), node.op_type) for node in graphs.walk(before.model.graph.node)}
        new = ((identity(node), node.op_type) for node in graphs.walk(after.model.graph.node))
        return all(each in old for each in new if each[0] in diagnosis.culprit)

    def next_fault(self, problem: Problem, draft: Draft, verdict: Verification) -> Diagnosis | None:
        if problem is self.whole:
            log.info("The model still fails; cutting the graph down")
        found = self.attempts.fault_of(problem, draft, verdict)
        if not (found and found.unfinished):
            return found
        if problem is not self.whole:
            return None
        # The time is up. A failure that is none of the known ones shows that the last was cured.
        known = (each.failure.symptom for each in self.attempts.faults)
        if verdict.failed and not any(matches(symptom, found.failure.symptom) for symptom in known):
            self.keep(draft, verdict.failed, found.failure, self.most_cured + 1)
        raise OutOfTime

    def from_given(self, problem: Problem, cured: Draft, verdict: Verification) -> Solved:
        """Fixing sizes or parameters often makes the steps before it needless."""
        first = cured.steps[: bool(problem.noisy)]
        rest = tuple(itertools.dropwhile(lambda step: not step.rule.given, cured.steps))
        shorter = [first + rest] if rest and len(first + rest) < len(cured.steps) else []
        with contextlib.suppress(OutOfTime, Spent):
            for made in drafts(self.engine, problem.original, shorter):
                draft = patched(self.engine, problem.original, made)
                if (
                    not (now := self.attempts.judge(problem, draft)).failed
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


def _keeps_missing_op(fault: Diagnosis, draft: Draft) -> bool:
    """Whether a step on sizes left the node of an op that the backend lacks, which needs no trial."""
    rule = draft.steps[-1].rule
    if not (fault.failure.symptom.lacks_op and (rule.family == "sizes" or rule.given == "shapes")):
        return False
    nodes = {(identity(node), node.op_type) for node in graphs.walk(draft.model.graph.node)}
    return any((name, op) in nodes for name in fault.culprit for op in ops_of(fault))


def _is_random(fault: Diagnosis) -> bool:
    return not graphs.RANDOM.isdisjoint(ops_of(fault))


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
    walk = _Walk(engine, Attempts(engine, [diagnosis]), tell)
    walk.attempts.renew()
    stopped = None
    try:
        steps = [(Step(catalogue()["noise_as_input"]),)] if View(model).random else []
        noise = next(drafts(engine, model, steps), None)
        problem = problem_of(engine, model, feeds, noise)
        if solved := walk.start(problem, noise):
            cured, verdict = walk.from_given(problem, *solved)
            final = walk.with_own_noise(problem, cured, feeds)
            rewrite = deliver(engine, problem, final, verdict, "backend")
            if walk.partial:
                shutil.rmtree((engine.folder / walk.partial[0].script).parent)
            return replace(walk.so_far(), rewrite=rewrite, script=final.script, tried=(), partial=None)
    except (Incurable, OutOfTime):
        pass
    except Spent:
        stopped = OUT_OF_TRIALS
    except NotRun as error:
        stopped = str(error)
    # Whatever the budget's end cuts short looks like a rule that does not apply, or a reference that fails.
    return walk.so_far(OUT_OF_TIME if engine.spent else stopped or (walk.partial and NO_CURE))

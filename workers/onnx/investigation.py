"""One ONNX model on one started backend: its run, its findings and a rewrite."""

import contextlib
import dataclasses
import itertools
import logging
import platform
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np
import onnx
from msgspec.structs import replace

from runners.calls.outcome import Outcome
from runners.errors import NotRun
from runners.spec import Values
from runners.symptom import SymptomKind, matches
from workers.contracts.observation import Gap, Observation, Run, not_run
from workers.contracts.subject import Assignment, Claim
from workers.contracts.symptom import reported
from workers.contracts.text import quoted
from workers.onnx.diagnosis import gaps, hangs, repeats
from workers.onnx.diagnosis.diagnose import Diagnosis, explain
from workers.onnx.diagnosis.examine import Examination, examine_sample
from workers.onnx.diagnosis.failure import Failure, failure_of
from workers.onnx.diagnosis.finding import Written, finding_of
from workers.onnx.diagnosis.optimizers import cures, examine_with
from workers.onnx.diagnosis.sample import Sample, imposed_shapes
from workers.onnx.engine import Engine
from workers.onnx.graph.cut import Cut
from workers.onnx.graph.inputs import LEADING_SIZES, SIZES, make_inputs
from workers.onnx.graph.shapes import Shapes, at_shapes, sizes_of
from workers.onnx.graph.view import free_inputs
from workers.search.budget import OUT_OF_TIME, OutOfTime

log = logging.getLogger(__name__)

# Sets of inputs that are made up for a report that has none. A run for the table takes one.
SETS = 3
# A first dimension grows no further once the inputs hold this many values: a trace keeps every tensor.
MOST_BATCHED = 1 << 20
# From this many on, every tensor is kept only once there is a failure: a recording's take a gigabyte.
MOST_TRACED = 1 << 17
# A decoder has two more inputs for each layer.
MOST_SHAPES = 64
PROCESSORS = {"aarch64": "arm64", "amd64": "x86_64"}


@dataclass(frozen=True)
class ModelResult:
    observation: Observation
    feeds: Values  # with which the model failed, or passed
    failure: Failure | None = None
    minimal: Cut | None = None


def _elements(feeds: Values) -> int:
    return sum(getattr(each, "size", 0) for each in feeds.values())


def _samples(
    engine: Engine, model: onnx.ModelProto, given: Values, shapes: Shapes, sets: int, traced: bool
) -> list[Sample]:
    """At the first size that the model accepts. The backend starts on them while that is found out."""
    sizes = {**sizes_of(model, shapes), **(engine.options.get("free_dimensions") or {})}
    stated = {**shapes, **imposed_shapes(engine.options)}

    def at(size: int, leading: int = 1) -> list[Sample]:
        made = (make_inputs(model, seed, size, given, sizes, stated, leading) for seed in range(sets))
        return [Sample(engine, model, feeds, traced and _elements(feeds) < MOST_TRACED) for feeds in made]

    def others() -> Iterator[list[Sample]]:
        with contextlib.suppress(NotRun):  # They grew too large.
            yield from map(at, SIZES[1:])
        for leading in LEADING_SIZES:
            for size in dict.fromkeys((SIZES[0], leading)):
                with contextlib.suppress(NotRun):
                    samples = at(size, leading)
                    if _elements(samples[0].feeds) <= MOST_BATCHED:
                        yield samples

    outcomes: list[Outcome] = []

    def run(samples: list[Sample]) -> None:
        with contextlib.suppress(NotRun, OutOfTime):  # The same trial raises it again when it is examined.
            outcomes.append(engine.trial(model, *(sample.feeds for sample in samples)))

    first = at(SIZES[0])
    backend = threading.Thread(target=run, args=(first,), daemon=True)
    backend.start()
    resizable = first[0].dynamic and not given.keys() >= {each.name for each in free_inputs(model.graph)}
    candidates = itertools.chain([first], others() if resizable else ())
    chosen = next((samples for samples in candidates if samples[0].sound), first)
    if chosen[0].traced:
        _ = chosen[0].trace
    backend.join()
    if chosen is not first:
        outcomes.clear()
        run(chosen)
    if sets > 1 and outcomes and outcomes[0].status == "hang":
        # If it is only slow, this raises, and saves waiting again for each set.
        hangs.proved(chosen[0], failure_of(outcomes[0], chosen[0].view))
    return chosen


def _from_our_nan(examined: Examination) -> bool:
    """Whether made-up inputs drove the model out of its domain before the culprit."""
    located = examined.located if examined.outcome.status == "pass" else None
    feeds = located.cut.feeds.values() if located else ()
    return any(isinstance(v, np.ndarray) and v.dtype.kind == "f" and np.isnan(v).any() for v in feeds)


def _first_failure(
    samples: list[Sample], made_up: Collection[str], exported: Values | None, thorough: bool
) -> Examination:
    """The first sample that fails, or else the first whose values are in doubt, or that passes."""
    passed: list[Examination] = []
    for sample in samples:
        if passed and not sample.sound:
            continue
        examined = examine_sample(sample, made_up, exported, thorough and not passed)
        if made_up and _from_our_nan(examined):
            examined = Examination(sample, examined.outcome, made_up=made_up, checked=False)
        if examined.failure:
            return examined
        passed.append(examined)
    doubted = [each for each in passed if each.notes and not each.checked]
    return next((each for each in (*doubted, *passed) if each.checked or each.notes), passed[0])


def run_of(examined: Examination, pool: str) -> Run:
    engine, outcome, machine = examined.sample.engine, examined.outcome, platform.machine().lower()
    fails = examined.failure and (examined.failure.kind != "invalid-model" or outcome.status != "pass")
    sample, on_cpu = examined.sample, set(outcome.told.on_cpu)
    arrays = [(name, value) for name, value in sample.feeds.items() if isinstance(value, np.ndarray)]
    return Run(
        backend=engine.backend.name,
        version=engine.version,
        pool=pool,
        outcome="fails" if fails else "passes",
        device=outcome.told.device,
        stage=outcome.stage,
        processor=PROCESSORS.get(machine, machine),
        values_checked=examined.checked and bool(fails or not examined.failure),
        on_cpu=outcome.told.on_cpu,
        ops_on_cpu=dict(
            Counter(node.op_type for node in sample.view.nodes if node.name in on_cpu).most_common()
        ),
        shapes={name: value.shape for name, value in arrays[:MOST_SHAPES]},
        dynamic=sample.dynamic,
        not_finite=gaps.not_finite(outcome.outputs[0]) if outcome.outputs and not fails else (),
        notes=(*dict.fromkeys(outcome.told.notes), *(() if examined.failure else examined.notes)),
    )


def _second_look(
    passed: Examination, claim: Claim, exported: Values | None, seen: Values | None
) -> tuple[Examination, tuple[Gap, ...]]:
    """Whether a pass survives being repeated, and if so how far it is from what others computed."""
    sample, actual = passed.sample, passed.outcome.outputs[0]
    unrepeated = gaps.unrepeated(sample, actual, seen) if seen else None
    runs = repeats.MANY_RUNS if unrepeated else repeats.usual_runs(passed.outcome)
    examined = repeats.repeated(passed, runs, reported(claim))
    if examined.failure:
        return examined, ()
    found: list[Gap] = []
    if unrepeated:
        found.append(unrepeated)
        note = (
            f"The report's script got {unrepeated.got} in `{unrepeated.output}` where {unrepeated.wanted} "
            "is right, but running the model again did not repeat that."
        )
        examined = dataclasses.replace(examined, checked=False, notes=(*examined.notes, note))
    if "mismatch" in (claim.complaint, claim.told):
        found += gaps.from_witnesses(sample, actual, exported)
    return examined, tuple(found)


def _variants(sample: Sample, pool: str) -> Iterator[Run]:
    engine = sample.engine
    backend = engine.backend
    alternatives = backend.alternatives(engine.options) if backend.alternatives else {}
    for label, options in alternatives.items():
        try:
            run = run_of(examine_with(sample, options), pool)
        except NotRun as reason:
            run = not_run(backend.name, engine.version, pool, str(reason))
        yield replace(run, variant=label)


def _how(failure: Failure) -> str:
    gist = next(iter(failure.message.splitlines()), "")
    return f"saying {quoted(gist[:200])}" if gist else f"with a {failure.kind}"


def _texts(*written: Written) -> dict[str, str]:
    return {path: text for each in written for path, text in each.texts.items()}


def _with_cures(found: Observation, whole: Sample, written: Written, diagnosis: Diagnosis) -> Observation:
    from workers.onnx.rewriting.search import RewriteSearch, find_rewrite  # Its rules are slow to import.

    engine, first = whole.engine, found.findings[0]
    with contextlib.suppress(OutOfTime):
        settings = cures(whole, first.optimizers) if written.optimized else iter(())
        first = replace(first, settings=tuple(itertools.islice(settings, 1)))
    later: list[Written] = []

    def observed(search: RewriteSearch) -> Observation:
        later.extend(
            finding_of(engine, each, len(whole.view.units)) for each in search.uncovered[len(later) :]
        )
        findings = (first, *(each.finding for each in later))
        return search.added_to(replace(found, findings=findings, texts={**found.texts, **_texts(*later)}))

    log.info("Looking for a rewrite")
    return observed(
        find_rewrite(engine, whole.model, whole.feeds, diagnosis, lambda s: engine.tell(observed(s)))
    )


def investigate_model(
    engine: Engine,
    assignment: Assignment,
    model: onnx.ModelProto,
    given: Values,
    exported: Values | None = None,
    meanwhile: Callable[[], None] = lambda: None,
    seen: Values | None = None,
) -> ModelResult:
    """Inputs that are not `given` are made up. Raises NotRun and OutOfTime where nothing was learnt.

    `meanwhile` is called once the guests have started, after which only one of them works at a time.
    `seen` is what the report's script got from this same release on the `given` inputs.
    """
    asked, started = assignment.asked, engine.trials
    own, given = given, at_shapes(model, given, assignment.shapes)
    names = (each.name for each in free_inputs(model.graph))
    made_up = [name for name in names if name not in own or own[name] is not given[name]]
    if made_up:
        exported = seen = None
    engine.warnings = tuple(one for one in reported(assignment.claim) if one.kind == SymptomKind.WARNING)
    samples = _samples(
        engine, model, given, assignment.shapes, SETS if made_up and asked else 1, traced=asked
    )
    meanwhile()
    examined = _first_failure(samples, made_up, exported, thorough=asked)
    apart: tuple[Gap, ...] = ()
    if asked and not examined.failure:
        examined, apart = _second_look(examined, assignment.claim, exported, seen)
    whole, failure = samples[0].with_feeds({**samples[0].feeds, **examined.sample.feeds}), examined.failure
    run = replace(run_of(examined, assignment.pool), asked=asked, made_up_inputs=bool(made_up), gaps=apart)
    # For the table an error is only reduced if it names no op, as when the release is too old for the model.
    if not failure or not (
        asked or (failure.kind == "error" and failure.stage != "run" and not failure.symptom.ops)
    ):
        return ModelResult(Observation(runs=(run,), log=examined.outcome.log if failure else ""), whole.feeds)

    if asked:
        engine.tell(
            Observation(
                runs=(replace(run, reason=f"it fails, {_how(failure)}, and no culprit had been found"),)
            )
        )
    diagnosis = explain(examined, failure)
    # A release that is too old for the model's format tests nothing, unless that is the very complaint.
    if diagnosis.too_new and not any(matches(one, failure.symptom) for one in reported(assignment.claim)):
        raise NotRun(diagnosis.whole_graph)
    if not asked:
        return ModelResult(Observation(runs=(run,)), whole.feeds)
    written = finding_of(engine, diagnosis, len(whole.view.units))
    finding = replace(written.finding, trials=engine.trials - started)
    found = Observation(runs=(run,), findings=(finding,), texts=_texts(written), log=examined.outcome.log)
    engine.tell(found)
    if diagnosis.unfinished:
        found = replace(found, stopped=OUT_OF_TIME)
    elif diagnosis.minimal:
        with contextlib.suppress(OutOfTime):
            found = replace(found, runs=(run, *_variants(whole, assignment.pool)))
        if assignment.rewrite and failure.kind != "warning":
            found = _with_cures(found, whole, written, diagnosis)
            engine.tell(found)
    return ModelResult(found, whole.feeds, diagnosis.failure, written.minimal)

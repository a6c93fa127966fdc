"""Turns the limits that a model breaks into static findings, and looks for a rewrite that clears them."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx
from msgspec.structs import replace

from runners import backends
from runners.devices import apple
from runners.errors import NotInstallable, NotRun
from runners.formats import wire
from runners.host import Host
from runners.spec import Access
from workers.contracts.observation import Finding, Observation, not_run
from workers.contracts.subject import Assignment
from workers.onnx.diagnosis.describe import describe, neighbours
from workers.onnx.diagnosis.diagnose import diagnose
from workers.onnx.engine import start_engine
from workers.onnx.graph import files
from workers.onnx.graph.cut import Trace
from workers.onnx.graph.shapes import at_shapes
from workers.onnx.graph.view import View, identity
from workers.onnx.investigation import investigate_model
from workers.onnx.limits import relevance
from workers.onnx.limits.limit import Breach, Survey
from workers.onnx.limits.platforms import PLATFORMS, ReportedModel
from workers.onnx.limits.typed import Typed
from workers.search.budget import OutOfTime

log = logging.getLogger(__name__)

# A finding gives its first place in full, and names this many of the others.
NAMED = 5


def _origins(original: View, view: View, nodes: Sequence[int]) -> list[int]:
    """The nodes of the model itself, behind some that the optimizers may have renamed or fused."""
    found = []
    for node in (view.nodes[at] for at in nodes):
        namesakes = [at for at, each in enumerate(original.nodes) if node.name and each.name == node.name]
        makers = [original.producer[name] for name in node.output if name in original.producer]
        found += (namesakes if len(namesakes) == 1 else makers)[:1]
    return list(dict.fromkeys(found))


def _finding(reported: ReportedModel, view: Typed, trace: Trace, breaches: Sequence[Breach]) -> Finding:
    first, limit = breaches[0], breaches[0].limit
    units = _origins(trace.view, view, first.nodes)
    notes = [f"Upstream states the limit in `{limit.source}`."]
    if others := list(dict.fromkeys(f"`{b.tensor}`" for b in breaches if b.tensor != first.tensor)):
        more = f" and {len(others) - NAMED} more" if len(others) > NAMED else ""
        notes.append(f"The same holds for {', '.join(others[:NAMED])}{more}.")
    return Finding(
        backend=reported.engine.backend.name,
        version=reported.engine.version,
        evidence="static",
        kind=limit.kind,
        message=first.message,
        stage=limit.stage,
        signature=limit.name,
        culprit=tuple(describe(trace, unit) for unit in units),
        neighbours=neighbours(trace, units),
        fatal=limit.fatal,
        says=limit.says,
        notes=tuple(notes),
    )


def _conversion_fails(reported: ReportedModel, model: onnx.ModelProto) -> bool:
    if not reported.converts:
        return False
    outcome = reported.engine.trial(model, {}, until="convert")
    if outcome.status == "fault":
        raise NotRun(outcome.message)
    return outcome.status != "pass"


def _faulty(reported: ReportedModel, model: onnx.ModelProto) -> list[str]:
    """The nodes that the converter refuses, or else those that break a fatal limit."""
    whole, names = View(model), list[str]()
    with contextlib.suppress(NotRun):
        if _conversion_fails(reported, model):
            diagnosis = diagnose(reported.engine, model, reported.feeds)
            names = list(diagnosis.culprit if diagnosis else ())
        else:
            view, survey = PLATFORMS[reported.engine.backend.name](reported, model)
            if not survey.fatal:
                return []
            blamed = _origins(whole, view, [at for breach in survey.fatal for at in breach.nodes])
            names = [identity(whole.nodes[at]) for at in blamed]
    # A fault that no node can be blamed for must not look like a cure.
    return names or [identity(node) for node in whole.nodes]


def _with_a_rewrite(reported: ReportedModel, found: Observation) -> Observation:
    from workers.onnx.rewriting.static import find_static_rewrite  # Its rules take a while to import.

    log.info("Looking for a rewrite")
    with contextlib.suppress(OutOfTime, NotRun):
        engine, model, feeds = reported.engine, reported.model, reported.feeds
        return find_static_rewrite(engine, model, feeds, lambda draft: _faulty(reported, draft)).added_to(
            found
        )
    return found


def _why_not_run(reported: ReportedModel) -> str:
    backend = reported.engine.backend
    if "macos-arm" not in backend.pools:
        return "whichop cannot run this API, and only checked its limits"
    if backend.run is None:
        return "it converts torch and MIL programs, not ONNX, so only Core ML's limits were checked"
    return f"it converts, and compiling it {apple.NO_MAC}" if reported.converts else f"it {apple.NO_MAC}"


def _surveyed(assignment: Assignment, reported: ReportedModel) -> Observation:
    engine, claim = reported.engine, assignment.claim
    view, survey = PLATFORMS[engine.backend.name](reported, reported.model)
    run = not_run(engine.backend.name, engine.version, assignment.pool, _why_not_run(reported))
    fatal = [f"It would fail. {breach.message}" for breach in survey.fatal[:1] if not assignment.asked]
    divided = survey.slowest.message.splitlines() if survey.slowest else survey.notes[:1]
    run = replace(run, forecast=(*fatal, *divided))
    if not (answers := relevance.answers(survey, claim)):
        clear = "The model breaks none of the fatal limits that whichop knows."
        return Observation(runs=(replace(run, notes=(clear, *survey.notes)),))
    # Without the reporter's inputs, shapes are those that the platform sees: an open one is often the fault.
    trace = Trace(View(reported.model), reported.values(reported.model), view.types, ())
    first, *rest = (_finding(reported, view, trace, breaches) for breaches in answers)
    return Observation(runs=(run,), findings=(_in_context(first, survey, claim.error), *rest))


def _in_context(finding: Finding, survey: Survey, error: str | None) -> Finding:
    context = (*relevance.harmless(survey, error), *survey.notes) if finding.fatal else survey.notes
    return replace(
        finding, notes=(*finding.notes, *(note for note in context if note not in finding.message))
    )


@contextlib.contextmanager
def _started(assignment: Assignment, version: str, folder: Path, host: Host) -> Iterator[ReportedModel]:
    """The reporter's release is started where it shows something: how it converts, or optimizes."""
    subject, backend = assignment.subject, backends.find(assignment.target.backend)
    options = assignment.options_for(backend.family)
    path, started = folder / subject.path, backend.run is not None
    arguments = (host, dataclasses.replace(backend, access=Access), version, folder, path, options)
    with contextlib.ExitStack() as stack:
        try:
            engine = stack.enter_context(start_engine(*arguments, assignment.seconds, started))
        except NotInstallable as error:
            log.info("Going on without that release: %s", error)
            started = False
            engine = stack.enter_context(start_engine(*arguments, assignment.seconds, run=False))
        given = wire.load(folder / subject.inputs) if subject.inputs else {}
        model = files.load(path)
        given = at_shapes(model, given, assignment.shapes)
        yield ReportedModel(engine, started, model, given, assignment.claim.error, assignment.shapes)


def predicted(assignment: Assignment, version: str, folder: Path, host: Host) -> Observation:
    """Raises NotRun and OutOfTime."""
    with _started(assignment, version, folder, host) as reported:
        if _conversion_fails(reported, reported.model):
            # Its rewrite cannot be run without a Mac either, so it is sought as for a limit.
            unaided = replace(assignment, rewrite=False)
            found = investigate_model(reported.engine, unaided, reported.model, reported.given).observation
        else:
            log.info("Checking the model against the limits of %s", reported.engine.backend.title)
            found = _surveyed(assignment, reported)
        curable = any(each.fatal and each.culprit and each.kind != "invalid-model" for each in found.findings)
        return _with_a_rewrite(reported, found) if assignment.rewrite and curable else found

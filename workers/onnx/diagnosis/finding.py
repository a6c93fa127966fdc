"""A diagnosis as a finding: its nodes described, its optimizer named, its repro written and run."""

import contextlib
import dataclasses
import logging
from dataclasses import dataclass, field

from msgspec.structs import replace

from workers.contracts.observation import Finding
from workers.contracts.source import of_optimizers, raised_at
from workers.onnx.diagnosis import regression, repro
from workers.onnx.diagnosis.describe import describe, neighbours
from workers.onnx.diagnosis.diagnose import Diagnosis
from workers.onnx.diagnosis.optimizers import guilty_optimizers
from workers.onnx.diagnosis.repeats import keep_dirty_if_it_matters
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.diagnosis.shrinking import shrunk
from workers.onnx.engine import Engine
from workers.onnx.graph.cut import Cut
from workers.onnx.graph.files import self_contained
from workers.onnx.graph.view import identity
from workers.search.budget import OutOfTime

log = logging.getLogger(__name__)

# A crash is flaky unless it comes back in this many more runs.
CRASH_REPEATS = 2
# An importer's error can quote a whole weight.
MAX_MESSAGE = 4000


@dataclass(frozen=True)
class Written:
    finding: Finding
    texts: dict[str, str] = field(default_factory=dict)  # of its repro and its tests, by path
    minimal: Cut | None = None  # as it was written
    optimized: bool = False  # it passes with optimizations off


def _described(engine: Engine, diagnosis: Diagnosis) -> Finding:
    failure, trace = diagnosis.failure, diagnosis.trace
    guilty = set(diagnosis.culprit) - set(diagnosis.carriers)
    units = [i for i, node in enumerate(trace.view.nodes) if identity(node) in guilty]
    inside = " > ".join(f"{node.op_type} {node.name}".strip() for node in diagnosis.outer) or None
    notes = diagnosis.notes
    if engine.dirty_runs:
        when = (
            "on memory that is not blank"
            if engine.dirty_runs == 1
            else f"on run {engine.dirty_runs} of a session"
        )
        notes += (f"It shows {when}. The first run of a new process can look right.",)
    return Finding(
        backend=engine.backend.name,
        version=engine.version,
        evidence="executed",
        kind=failure.kind,
        message=failure.message[:MAX_MESSAGE],
        error=failure.error and failure.error[:MAX_MESSAGE],
        stage=failure.stage,
        signature=failure.symptom.signature if failure.symptom.lines else failure.kind,
        culprit=tuple(describe(trace, unit, inside) for unit in units),
        whole_graph=diagnosis.whole_graph,
        neighbours=neighbours(trace, units),
        source=raised_at(engine.backend, failure.frames, failure.message) if failure.kind == "error" else (),
        unfinished=diagnosis.unfinished,
        notes=notes,
    )


def finding_of(engine: Engine, diagnosis: Diagnosis, of_nodes: int) -> Written:
    failure = diagnosis.failure
    if failure.kind == "mismatch" and diagnosis.minimal and not failure.or_wrong_values:
        with contextlib.suppress(OutOfTime):
            keep_dirty_if_it_matters(Sample.of(engine, diagnosis.minimal))
    finding = _described(engine, diagnosis)
    log.info(
        "Found the culprit: %s", diagnosis.whole_graph or ", ".join(node.op for node in finding.culprit[:8])
    )
    written = Written(finding)
    if diagnosis.minimal is None or not (model := self_contained(diagnosis.minimal.model, engine.models)):
        return written
    real = Cut(model, diagnosis.minimal.feeds)
    with contextlib.suppress(OutOfTime):
        # At other sizes a stray write lands elsewhere, and can even deadlock the allocator.
        kept = diagnosis.unfinished or failure.kind == "hang" or failure.or_wrong_values
        small = real if kept else shrunk(engine, failure, real)
        for cut in [real] if small is real else [small, real]:
            if made := repro.write(engine, failure, cut, of_nodes):
                written = Written(replace(finding, minimal=made[0]), {made[0].script: made[1]}, cut)
                break
        # The repro's run was the repeat that confirms any other failure.
        repeats = CRASH_REPEATS if failure.kind == "crash" or not written.minimal else 0
        strictly = dataclasses.replace(failure, or_wrong_values=False)
        flaky = not all(strictly.shown_by(engine, cut, again=True) for _ in range(repeats))
        searched = not (flaky or diagnosis.whole_graph or failure.kind == "hang")
        optimizers = guilty_optimizers(engine, failure, cut) if searched else None
        notes = finding.notes
        if optimizers == ():
            notes += ("It passes with graph optimizations off, and no one optimizer is to blame.",)
        source = finding.source + of_optimizers(engine.backend, engine.version, optimizers or ())
        finding = replace(
            written.finding, flaky=flaky, optimizers=optimizers or (), source=source, notes=notes
        )
        written = Written(finding, written.texts, written.minimal, optimizers is not None)
        if finding.minimal and finding.culprit and not (flaky or diagnosis.unfinished):
            tests, texts = regression.write(engine, failure, cut, finding.minimal)
            finding = replace(finding, minimal=replace(finding.minimal, tests=tests))
            written = dataclasses.replace(written, finding=finding, texts=written.texts | texts)
    return written

"""One way in which a backend fails, and whether another model fails in that same way."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from runners import symptom
from runners.calls.outcome import Outcome
from runners.formats import graphs
from runners.spec import Options
from runners.symptom import HEAD, WORD, Symptom, is_warning, matches
from workers.contracts.observation import FindingKind
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.engine import Engine
from workers.onnx.graph.cut import Cut
from workers.onnx.graph.view import View, identity

# What an engine calls the file that it gives to a trial.
_TRIAL_FILE = re.compile(r"[\w./-]{0,200}whichop-[0-9a-f]+\.onnx")
_TIME_STAMP = re.compile(r"^\d{4}-\d\d-\d\d[ T][\d:.]+ ")
_FUSED = re.compile(r"(_nchwc|_token_\d+|/\w+/?)$")
_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)')


@dataclass(frozen=True)
class Failure:
    kind: FindingKind
    message: str
    stage: str | None
    symptom: Symptom
    names: frozenset[str] = frozenset()  # of the model's nodes and tensors, which messages may quote
    ops: frozenset[str] = frozenset()
    or_wrong_values: bool = False  # for memory corruption: wrong values count as the same failure
    error: str | None = None  # for an invalid model: what the backend raised
    frames: tuple[str, ...] = ()  # of its traceback
    converting: str | None = None  # the node that an importer was at when it raised
    named: frozenset[str] = frozenset()  # the nodes that the message names

    def is_like(self, outcome: Outcome, view: View) -> bool:
        """A pass is no failure, and neither is a fault of ours."""
        if outcome.status in ("pass", "fault"):
            return False
        return matches(self.symptom, symptom_of(outcome, self.names | view.names, self.ops | view.ops))

    def shown_by(self, engine: Engine, cut: Cut, again: bool = False) -> bool:
        if self.kind == "mismatch":
            outcome = engine.trial(cut.model, cut.feeds, again=again)
            return outcome.status == "pass" and bool(Sample.of(engine, cut).wrong(outcome.outputs[0]))
        if self.kind == "warning":
            outcome = engine.trial(cut.model, cut.feeds, again=again)
            return outcome.status == "pass" and bool(warning_of(outcome, View(cut.model), [self.symptom]))
        # A crash can come late, so its stage says little.
        until = None if self.kind == "crash" else self.stage
        outcome = engine.trial(cut.model, cut.feeds, until=until, again=again)
        if outcome.status == "pass":
            return self.or_wrong_values and bool(Sample.of(engine, cut).wrong(outcome.outputs[0]))
        return self.is_like(outcome, View(cut.model))

    def shown_in_place(self, engine: Engine, cut: Cut) -> bool:
        """At the node where the whole model fails, since a cut can make the same error at a healthy one."""
        view = View(cut.model)
        if (self.converting and self.converting not in view.producer) or not self.shown_by(engine, cut):
            return False
        if not (self.converting or self.named):
            return True
        there = failure_of(engine.trial(cut.model, cut.feeds, until=self.stage), view)
        if self.converting:
            return there.converting == self.converting
        return not there.named or not self.named.isdisjoint(there.named)


def units_named(view: View, words: Iterable[str]) -> list[int]:
    """The nodes that are, or hold, those with these names or outputs."""
    if not (wanted := [word for word in words if word]):
        return []
    nodes = {
        name: unit
        for unit in view.units
        for node in graphs.walk([view.nodes[unit]])
        for name in (*node.output, node.name)
    }
    # A fused node takes its name from one that it replaced.
    found = (nodes.get(word, nodes.get(_FUSED.sub("", word))) for word in wanted)
    return list(dict.fromkeys(unit for unit in found if unit is not None))


def words_of(message: str) -> list[str]:
    """Those that may be names. Numbers are sizes more often than names."""
    head = message[: 4 * HEAD]
    words = [word.rstrip(".:") for word in WORD.findall(head)]
    words += [quoted for _, quoted in re.findall(r"(['\"])(.+?)\1", head)]
    return [word for word in words if not word.isdecimal()]


def symptom_of(outcome: Outcome, names: Collection[str], ops: Collection[str]) -> Symptom:
    """Of a trial that did not pass. `names` are the model's nodes and tensors, and `ops` its op types."""
    if outcome.status != "error":
        kind = symptom.SymptomKind.CRASH if outcome.status == "crash" else symptom.SymptomKind.HANG
        return symptom.observed(kind, outcome.message, stage=outcome.stage, cause=outcome.signal)
    found = symptom.observed(
        symptom.SymptomKind.ERROR,
        outcome.message,
        stage=outcome.stage,
        cause=outcome.exception,
        names=names,
        ops=ops,
    )
    # An optimizer's op, such as FusedConv, stands for the model's op that it is named after.
    replaced = {op for named in found.ops.difference(ops) for op in ops if op in named}
    found = replace(found, ops=found.ops | replaced)
    # With a status code it comes from native code, through one line of Python that says nothing.
    if found.place or found.status:
        return found
    frames = [frame for frame in _FRAME.findall(outcome.log) if "runners/" not in frame[0]]
    return replace(found, place=f"{frames[-1][0].rpartition('/')[2]}:{frames[-1][1]}") if frames else found


def failure_of(outcome: Outcome, view: View) -> Failure:
    """For an error, a crash or a hang."""
    kind: FindingKind = (
        "crash" if outcome.status == "crash" else "hang" if outcome.status == "hang" else "error"
    )
    message = _TRIAL_FILE.sub("model.onnx", outcome.message.strip()) or outcome.exception or ""
    seen = symptom_of(outcome, view.names, view.ops)
    failure = Failure(kind, message, outcome.stage, seen, view.names, view.ops, frames=outcome.told.frames)
    if kind != "error":
        return failure
    # A check of all ops, made before any is converted, leaves its loop at the last node.
    held = [view.nodes[unit] for unit in units_named(view, outcome.told.hints[:1])]
    at = next((n for n in held if not seen.ops or symptom.op_key(n.op_type) in seen.ops), None)
    titles = {node.name for node in graphs.walk(view.nodes)} - view.ops
    named = units_named(view, (word for word in words_of(outcome.message) if word in titles))
    return replace(
        failure,
        converting=identity(at) if at else None,
        named=frozenset(identity(view.nodes[unit]) for unit in named),
    )


def warning_of(outcome: Outcome, view: View, wanted: Sequence[Symptom]) -> Failure | None:
    """The first line of a trial's log that is one of these warnings."""
    for line in filter(is_warning, outcome.log.splitlines() if wanted else ()):
        message = _TRIAL_FILE.sub("model.onnx", _TIME_STAMP.sub("", line.strip()))
        seen = symptom.observed(symptom.SymptomKind.WARNING, message, names=view.names, ops=view.ops)
        if any(matches(one, seen) for one in wanted):
            return Failure("warning", message, None, seen, view.names, view.ops)
    return None


def mismatch(message: str) -> Failure:
    return Failure("mismatch", message, "run", Symptom(symptom.SymptomKind.MISMATCH))


def invalid(violation: str, error: Failure | None) -> Failure:
    stage, message = (error.stage, error.message) if error else ("run", None)
    return Failure("invalid-model", violation, stage, Symptom(symptom.SymptomKind.UNKNOWN), error=message)


def passes(engine: Engine, cut: Cut, options: Options) -> bool:
    """Whether it runs with these options, and gives what the references do."""
    outcome = engine.trial(cut.model, cut.feeds, options=options)
    if outcome.status != "pass" or warning_of(outcome, View(cut.model), engine.warnings):
        return False
    return not Sample.of(engine, cut).wrong(outcome.outputs[0])

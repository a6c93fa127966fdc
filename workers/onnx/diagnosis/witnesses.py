"""Who is right about one node. Blame needs two independent witnesses that agree.

Those witnesses must also outnumber those that side with the backend. The toolbox's onnxruntime does not count
in favour of a backend that shares its kernels. When nothing settles a node, the run passes with
`values_checked` false.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from runners import backends
from runners.calls import toolbox
from runners.calls.runner import Runner
from runners.errors import NotRun
from runners.formats import graphs
from runners.spec import Backend, Values
from workers.onnx.diagnosis.noise import is_rounding
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.diagnosis.unspecified import why_allowed
from workers.onnx.engine import Engine
from workers.onnx.graph.files import array
from workers.onnx.graph.view import identity
from workers.search.comparison import differences

ORT, REFERENCE, BODY, KERNEL = "onnxruntime", "reference", "function body", "other kernel"
INFERENCE, EXPORTER = "shape inference", "exporter"
TITLES = {
    ORT: f"unoptimized onnxruntime {toolbox.RELEASE}",
    REFERENCE: "ONNX's reference",
    BODY: "the standard's function body",
    KERNEL: "onnxruntime's kernel for another type",
    INFERENCE: "ONNX's shape inference",
    EXPORTER: "the exporting framework",
    **{backend.name: backend.title for backend in backends.every() if backend.witness},
}
# The reference runs a convolution of a real image in a few seconds.
WITNESS_SECONDS = 40
# Every passing run on onnxruntime pays this, so the dearest nodes may go unchecked.
AUDIT_SECONDS = 10
# In a larger graph, one node stands for all that have its op, attributes and kinds of input.
AUDITED_WHOLE = 200
# Each disputed op is put to all witnesses.
MOST_DISPUTES = 6


@dataclass(frozen=True)
class Ruling:
    verdict: Literal["wrong", "allowed", "open"]
    note: str = ""


def shares_reference_kernels(engine: Engine) -> bool:
    """Whether the backend has the kernels, and so the bugs, of the toolbox's onnxruntime."""
    return engine.backend.kernels == ORT


def replay(
    sample: Sample, indices: Sequence[int], values: Values, witness: str, seconds: float = WITNESS_SECONDS
) -> list[Values | None]:
    """Each node alone on these values. None where the witness has no opinion."""
    read = {name: values[name] for i in indices for name in sample.view.reads[i] if name in values}
    with sample.engine.saved(sample.model) as path, contextlib.suppress(NotRun):
        return sample.engine.toolbox.replay(path, indices, read, witness, seconds, sample.engine.remaining())
    return [None] * len(indices)


def _as_typed(answer: Values, signature: dict[str, Any]) -> Values:
    """The reference often computes in numpy's choice of type rather than the standard's."""
    return {
        name: value.astype(signature[name][0])
        if name in signature and isinstance(value, np.ndarray) and value.dtype.kind in "fiub"
        else value
        for name, value in answer.items()
    }


def _fits(answer: Values, signature: dict[str, Any]) -> bool:
    return all(
        isinstance(value := answer.get(name), np.ndarray)
        and value.dtype.name == dtype
        and shape in (None, list(value.shape))
        for name, (dtype, shape) in signature.items()
    )


def _listed(witnesses: Sequence[str]) -> str:
    *others, last = (TITLES[name] for name in witnesses)
    return f"{', '.join(others)} and {last}" if others else last


def rule(sample: Sample, actual: Values, exporter_agrees: bool = False) -> Ruling:
    """On a case of one node whose outputs on a backend were `actual`.

    Where the toolbox's onnxruntime is outvoted, the job computes that op with the reference from then on.
    """
    engine, view, values = sample.engine, sample.view, sample.trace.values
    index = view.units[-1]
    signature: dict[str, Any] = {}
    with engine.saved(sample.model) as path, contextlib.suppress(NotRun):
        signature = engine.toolbox.signature(
            path, index, {n: values[n] for n in view.reads[index] if n in values}
        )
    answers: dict[str, Values] = {}
    for witness in (ORT, REFERENCE, BODY, KERNEL):
        if len(answers) == 2 and _unanimous(sample, answers, actual):
            break
        if answer := replay(sample, [index], values, witness)[0]:
            answers[witness] = _as_typed(answer, signature)
    ruling = _vote(sample, actual, answers, signature, exporter_agrees)
    # Each of these needs an environment of its own, so it is asked only about what is still open.
    for backend in backends.every():
        independent = backend.witness and backend.kernels not in (ORT, engine.backend.kernels)
        if ruling.verdict == "open" and independent and (answer := _on_backend(sample, backend)):
            answers[backend.name] = _as_typed(answer, signature)
            ruling = _vote(sample, actual, answers, signature, exporter_agrees)
    return ruling


def _on_backend(sample: Sample, backend: Backend) -> Values | None:
    """The outputs on its default release. None if it fails, or cannot be installed."""
    engine = sample.engine
    runner = Runner(engine.runner.host, backend, backends.default_version(backend), engine.folder)
    with contextlib.suppress(NotRun), runner, engine.saved(sample.model) as path:
        outcome = runner.trial(path, sample.feeds, seconds=engine.remaining(), patience=WITNESS_SECONDS)
        if outcome.status == "pass":
            return outcome.outputs[0]
    return None


def _vote(
    sample: Sample,
    actual: Values,
    answers: dict[str, Values],
    signature: dict[str, Any],
    exporter_agrees: bool,
) -> Ruling:
    engine, view, values = sample.engine, sample.view, sample.trace.values
    node = view.nodes[view.units[-1]]
    place = f"`{node.op_type}` (`{node.name or identity(node)}`)"

    def same(first: Values, second: Values) -> bool:
        return not differences(first, second, sample.tolerance)

    if not answers:
        return Ruling("open", f"No witness could run {place}.")
    if KERNEL in answers and not (REFERENCE in answers and same(answers[KERNEL], answers[REFERENCE])):
        # Its source is the first kernel's, so agreeing with that shows nothing.
        answers = {name: answer for name, answer in answers.items() if name != KERNEL}
    backers = [name for name in answers if same(actual, answers[name])]
    opposed = {name: answer for name, answer in answers.items() if name not in backers}
    if not opposed:
        return Ruling("allowed")
    camps = [[name for name in opposed if same(opposed[name], answer)] for answer in opposed.values()]
    for camp in camps:
        if _fits(opposed[camp[0]], signature) and not _fits(actual, signature):
            camp.append(INFERENCE)
        if exporter_agrees and ORT in camp:
            camp.append(EXPORTER)
    camp = max(camps, key=len)
    theirs = opposed[camp[0]]
    if _fits(actual, signature) and not _fits(theirs, signature):
        backers.append(INFERENCE)

    inputs = [values[n] if n in values else array(view.weights[n], engine.models) for n in node.input if n]
    outputs = ([each.get(name) for name in graphs.writes(node)] for each in (actual, theirs))
    if reason := why_allowed(node, inputs, *outputs):
        return Ruling("allowed", f"{place} differs from {TITLES[camp[0]]}, which is no bug: {reason}.")
    if is_rounding(sample, actual if sample.wrong(actual) else theirs):
        return Ruling("allowed")
    independent = [name for name in backers if not (name == ORT and shares_reference_kernels(engine))]
    # onnxruntime's own ops mean what its CPU kernels do.
    defines = ORT in camp and node.domain.startswith("com.microsoft")
    if (len(camp) >= 2 or defines) and len(camp) > len(independent):
        if ORT in answers and ORT not in camp and REFERENCE in camp:
            engine.distrusted.add(node.op_type)
        return Ruling("wrong", f"The expected values are those of {_listed(camp)}.")
    if len(independent) >= len(camp):
        if ORT in camp and REFERENCE in backers:
            engine.distrusted.add(node.op_type)
        return Ruling(
            "allowed", f"{place} differs from {_listed(camp)}, and agrees with {_listed(independent)}."
        )
    name, difference = next(iter(differences(actual, theirs, sample.tolerance).items()))
    return Ruling(
        "open",
        f"At {place}, {engine.backend.title} disagrees with {_listed(camp)}, and no other witness settles "
        f"who is right: `{name}` {difference.text}.",
    )


def _unanimous(sample: Sample, answers: dict[str, Values], actual: Values) -> bool:
    first, second = answers.values()
    return not differences(first, second, sample.tolerance) and bool(
        differences(actual, first, sample.tolerance)
    )


def _representatives(sample: Sample) -> list[int]:
    """The cheapest first, since the audit may run out of time."""
    view, values = sample.view, sample.trace.values
    chosen: dict[object, tuple[int, int]] = {}
    for unit in view.units:
        node = view.nodes[unit]
        arrays = [value for name in view.reads[unit] if isinstance(value := values.get(name), np.ndarray)]
        kinds = tuple(
            (a.dtype.name, a.ndim, a.dtype.kind == "f" and not np.isfinite(a).all()) for a in arrays
        )
        alike = (node.op_type, kinds, tuple(each.SerializeToString() for each in node.attribute))
        key = unit if len(view.units) <= AUDITED_WHOLE else alike
        if not graphs.is_random(node) and values.keys() >= set(view.writes[unit]):
            cost = (sum(a.size for a in arrays), unit)
            chosen[key] = min(cost, chosen.get(key, cost))
    return [unit for _, unit in sorted(chosen.values())]


def audit(sample: Sample) -> list[str]:
    """Holds the toolbox's onnxruntime to the other witnesses, node by node. Returns what stays open."""
    engine, view, trace = sample.engine, sample.view, sample.trace
    units = [unit for unit in _representatives(sample) if view.nodes[unit].op_type not in engine.distrusted]
    disputed: dict[str, int] = {}
    for unit, answer in zip(
        units, replay(sample, units, trace.values, REFERENCE, AUDIT_SECONDS), strict=True
    ):
        ours = {name: trace.values[name] for name in view.writes[unit]}
        kinds = {name: [value.dtype] for name, value in ours.items() if isinstance(value, np.ndarray)}
        if answer and differences(_as_typed(answer, kinds), ours, sample.tolerance):
            disputed.setdefault(view.nodes[unit].op_type, unit)
    notes = []
    for unit in list(disputed.values())[:MOST_DISPUTES]:
        if cut := trace.cut([unit]):
            ruling = rule(Sample.of(engine, cut), {name: trace.values[name] for name in view.writes[unit]})
            if ruling.verdict == "open":
                notes.append(ruling.note)
    return notes

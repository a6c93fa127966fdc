"""A verified draft as a Rewrite: its files, its costs, and its change in words and as text."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np
import onnx
from onnx import numpy_helper

from runners.errors import NotRun
from runners.formats import graphs
from workers.contracts.observation import Rewrite
from workers.onnx.engine import Engine
from workers.onnx.graph.files import is_external
from workers.onnx.rewriting.drafts import Draft, confirm_script, hand_over
from workers.onnx.rewriting.probes import is_float
from workers.onnx.rewriting.verify import Problem, Verification

SHOWN_NODES = 12
SHOWN_ELEMENTS = 8
# Timings of one run vary by tens of percent, and below a few milliseconds by much more.
SLOWER = 2
SLOWER_SECONDS = 0.005


def _as_text(model: onnx.ModelProto) -> list[str]:
    weights = {tensor.name: tensor for tensor in model.graph.initializer}

    def operand(name: str) -> str:
        if (tensor := weights.get(name)) is None:
            return name or "none"
        if np.prod(tensor.dims) <= SHOWN_ELEMENTS and len(tensor.dims) <= 1 and not is_external(tensor):
            return np.array2string(numpy_helper.to_array(tensor), separator=",", precision=4).replace(" ", "")
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).name
        return f"{dtype}[{','.join(map(str, tensor.dims))}]"

    def line(node: onnx.NodeProto) -> str:
        plain = {k: v for k, v in graphs.attributes(node).items() if isinstance(v, int | float | str | list)}
        given = [f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={str(v)[:40]}" for k, v in plain.items()]
        return f"{', '.join(node.output)} = {node.op_type}({', '.join([*map(operand, node.input), *given])})"

    return [line(node) for node in graphs.walk(model.graph.node)]


def _only_in(ours: list[str], theirs: Iterable[str]) -> str:
    known = set(theirs)
    lines = [line for line in ours if line not in known]
    more = [f"... and {len(lines) - SHOWN_NODES} more"] if len(lines) > SHOWN_NODES else []
    return "\n".join(lines[:SHOWN_NODES] + more)


def _slow_down(engine: Engine, problem: Problem, draft: Draft, verdict: Verification) -> list[str]:
    times = []
    for model, feeds in (
        (draft.model, verdict.matched[0].feeds),
        (problem.view.model, problem.probes[0].feeds),
    ):
        with engine.saved(model) as path:
            try:
                arguments = {"model": path, "feeds": feeds}
                times.append(
                    engine.toolbox.call("runners.guest.rewriting:seconds", float | None, **arguments)
                )
            except NotRun:
                return []
        if times[-1] is None or times[0] < SLOWER_SECONDS:
            return []
    ratio = times[0] / max(times[1], 1e-6)
    slower = ratio >= SLOWER and times[0] - times[1] >= SLOWER_SECONDS
    return [f"the model is about {ratio:.0f} times slower on onnxruntime's CPU"] if slower else []


def _tolerance(problem: Problem, verdict: Verification) -> str:
    floats = [value for value in problem.probes[0].expected.values() if is_float(value)]
    if not floats:
        return "one quantization step" if verdict.tolerance.steps else "no tolerance"
    relative, absolute = max(verdict.tolerance.bounds(np.ones(1, value.dtype)) for value in floats)
    return f"{relative:.1g} of each value plus {absolute:.1g} of the output's typical size"


def deliver(
    engine: Engine,
    problem: Problem,
    draft: Draft,
    verdict: Verification,
    on: Literal["backend", "reference"],
    remaining: str | None = None,
) -> Rewrite:
    """Write the files. `remaining` is the failure that a partial rewrite leaves."""
    confirm_script(engine, problem.original, draft)
    # A folder of its own, so that one which was told of earlier stays whole while this one is written.
    folder = Path(tempfile.mkdtemp(prefix="rewrite-", dir=engine.out))
    (folder / "rewrite.py").write_text(draft.script, encoding="utf-8")
    costs = [step.cost for step in draft.steps if step.cost]
    if verdict.special_values_differ and not any(step.rule.spreads_nan for step in draft.steps):
        costs.append("with NaN or infinity in the inputs, the model's results differ from the reference's")
    if verdict.on_cpu:
        costs.append(f"its new {', '.join(verdict.on_cpu)} nodes run on the CPU")
    if unchecked := sorted(problem.view.outputs.keys() - problem.probes[0].expected.keys()):
        costs.append(f"random outputs were not compared: {', '.join(unchecked)}")
    if problem.noisy and not any(step.rule.only == "noise" for step in draft.steps):
        costs.append("the model has random ops, so values were compared on a copy that is given their noise")
    old, new = _as_text(problem.original), _as_text(draft.model)
    changes = tuple(dict.fromkeys(step.summary for step in draft.steps))
    return Rewrite(
        backend=engine.backend.name,
        version=engine.version,
        rules=tuple(dict.fromkeys(step.rule.name for step in draft.steps)),
        costs=tuple(
            dict.fromkeys(costs + ([] if remaining else _slow_down(engine, problem, draft, verdict)))
        ),
        model=str(hand_over(engine, draft, folder).relative_to(engine.folder)),
        script=str((folder / "rewrite.py").relative_to(engine.folder)),
        verified_on=on,
        summary=", then ".join(changes),
        changes=changes,
        before=_only_in(old, new),
        after=_only_in(new, old),
        inputs=tuple(probe.words for probe in verdict.matched),
        tolerance=_tolerance(problem, verdict),
        largest_difference=verdict.largest_difference,
        remaining=remaining,
    )

"""The stand-alone repro of a fault in one of onnx's tools, kept only once it has been seen to fail."""

from __future__ import annotations

import uuid
from pathlib import Path

import onnx

from runners.symptom import matches
from workers.contracts.observation import Minimal
from workers.onnx.diagnosis.repro import MAX_BYTES
from workers.onnx.graph import files, shrink, source
from workers.onnx.graph.cut import Cut
from workers.onnx.graph.view import View
from workers.tools.executors import ROUNDING
from workers.tools.onnx_faults import Caller, Fault, failure_of, inputs_for
from workers.tools.onnx_reduction import size

_SHAPE_CHECK = """result = {call}
(found,) = [one for one in (*result.graph.value_info, *result.graph.output) if one.name == {name!r}]
dims = [dim.dim_value if dim.HasField("dim_value") else None for dim in found.type.tensor_type.shape.dim]
real = {shape}  # as onnxruntime and onnx.reference compute it
assert len(dims) == len(real) and all(dim in (None, size) for dim, size in zip(dims, real)), dims"""
_RUN = """{imports}
from onnx.reference import ReferenceEvaluator


def run(model, feeds):
    return ReferenceEvaluator({call}).run(None, feeds)
"""


def _text(caller: Caller, fault: Fault, model: onnx.ModelProto) -> str:
    heading = f"Fails on onnx {caller.version}."
    imports = f"import onnx.{caller.function.partition('.')[0]}"
    call = f"onnx.{caller.function}(model{''.join(f', {k}={v!r}' for k, v in caller.arguments.items())})"
    if fault.kind == "invalid-model":
        call = f"result = {call}\nonnx.checker.check_model(result, full_check=True)"
    elif fault.tensor:
        shape = list(caller.run(model).agreed[fault.tensor].shape)
        call = _SHAPE_CHECK.format(call=call, name=fault.tensor, shape=shape)
    elif fault.kind == "mismatch":
        run = _RUN.format(imports=imports, call=call)
        return source.script(
            heading, run, Cut(model, inputs_for(model)), caller.run(model).agreed, {}, ROUNDING
        )
    return source.with_lines(heading, imports, model, call)


def write(
    caller: Caller, fault: Fault, model: onnx.ModelProto, of_nodes: int, folder: Path
) -> tuple[Minimal, str] | None:
    """The files, under the job's `folder`, and the repro's text."""
    whole = files.self_contained(model, caller.models)
    if whole is None or whole.ByteSize() > MAX_BYTES:
        return None
    try:
        text = _text(caller, fault, whole)
    except (ValueError, TypeError, LookupError):  # It is malformed in a way that `helper` cannot spell.
        return None
    outcome, view = caller.ask("script", "runners.guest.trial", source=text), View(whole)
    if outcome.status == "pass":
        return None
    if fault.kind in ("mismatch", "invalid-model"):
        alike = outcome.exception in ("AssertionError", "ValidationError", "InferenceError")
    else:
        alike = matches(
            fault.symptom(view, caller.version), failure_of(outcome).symptom(view, caller.version)
        )
    if not alike:
        return None
    place = Path("out", uuid.uuid4().hex[:12])
    (folder / place).mkdir(parents=True)
    (folder / place / "repro.py").write_text(text, encoding="utf-8")
    (folder / place / "minimal.onnx").write_bytes(whole.SerializeToString())
    minimal = Minimal(
        model=str(place / "minimal.onnx"),
        inputs=None,
        script=str(place / "repro.py"),
        nodes=size(whole),
        of_nodes=of_nodes,
        reporters_weights=shrink.has_own_weights(whole),
    )
    return minimal, text

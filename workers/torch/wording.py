"""A torch program's faults and cures as the findings and the workaround of `result.json`."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from runners.spec import Backend
from runners.symptom import op_key
from workers.contracts.observation import Finding, Node, Tensor, Workaround
from workers.contracts.subject import UNNAMED_SCRIPT
from workers.contracts.symptom import shown
from workers.contracts.text import quoted
from workers.search.comparison import BOUNDS
from workers.torch.cut import cut_of
from workers.torch.expressions import Unwritable, expression
from workers.torch.program import TorchProgram, TorchTrial
from workers.torch.recording import Call, Recording
from workers.torch.reduction import Fault
from workers.torch.workaround import Cured, Edit

_EVALUATED = "The converted program was evaluated on the CPU, in float32. No Mac ran it."


def _node(recording: Recording, number: int) -> Node:
    call = recording.calls[number]

    letters, attributes = {}, {}
    with contextlib.suppress(Unwritable):
        letters = cut_of(recording, [number]).names
        attributes["call"] = expression(call, letters)[:200]

    def tensors(names: Sequence[str]) -> tuple[Tensor, ...]:
        values = [(letters.get(name, "result"), recording.values[name]) for name in names]
        return tuple(
            Tensor(name=name, dtype=one.dtype, shape=one.shape, constant=one.kind == "constant")
            for name, one in values
            if one.kind != "size"
        )

    return Node(
        name=call.op,
        op=call.op,
        inputs=tensors(call.inputs),
        outputs=tensors(call.outputs),
        attributes=attributes,
        file=call.file,
        line=call.line,
    )


def _origin(call: Call) -> str | None:
    if call.line is None:
        return None
    file = "your script" if call.file == UNNAMED_SCRIPT else quoted(call.file or "")
    return f"line {call.line} of {file}" + (f", {quoted(call.text)}" if call.text else "")


def _notes(fault: Fault, whole: TorchTrial, program: TorchProgram) -> list[str]:
    notes = []
    if fault.frozen:
        before, after = (one.calls[fault.calls[0]].answer or "" for one in (fault.recording, fault.rerun))
        notes += [
            f"That gives a plain Python value, so tracing keeps the example's {quoted(before)} "
            f"where the other input has {quoted(after)}."
        ]
    if whole.state == "mismatch" and program.is_resized:
        exported, ran = (
            ", ".join(str(list(np.shape(one))) for one in given[:4])
            for given in (program.route.inputs, program.inputs or [])
        )
        notes += [f"It was converted with {quoted(exported)}, and is wrong for {quoted(ran)}."]
    return [*notes, _EVALUATED] if whole.state == "mismatch" and program.route.values_apart else notes


def finding(
    seen: Finding, fault: Fault, whole: TorchTrial, program: TorchProgram, backend: Backend
) -> Finding:
    """Where the backend's traceback shows the op at fault, that stays the culprit, as it names it."""
    calls = [fault.recording.calls[number] for number in fault.calls]
    culprit = tuple(_node(fault.rerun, number) for number in fault.calls)
    if len(seen.culprit) == 1 and (len(calls) <= 1 or fault.unfinished):
        place = {"file": calls[0].file, "line": calls[0].line} if len(calls) == 1 else {}
        culprit = (replace(seen.culprit[0], **place),)
    trial = fault.trial or whole
    found = replace(
        seen,
        message=trial.message if seen.kind == "mismatch" else seen.message,
        culprit=culprit,
        origin=_origin(calls[-1]) if calls and not fault.unfinished else None,
        became=tuple(Node(name="", op=op[:60]) for op in trial.became[:20]) if backend.tool else (),
        unfinished=fault.unfinished and len(culprit) > 1,
        own_check=False,
        notes=tuple(_notes(fault, whole, program)),
    )
    return replace(found, signature=shown(found).signature)


def by_name(fault: Fault, seen: Finding) -> Fault:
    """With no cut that fails, a cure can still be tried on the op that the backend names."""
    ops = {op_key(node.op) for node in seen.culprit} | shown(seen).ops
    calls = tuple(number for number in fault.recording.live if fault.recording.calls[number].op in ops)
    return dataclasses.replace(fault, calls=calls)


def later(
    faults: Sequence[tuple[Fault, TorchTrial]], program: TorchProgram, backend: Backend, version: str
) -> list[Finding]:
    found = {}
    for fault, trial in faults:
        assert trial.state not in ("passes", "unknown")
        seen = Finding(
            backend=backend.name,
            version=version,
            evidence="executed",
            kind=trial.state,
            message=trial.message,
            stage=trial.stage,
        )
        one = finding(seen, fault, trial, program, backend)
        found[one.culprit[-1].op, one.origin] = replace(one, notes=())
    return list(found.values())


def _told(edit: Edit) -> str:
    at = f" at line {edit.call.line}" if edit.call.line else ""
    new = quoted(edit.after) if edit.after else f"the script's function `{edit.cure.rule.op}`"
    return f"replace {quoted(edit.before)}{at} with {new}"


def workaround(
    cured: Cured, script: str, program: TorchProgram, backend: Backend, version: str
) -> Workaround:
    own = [edit for edit in cured.edits if not edit.call.in_rule]
    if len(own) < len(cured.edits):  # A formula that was mended in its turn is no longer the edit.
        own = [dataclasses.replace(edit, after=None) for edit in own]
    costs = []
    if cured.differs_where_not_finite:
        costs += ["where the original gives NaN or infinity, it may give something else"]
    if not cured.keeps_sizes:
        costs += ["it could be shown to work only at the example's sizes, not at others of the dynamic axes"]
    return Workaround(
        backend=backend.name,
        version=version,
        rules=tuple(dict.fromkeys(edit.cure.rule.name for edit in cured.edits)),
        costs=tuple(costs),
        script=script,
        verified_on="backend" if cured.trial.values else "reference",
        summary=", and ".join(map(_told, own)),
        changes=tuple(map(_told, own)),
        before="\n".join(edit.before for edit in own if edit.after),
        after="\n".join(edit.after for edit in own if edit.after),
        inputs=cured.probes,
        tolerance=f"a relative {BOUNDS['float32'][0]:g}",
        largest_difference=cured.largest,
        values_from=program.route.values_from if cured.trial.values else None,
    )

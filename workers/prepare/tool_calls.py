"""Subjects for the tools that a script called, where a tool may be what the report is about."""

from __future__ import annotations

import tempfile
from pathlib import Path

from runners import backends
from runners.backends.onnx_tools import STAGES
from runners.host import Host
from workers.contracts.subject import Materials, Subject
from workers.contracts.symptom import is_said, reported
from workers.prepare.attached import Attached
from workers.releases import resolve
from workers.releases.versions import WELL_FORMED, day_for
from workers.scripts.candidate import CandidateRun
from workers.scripts.kept import Kept, keep
from workers.scripts.record import ToolCall


def tool_subjects(trial: CandidateRun, attached: Attached, host: Host) -> list[Subject]:
    """Raises NotRun."""
    calls = [one for one in trial.record.tool_calls if WELL_FORMED.fullmatch(one.version)]
    materials = attached.materials
    about_onnx = not (trial.candidate.releases or materials.targets) and bool(reported(materials.claim))
    subjects = [
        Subject(
            kind="onnx",
            path=call.model or "",
            name=call.name,
            tool=_onnx_release(call, materials, host),
            options={"onnx": {"function": call.function, "arguments": call.arguments}},
            deviations=trial.record.deviations,
        )
        for call in _suspect(calls, materials, about_onnx)
    ]
    if converted := next((one for one in calls if one.tool == "skl2onnx"), None):
        releases = dict(trial.candidate.releases)
        kept = Kept(recipe=trial.recipe, backend="skl2onnx", releases=releases, record=trial.record)
        path = keep(kept, Path(tempfile.mkdtemp(dir=attached.out)))
        tool = f"skl2onnx@{converted.version}"
        subjects.insert(0, Subject(kind="script", path=attached.relative(path), name=path.name, tool=tool))
    return subjects


def _suspect(calls: list[ToolCall], materials: Materials, about_onnx: bool) -> list[ToolCall]:
    """Nearly every script checks its model, and a check that passed is no suspect beside a runtime."""
    own = [one for one in calls if one.tool == "onnx" and one.model and one.function in STAGES]
    if died := [one for one in own if one.busy]:
        return died[:1]
    refused = [one for one in own if one.error and is_said([one.error], materials.claim.error)]
    passed = [one for one in own if not one.error]
    rewrote = [one for one in passed if STAGES[one.function] in ("convert-version", "inline")]
    # A call that rewrote the model comes before the one that then refused it.
    return [*rewrote[-1:], *refused[:1]] or (own[-1:] if about_onnx else [])


def _onnx_release(call: ToolCall, materials: Materials, host: Host) -> str:
    """The call is repeated alone, so on the reporter's release even if the script could not have that."""
    if "onnx" in materials.versions:
        return "onnx"
    backend = backends.find("onnx")
    if not (call.busy or call.error) and (day := day_for(backend, materials)):
        return f"onnx@{resolve(host, backend, None, date=day).version}"
    return f"onnx@{call.version}"

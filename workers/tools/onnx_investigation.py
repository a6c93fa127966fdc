"""Investigates a call of onnx's checker, shape inference, version converter or inliner.

A crash or a hang is always onnx's fault. So is a refusal of a model that today's full check passes, a result
that is invalid or computes other values, and an inferred shape that both executors contradict.
"""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from msgspec.structs import replace

from runners import backends
from runners.backends.onnx_tools import FULL_CHECK, STAGES
from runners.calls.guest import Guest
from runners.calls.toolbox import Toolbox
from runners.errors import NotRun
from runners.host import Host
from workers.contracts.observation import Finding, Observation, Run, Setting
from workers.contracts.source import raised_at
from workers.contracts.subject import Assignment
from workers.contracts.symptom import State, is_said, shown, state
from workers.contracts.text import quoted
from workers.onnx.graph.view import View
from workers.releases.history import Try, follow_with
from workers.search.budget import OutOfTime
from workers.tools import executors, onnx_repro
from workers.tools.executors import unless_not_run
from workers.tools.onnx_faults import CALLS, REWRITING, Caller, Fault, contradicts, parsed, spelled
from workers.tools.onnx_reduction import INFER, Reduced, reduced, size
from workers.tools.typed_cuts import declared

_UNPROVED = "onnx refuses the model here too, and nothing shows that it is wrong to"


@contextlib.contextmanager
def _guest(host: Host, version: str, folder: Path) -> Iterator[Guest]:
    requirements = backends.find("onnx").requirements(version)
    with Guest(host, requirements, folder, preload=f"{CALLS}:preload") as guest:
        yield guest


def _why_wrong(caller: Caller, model: onnx.ModelProto, found: Reduced) -> str | None:
    """What shows a refusal to be the tool's mistake, as a sentence. Runtimes accept much that is invalid."""
    part = found.reaching
    if part is None or caller.too_new(model):  # With no node to blame, it may be the call that is refused.
        return None
    if caller.passes_today(model):
        return "The model passes the full check of today's onnx."
    if caller.stage in REWRITING:
        return None
    # Only its inference may be wrong: the plain check reads the standard's own tables.
    if caller.call(model, "checker.check_model").status != "pass":
        return None
    ran, own = caller.run(part), declared(part.graph)
    if not ran.onnxruntime or ran.agreed.keys() != ran.onnxruntime.keys():
        return None
    for name, value in ran.agreed.items():
        typed = name in own and own[name].tensor_type.elem_type
        if typed and (
            contradicts(own[name], value) or typed != onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        ):
            return None
    return "onnxruntime and `onnx.reference` both run that node, and agree on its values and declared shapes."


def _lacking(caller: Caller, found: Reduced) -> str | None:
    """Why the version converter is right to refuse, as a clause."""
    target = caller.arguments.get("target_version")
    if not (found.culprit and isinstance(target, int)):
        return None
    op = found.culprit[0].op
    if caller.toolbox.call(f"{executors.CALLS}:has_op", bool, op=op, opset=target):
        return None
    return f"opset {target} has no {quoted(op)}, so the version converter is right to refuse it"


def _misdeclared(caller: Caller, found: Reduced) -> str | None:
    """Why the checker or shape inference is right to refuse, as a clause."""
    part = found.reaching
    if caller.stage in REWRITING or part is None:
        return None
    own = declared(part.graph)
    for name, value in caller.run(part).agreed.items():
        if name in own and contradicts(own[name], value):
            said = f"{quoted(name)} is declared as {spelled(own[name])} and is {list(value.shape)}"
            return f"{said} when the model is run, so it is right to refuse the model"
    return None


def _upstream(caller: Caller, found: Reduced) -> tuple[Caller, Fault, Reduced] | None:
    """A node can be refused for the wrong shape that an earlier one was given."""
    inferring = dataclasses.replace(caller, function=INFER, arguments={})
    part = found.reaching
    answer = part and parsed(inferring.call(part))
    if not (part and answer and (fault := inferring.wrong_shape(part, answer))):
        return None
    return inferring, fault, reduced(inferring, fault, part)


def _settings(caller: Caller, model: onnx.ModelProto) -> tuple[Setting, ...]:
    if not caller.arguments.get("data_prop"):
        return ()
    plainer = dataclasses.replace(caller, arguments={**caller.arguments, "data_prop": False})
    works = plainer.fault(model) is None
    return (Setting(description="pass `data_prop=False`", options={"data_prop": False}),) if works else ()


def _refusal_of_answer(caller: Caller, model: onnx.ModelProto, pasted: str | None) -> str | None:
    """What a reporter would have seen of an invalid answer: the checker's words, or onnxruntime's."""
    answer = parsed(caller.call(model))
    if answer is None:
        return None
    with caller.saved(answer) as path:
        checked = caller.ask("call", model=path, tool=FULL_CHECK[0], arguments=FULL_CHECK[1])
        loaded = caller.toolbox.guest.call(f"{executors.CALLS}:load", model=path)
    said = [one.message for one in (checked, loaded) if one.status == "error"]
    return next((one for one in said if is_said([one], pasted)), next(iter(said), None))


def _observed(
    caller: Caller, model: onnx.ModelProto, assignment: Assignment, folder: Path
) -> tuple[Observation, Fault | None, onnx.ModelProto | None]:
    """With the fault, and the minimal model, that other releases are tried for."""
    run = Run(backend="onnx", version=caller.version, pool="cpu", outcome="fails", stage=caller.stage)
    fault = caller.fault(model)
    if fault is None:
        return Observation(runs=(replace(run, outcome="passes"),)), None, None
    found, notes = reduced(caller, fault, model), []
    culprit = found
    if fault.kind == "error":
        proof = why = None
        with unless_not_run():
            proof = None if (why := _lacking(caller, found)) else _why_wrong(caller, model, found)
            why = why or (None if proof else _misdeclared(caller, found))
        if proof is None:
            run = replace(run, explanation=why, reason=why or _UNPROVED)
            return Observation(runs=(run,), log=fault.message), None, None
        notes.append(proof)
        if caller.stage not in REWRITING and (earlier := _upstream(caller, found)) and earlier[2].culprit:
            culprit = earlier[2]
            notes.append(f"The refusal follows from this: {earlier[1].message}.")
            found = dataclasses.replace(found, model=found.reaching or model)
    elif fault.kind == "mismatch":
        notes.append(f"In the tool's answer, {fault.message}.")
    written = onnx_repro.write(caller, fault, found.model, size(model), folder)
    invalid = fault.kind == "invalid-model"
    finding = Finding(
        backend="onnx",
        version=caller.version,
        evidence="executed",
        kind=fault.kind,
        message=fault.message,
        stage=caller.stage,
        culprit=culprit.culprit,
        neighbours=culprit.neighbours,
        source=raised_at(backends.find("onnx"), (), fault.message),
        settings=_settings(caller, model),
        minimal=written[0] if written else None,
        trials=caller.trials,
        error=_refusal_of_answer(caller, model, assignment.claim.error) if invalid else None,
        notes=tuple(notes),
    )
    finding = replace(finding, signature=shown(finding).signature)
    texts = {written[0].script: written[1]} if written else {}
    return Observation(runs=(run,), findings=(finding,), texts=texts), fault, found.model


def investigate(assignment: Assignment, version: str, folder: Path, host: Host) -> Observation:
    """A model that came with no call gets the full check. Raises NotRun and OutOfTime."""
    folder, deadline = folder.absolute(), time.monotonic() + assignment.seconds
    path, options = folder / assignment.subject.path, assignment.subject.options.get("onnx", {})
    function, arguments = (options.get("function"), options.get("arguments", {})) if options else FULL_CHECK
    if function not in STAGES or not all(map(str.isidentifier, arguments)):
        raise NotRun("the script's call of onnx cannot be repeated")
    with _guest(host, version, folder) as guest, Toolbox(host, folder) as toolbox:
        try:
            model = onnx.ModelProto.FromString(path.read_bytes())  # as it is, in whatever order
        except DecodeError:
            raise NotRun(f"{quoted(assignment.subject.name)} is not a whole ONNX model") from None
        caller = Caller(guest, version, toolbox, path.parent, function, arguments, deadline)
        found, fault, small = _observed(caller, model, assignment, folder)
        if not found.findings and (assignment.beside_runtime or found.runs[0].outcome == "fails"):
            return found
        view = View(model)
        symptom = fault.symptom(view, version) if fault else None

        def trying(one: onnx.ModelProto) -> Try:
            def attempt(other: str) -> tuple[State, Run]:
                with _guest(host, other, folder) as there:
                    on = dataclasses.replace(caller, guest=there, version=other)
                    if on.too_new(one):
                        raise NotRun("this release is older than the model's format")
                    seen = on.fault(one)
                    # An invalid model's crash is mended by refusing it.
                    refused = seen and seen.kind == "error" and fault and fault.kind in ("crash", "hang")
                    if seen and refused and not _why_wrong(on, one, Reduced(one, reaching=one)):
                        note = f"it refuses the model with {quoted(' '.join(seen.message.split()))}"
                        return "good", replace(
                            found.runs[0], version=other, outcome="passes", explanation=note
                        )
                run = replace(found.runs[0], version=other, outcome="fails" if seen else "passes")
                return state(symptom, run, seen.symptom(view, other) if seen else None), run

            return attempt

        with contextlib.suppress(OutOfTime):
            return follow_with(
                assignment, found, host, deadline, trying(model), trying(small) if small else None
            )
        return found

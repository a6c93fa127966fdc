"""The failures of a backend that a script's record holds.

A script that is broken is no bug, and nor is one that runs out of time, since it may only be slow. Its own
check of the values counts only where the references could not judge.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from msgspec.structs import replace

from runners.backends import BASELINE
from runners.spec import Backend
from workers.contracts.observation import Finding, FindingKind, Setting
from workers.contracts.source import raised_at
from workers.contracts.subject import Claim
from workers.contracts.symptom import is_reported, shown, with_own_check
from workers.scripts.ending import died, failed_check, script_run
from workers.scripts.record import Raised, Record

_OWN_CHECK = "This rests on the script's own comparison, which nothing here could check."
_TWO_WAYS = "TVM gives both results for the same program and inputs, so no other framework is needed."
_UNSUPPORTED = re.compile(
    r"not implemented|unsupported|not supported|Unable to find a (shape calculator|converter)", re.I
)

# How plainly a failure is the backend's. A "likely" one is not, beside a report of something else. A
# "possible" one is only if it is the reported one.
Blame = Literal["certain", "likely", "possible"]


@dataclass(frozen=True)
class ScriptFailure:
    kind: FindingKind
    message: str
    blame: Blame
    details: dict[str, Any]  # further fields of its finding
    handoff: str | None = None
    program: str | None = None  # the torch program that it is about

    def finding(self, backend: Backend, version: str) -> Finding:
        found = Finding(
            backend=backend.name, version=version, evidence="executed", kind=self.kind, message=self.message
        )
        found = replace(found, trials=1, **self.details)
        return replace(found, signature=shown(found).signature)


def likeliest(record: Record, backend: Backend, claim: Claim) -> ScriptFailure | None:
    """The failure to follow: the one that matches the report, or else the first that is the backend's."""
    claim = with_own_check(claim, script_run(record))
    every = [
        *_deaths(record, backend),
        *_errors(record, backend),
        *_losses(record, backend),
        *_wrong_values(record, backend),
    ]
    compared = [(seen, is_reported(seen.finding(backend, ""), claim)) for seen in every]
    matching = [seen for seen, same in compared if same]
    others = [
        seen
        for seen, same in compared
        if seen.blame == "certain" or (seen.blame == "likely" and same is None)
    ]
    return next(iter(matching + others), None)


def foreign_target(record: Record, backend: Backend) -> str | None:
    """The device that the script asks this backend's family for, if it is not this backend's."""
    targets = (one for one in record.targets if one.family == backend.family)
    return next((one.kind for one in targets if one.backend != backend.name), None)


def kind_of(error: str) -> FindingKind:
    return "unsupported" if _UNSUPPORTED.search(error[:200]) else "error"


def _deaths(record: Record, backend: Backend) -> Iterator[ScriptFailure]:
    busy = next((stage for stage in record.stages if stage.busy and stage.backend == backend.family), None)
    stage, handoff = (busy.name, busy.handoff) if busy else (None, None)
    in_a_tool = any(call.busy for call in record.tool_calls)
    if died(record) and (busy or ("SIG" in record.message and not backend.tool and not in_a_tool)):
        culprit = tuple(probe.node for probe in record.probes if probe.node and probe.purpose == "crash")
        blame: Blame = "certain" if busy else "possible"
        details = {"stage": stage, "culprit": culprit}
        yield ScriptFailure("crash", record.message, blame, details, handoff, busy.program if busy else None)
    elif busy and record.code is not None:  # The script may have ended that process itself.
        yield ScriptFailure("crash", "a process of the script died", "possible", {"stage": stage}, handoff)


def _errors(record: Record, backend: Backend) -> Iterator[ScriptFailure]:
    for failure in record.failures:
        if failure.backend == backend.family and failure.cause is None:
            kind = kind_of(failure.message)
            source = raised_at(backend, failure.frames, failure.message)
            details = {"stage": failure.stage, "culprit": failure.culprit, "source": source}
            blame = _blame(failure, record, backend)
            yield ScriptFailure(kind, failure.text, blame, details, failure.handoff, failure.program)


def _blame(failure: Raised, record: Record, backend: Backend) -> Blame:
    if failure.stage == "import":
        return "certain"
    if foreign_target(record, backend):  # It may fail for want of the device.
        return "possible"
    if failure.stage:
        return "likely" if record.renamed else "certain"
    # While a program is being written, an error is more often the program's.
    return "possible" if failure.caught or failure.exception == "DiagnosticError" else "likely"


def _losses(record: Record, backend: Backend) -> Iterator[ScriptFailure]:
    """Many a script quantizes a random model on its way to another bug, so the report must be of values."""
    for one in record.losses if backend.family == BASELINE else ():
        notes = (f"The first tensor to be lost: {one.message}.", one.effect)
        cure = (Setting(description=one.cure),)
        details = {"stage": one.stage, "culprit": (one.node,), "settings": cure, "notes": notes}
        yield ScriptFailure("mismatch", one.message, "possible", details)


def _wrong_values(record: Record, backend: Backend) -> Iterator[ScriptFailure]:
    """By torch as a witness, then by TVM itself, and then by the script's own check."""
    comparisons = record.compared_on(backend.family)
    for one in comparisons:
        details: dict[str, Any]
        if one.invalid:
            refusal = next((error.text for error in record.failures if error.handoff), None)
            details = {"stage": "check", "error": refusal or one.message}
            yield ScriptFailure("invalid-model", one.message, "certain", details, program=one.program)
        elif one.wrong:
            details = {"stage": "run", "culprit": one.culprit}
            yield ScriptFailure("mismatch", one.message, "certain", details, program=one.program)
    for one in record.second_runs if backend.family == "tvm" else ():
        if one.wrong:
            yield ScriptFailure("mismatch", one.message, "possible", {"stage": "run", "notes": (_TWO_WAYS,)})
    stages = [stage.name for stage in record.stages if stage.backend == backend.family]
    differing = [one for one in record.checks if not one.agree]
    # Only TVM's are of the very outputs that the script checks.
    torch_agrees = backend.family == "tvm" and comparisons and not any(one.message for one in comparisons)
    if backend.tool or not stages or torch_agrees or any(one.rounding for one in differing):
        return
    details = {"stage": stages[-1], "culprit": record.only_ops[:1], "own_check": True, "notes": (_OWN_CHECK,)}
    if (check := failed_check(record)) and check.cause != "rounding":
        compared = check.cause == "comparison" and "run" in stages
        yield ScriptFailure("mismatch", check.text, "likely" if compared else "possible", details)
        if "run" not in stages:  # It checks what was compiled.
            yield ScriptFailure("error", check.text, "possible", details)
    elif differing:
        numbers = f": {differing[0].numbers}" if differing[0].numbers else ""
        yield ScriptFailure("mismatch", f"the script's own check fails{numbers}", "possible", details)
    elif record.stop is None and record.code:
        yield ScriptFailure(
            "mismatch", f"the script's own check fails, with status {record.code}", "possible", details
        )

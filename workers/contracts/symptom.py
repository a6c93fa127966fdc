"""The symptoms of a report and of a finding, and what another run says about one."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from runners.symptom import Symptom, SymptomKind, is_warning, matches, observed, pasted
from workers.contracts.observation import Finding, Run, ScriptRun
from workers.contracts.subject import Claim

# "unknown": it did not run, it fails in another way, or its values were not checked.
State = Literal["bad", "good", "unknown"]

# Writing outside a buffer kills one run and only corrupts the values of another.
_MEMORY_FAULTS = {SymptomKind.CRASH, SymptomKind.MISMATCH}


def reported(claim: Claim) -> tuple[Symptom, ...]:
    """Empty if the report gives none. A crash or a hang that is told of in words counts as pasted."""
    lines = (claim.error or "").splitlines()
    if claim.complaint in ("crash", "hang", "mismatch"):
        found = [Symptom(SymptomKind(claim.complaint), claim.error or "")]
        # What a crash leaves on the screen can be an error as well, as from C++.
        return (*found, pasted(claim.error)) if claim.error and claim.complaint == "crash" else tuple(found)
    errors = "\n".join(line for line in lines if not is_warning(line))
    if errors.strip():
        found = [pasted(errors)]
    elif lines and claim.told is None:
        found = [pasted(line, SymptomKind.WARNING) for line in lines if line.strip()]
    elif lines and claim.told == "mismatch":
        found = [Symptom(SymptomKind.MISMATCH)]
    else:
        found = []
    return (*found, Symptom(SymptomKind(claim.told))) if claim.told in ("crash", "hang") else tuple(found)


def shown(finding: Finding) -> Symptom:
    """What the backend did. For an invalid model that is its own error, not the violation."""
    ops = [node.op for node in finding.culprit]
    if finding.kind == "invalid-model":
        kind, message = (SymptomKind.ERROR, finding.error) if finding.error else (SymptomKind.UNKNOWN, "")
    else:
        kind, message = (
            SymptomKind.ERROR if finding.kind == "unsupported" else SymptomKind(finding.kind),
            finding.message,
        )
    signal = re.search(r"\bSIG[A-Z]+", message) if kind == SymptomKind.CRASH else None
    names = [name for node in finding.culprit for name in (node.name, *(one.name for one in node.inputs))]
    return observed(
        kind,
        message,
        release=finding.version,
        stage=finding.stage,
        cause=signal[0] if signal else None,
        names=names,
        ops=ops,
    )


def with_own_check(claim: Claim, script: ScriptRun | None) -> Claim:
    """A pasted error that the script's own check of values raises is a complaint of wrong values."""
    if script and script.check_error and is_said([script.check_error], claim.error):
        return replace(claim, complaint="mismatch")
    return claim


def is_reported(finding: Finding, claim: Claim) -> bool | None:
    """Whether it shows the reported symptom. None if there is nothing to compare."""
    if finding.evidence == "static":
        return is_said(finding.says, claim.error) or None
    if not (symptoms := reported(claim)) or (seen := shown(finding)).kind == SymptomKind.UNKNOWN:
        return None
    return any(matches(symptom, seen) for symptom in symptoms)


def is_said(pieces: Sequence[str], error: str | None) -> bool:
    """Whether a pasted error or warning is one of these documented messages."""
    return bool(error) and any(
        matches(pasted(error or ""), observed(SymptomKind.ERROR, piece)) for piece in pieces
    )


def state(symptom: Symptom | None, run: Run, seen: Symptom | None) -> State:
    """Whether another release has the bug. With no `symptom` to look for, any failure is one.

    `seen` is how the run failed. The release search, the digest and the judge all ask this.
    """
    if run.outcome == "not-run":
        return "unknown"
    if run.outcome == "passes":
        unchecked = symptom is not None and symptom.kind == SymptomKind.MISMATCH and not run.values_checked
        return "unknown" if unchecked or any(one.kind == "stopped" for one in run.deviations) else "good"
    if symptom is None:
        return "bad"
    if seen is None:
        return "unknown"
    if {symptom.kind, seen.kind} <= _MEMORY_FAULTS:
        symptom = Symptom(seen.kind, ops=symptom.ops)
    return "bad" if matches(symptom, seen) else "unknown"


def why_unknown(run: Run, finding: Finding | None = None) -> str:
    """For a run whose `state` is "unknown", as a clause. `finding` is how it failed."""
    if run.outcome == "not-run":
        return run.reason or "it could not be run"
    if run.outcome == "fails":
        ops = ", ".join(finding.ops) if finding else ""
        return "it fails in another way" + (f", at {ops}" if ops else "")
    if any(one.kind == "stopped" for one in run.deviations):
        return "not all of it was run"
    return "it runs, but nothing could check its values"

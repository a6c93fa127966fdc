"""What each of a case's runs says about the failure that the case is followed for. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from bot.digest.cases import PastRun
from runners.symptom import Symptom
from workers.contracts.observation import Finding, Observation, Run
from workers.contracts.symptom import shown, state, why_unknown

_OUTCOMES = {"bad": "fails", "good": "passes", "unknown": "unsettled"}


class CaseRun(Struct, frozen=True, kw_only=True):
    """One run, as its worker told of it."""

    version: str
    run: Run
    finding: Finding | None = None  # how it failed, where that is known
    model: str = "original"
    new: bool = False


def investigated(found: Observation) -> Iterator[CaseRun]:
    """The runs of a report's own investigation, its release search included."""
    for number, run in enumerate((*found.runs, *found.searched)):
        if run.version and run.variant is None and run.outcome != "not-run":
            # On other releases there is no finding, and a failure that is not the same one has a reason.
            same = run.outcome == "fails" and not (number and run.reason)
            yield CaseRun(
                version=run.version, run=run, finding=next(iter(found.findings), None) if same else None
            )


def observed(found: Observation | Run, model: str) -> CaseRun:
    """Of an assignment that ran one release."""
    run, findings = (found, ()) if isinstance(found, Run) else (found.runs[0], found.findings)
    return CaseRun(version=run.version or "", run=run, finding=next(iter(findings), None), model=model)


def followed(own: Finding | None, runs: Sequence[CaseRun]) -> Finding | None:
    """The report's finding. A case that had none is followed for the last failure that it showed."""
    later = (one.finding for one in reversed(runs) if one.finding and one.finding.kind != "invalid-model")
    return own or next(later, None)


def history(finding: Finding | None, runs: Sequence[CaseRun]) -> tuple[PastRun, ...]:
    symptom = shown(finding) if finding else None
    return tuple(_seen(symptom, one) for one in runs)


def _seen(symptom: Symptom | None, ran: CaseRun) -> PastRun:
    run, finding = ran.run, ran.finding
    reason = run.reason
    if finding and finding.kind == "invalid-model":
        outcome, reason = "not-run", "the model is refused as invalid"
    elif run.outcome == "not-run":
        outcome = "not-run"
    else:
        found = state(symptom, run, shown(finding) if finding else None)
        outcome, reason = _OUTCOMES[found], why_unknown(run, finding) if found == "unknown" else None
    return PastRun(version=ran.version, model=ran.model, outcome=outcome, reason=reason, new=ran.new)

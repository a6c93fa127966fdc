"""Joins what every pool has reported so far into one result."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Protocol

from msgspec.structs import replace

from bot.intake import Report
from bot.judge.attempts import Attempt, as_it_counts, deciding, is_overruled, siblings
from bot.judge.deviations import deviations_of
from bot.judge.evidence import Evidence
from bot.judge.files import with_names
from bot.judge.result import Result, Verdict
from bot.judge.table import TOPICS, silence
from runners import backends
from workers.contracts.observation import Finding, Run, ScriptRun
from workers.contracts.subject import Claim, Prepared
from workers.contracts.symptom import is_reported, reported, with_own_check

_ORDER: tuple[Verdict, ...] = ("invalid-model", "reproduced", "predicted", "not-reproduced", "not-run")


class FailedLink(Protocol):
    @property
    def url(self) -> str: ...
    @property
    def reason(self) -> str: ...
    @property
    def ours(self) -> bool: ...  # the reporter could not have helped it
    @property
    def site_down(self) -> bool: ...


def judge(
    report: Report,
    prepared: Prepared,
    attempts: Sequence[Attempt],
    failures: Sequence[FailedLink] = (),
    available: Collection[str] | None = None,
) -> Result:
    """`available` names the backends that could run a model if one came; None means all."""
    report = replace(report, claim=with_own_check(report.claim, prepared.script))
    attempts = [as_it_counts(one, report.claim) for one in attempts]
    if prepared.subjects:
        result, case = _with_subject(report, prepared, attempts, bool(failures))
        if _was_in_vain(prepared, attempts, silence(result.verdict, case)):
            result, case = _without_subject(report, prepared, failures, available)
    else:
        result, case = _without_subject(report, prepared, failures, available)
    why = silence(result.verdict, case)
    return replace(
        result,
        private=report.private,
        unfetched={failure.url: failure.reason for failure in failures},
        pending=any(attempt.pending for attempt in attempts),
        quiet=why is not None,
        silence=why and (result.reason if result.verdict == "not-run" else why),
    )


def would_start(report: Report, available: Collection[str] | None = None) -> bool:
    """Unasked: if there is something to run that could be posted, or a file to ask for."""
    if report.topic == "bug" and (report.sketch or (report.fragment and reported(report.claim))):
        return True
    if report.has_material:
        return report.actionable and report.claim.complaint != "speed"
    return not judge(report, Prepared(), [], available=available).quiet


def _was_in_vain(prepared: Prepared, attempts: Sequence[Attempt], silenced: str | None) -> bool:
    """A rebuilt model that proves nothing leaves the report as it was: one without a model."""
    rebuilt = any(one.kind == "rebuilt" for one in prepared.subjects[0].deviations)
    return rebuilt and bool(silenced) and not any(one.pending and one.assignment.asked for one in attempts)


def _verdict(case: Evidence) -> Verdict:
    # An invalid graph that a tool wrote is the tool's bug.
    if case.finding and case.finding.kind == "invalid-model" and not case.of_tool:
        return "invalid-model"
    if case.finding:
        return "reproduced" if case.finding.evidence == "executed" else "predicted"
    passes = case.run and case.run.outcome == "passes"
    return "not-reproduced" if passes and not case.unsettled else "not-run"


def _rank(case: Evidence) -> tuple[object, ...]:
    """The reporter's own failure first, and then by the order of verdicts.

    A tool that stopped the script comes first. A wrong graph that it made comes after a runtime's own bug,
    and before the invalid model that it accounts for.
    """
    other_failure = not case.finding or case.as_reported is False
    if case.of_tool and case.finding:
        bad_graph = case.finding.kind in ("mismatch", "invalid-model")
        return other_failure, _ORDER.index("reproduced") if bad_graph else -1, True
    if case.run and case.run.explanation:
        return other_failure, _ORDER.index("predicted"), True
    verdict = _verdict(case)
    if verdict == "invalid-model" and case.tool_at_fault:
        verdict = "predicted"
    return other_failure, _ORDER.index(verdict), bool(case.run and case.run.outcome == "not-run")


def _with_subject(
    report: Report, prepared: Prepared, attempts: Sequence[Attempt], unfetched: bool
) -> tuple[Result, Evidence]:
    table = [run for one in attempts if not one.assignment.asked for run in one.runs]
    chosen = deciding(attempts, report.claim)
    if not chosen:
        unfit = "nothing in the report can be run on the backend that was asked for"
        return Result(verdict="not-run", reason=unfit, runs=tuple(table)), Evidence(report)

    def evidence(attempt: Attempt) -> Evidence:
        found, subject, run = attempt.investigation, attempt.assignment.subject, attempt.runs[0]
        others = siblings(attempt, attempts)
        script = (found and found.script) or prepared.script or ScriptRun()
        if any(is_overruled(one, attempts) for one in others):
            script = replace(script, own_check="fails")
        # A Mac that is missing leaves a pass of the conversion whole, if that is what failed.
        rest = [one for one in (*chosen, *others) if one.assignment.target != attempt.assignment.target]
        return Evidence(
            report,
            script,
            subject=subject,
            run=run,
            finding=next(iter(attempt.findings), None),
            deviations=deviations_of(report, subject, run, script),
            rewritten=bool(found and (found.rewrite or found.workaround)),
            only_built=bool(prepared.script and not prepared.backends and not prepared.script.errors),
            cured=any(one.newest and one.outcome == "passes" for one in attempt.runs[1:]),
            all_passed=all(one.runs[0].outcome == "passes" for one in (*rest, *others))
            and not any(one.pending for one in attempts if one.assignment.asked),
            unfetched=unfetched,
            tool_at_fault=any(one.of_tool and one.findings for one in chosen),
        )

    ranked = sorted(((evidence(one), one) for one in chosen), key=lambda pair: _rank(pair[0]))
    (case, first), asked = ranked[0], [attempt for _, attempt in ranked]
    verdict, run, found = _verdict(case), first.runs[0], first.investigation
    reason = case.unsettled if run.outcome == "passes" else run.reason
    subject = first.assignment.subject
    result = Result(
        verdict=verdict,
        reason=(reason or "its failure could not be explained") if verdict == "not-run" else None,
        subject=subject.name,
        runs=(*(run for one in asked for run in one.runs), *table),
        findings=tuple(_compared(finding, report.claim) for one in asked for finding in one.findings),
        rewrite=found.rewrite if found and case.finding else None,
        workaround=found.workaround if found and case.finding else None,
        partial_rewrite=found.partial_rewrite if found and case.finding else None,
        stopped=found.stopped if found else None,
        rewrites_tried=found.rewrites_tried if found else (),
        deviations=case.deviations if run.outcome != "not-run" or case.finding else (),
        notes=(*subject.notes, *_other_subjects(first, attempts)),
        own_check_fails=run.outcome == "passes" and case.script.own_check == "fails",
    )
    texts = {
        path: text for one in asked if one.investigation for path, text in one.investigation.texts.items()
    }
    return with_names(result, texts), case


def _compared(finding: Finding, claim: Claim) -> Finding:
    same = is_reported(finding, claim)
    # Wrong values that were only told of cannot be shown to be these.
    unpasted = same and finding.kind == "mismatch" and not claim.error
    return replace(finding, same_as_reported=None if unpasted else same)


def _other_subjects(first: Attempt, attempts: Sequence[Attempt]) -> list[str]:
    """What became of the report's other models on the same backend."""
    ours = first.assignment.subject
    words = {"passes": "passes", "fails": "fails too", "not-run": "was not run"}

    def said(one: Attempt) -> str:
        return "is still running" if one.pending else words[one.runs[0].outcome]

    outcomes = [
        f"Another model or set of inputs {said(one)}."
        if one.assignment.subject.name == ours.name
        else f"`{one.assignment.subject.name}` {said(one)}."
        for one in siblings(first, attempts)
        if "script" not in (ours.kind, one.assignment.subject.kind)
    ]
    return [f"This is about `{ours.name}`. {' '.join(dict.fromkeys(outcomes))}"] if outcomes else []


def _without_subject(
    report: Report, prepared: Prepared, failures: Sequence[FailedLink], available: Collection[str] | None
) -> tuple[Result, Evidence]:
    runs = tuple(
        Run(
            backend=target.backend,
            version=target.version,
            pool=backends.find(target.backend).real_pool,
            outcome="not-run",
            reason="no model to run",
        )
        for target in report.targets
    )
    case = Evidence(
        report,
        prepared.script or ScriptRun(),
        refused_model=prepared.refused_model,
        unfetched=bool(failures),
        could_run=any(available is None or name in available for name in report.backends),
    )
    if report.topic != "bug" and not report.has_material:
        reason = f"it reads as {TOPICS[report.topic]}, and has no model or script"
    elif any(failure.ours for failure in failures):
        reason = "the report's files could not be fetched"
    elif prepared.not_run and not prepared.missing:
        reason = prepared.not_run
    else:
        missing = prepared.missing or report.unusable or _lacking(report, bool(failures))
        return Result(verdict="needs-info", reason=missing, runs=runs), case
    return Result(verdict="not-run", reason=reason, runs=runs), case


def _lacking(report: Report, unfetched: bool) -> str:
    if unfetched:
        return "what the report links to could not be fetched"
    if report.named_files:
        return f"the report names `{report.named_files[0]}`, which is not attached"
    if report.scripts:
        return "the report has no model, and its script builds none"
    # A line of another language is often valid Python too, so this comes before what that code lacks.
    if language := report.claim.language:
        return f"the report has no model, and whichop does not run programs in {language}"
    if report.lacking:
        return report.lacking
    return "the report has no model, and no script that builds one by itself"

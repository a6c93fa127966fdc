"""All that the judge's table looks at, for the one run that a verdict rests on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from bot.intake import Report
from bot.judge.deviations import HIDES, UNSETTLING
from runners import backends
from runners.symptom import Symptom, SymptomKind, matches, observed
from workers.contracts.deviation import Deviation, DeviationKind
from workers.contracts.observation import Finding, Gap, Run, ScriptRun
from workers.contracts.subject import Subject
from workers.contracts.symptom import is_reported, reported


@dataclass(frozen=True)
class Evidence:
    report: Report
    script: ScriptRun = ScriptRun()  # noqa: RUF009 (it is frozen)
    unfetched: bool = False
    # When something ran.
    subject: Subject | None = None
    run: Run | None = None
    finding: Finding | None = None
    deviations: tuple[Deviation, ...] = ()
    rewritten: bool = False
    only_built: bool = False  # the report's script imports no backend, and met no error
    cured: bool = False  # it passes on the newest release
    all_passed: bool = False  # every subject, on every backend that was asked for
    tool_at_fault: bool = False  # some tool that the script used has a finding
    # When nothing did.
    refused_model: bool = False
    could_run: bool = False  # a worker would take the model if one came

    @cached_property
    def symptoms(self) -> tuple[Symptom, ...]:
        return reported(self.report.claim)

    def reports(self, kind: SymptomKind) -> bool:
        return any(one.kind == kind for one in self.symptoms)

    @property
    def about_speed(self) -> bool:
        return "speed" in (self.report.claim.complaint, self.report.claim.told)

    @property
    def of_tool(self) -> bool:
        return bool(self.run and backends.find(self.run.backend).tool)

    def has(self, *kinds: DeviationKind) -> bool:
        return any(one.kind in kinds for one in self.deviations)

    @cached_property
    def as_reported(self) -> bool | None:
        return is_reported(self.finding, self.report.claim) if self.finding else None

    @property
    def paste_is_back(self) -> bool:
        """A crash or a hang that is told of in words counts as pasted. Wrong values do not."""
        told_only = self.reports(SymptomKind.MISMATCH) and not any(one.text for one in self.symptoms)
        return bool(self.as_reported) and not told_only

    @cached_property
    def hiding(self) -> list[Deviation]:
        """The deviations that could keep the reported symptom from showing."""
        # Without its own release, a pass on every one that can be installed is the most that can be said.
        excused = "release" if self.run and self.run.every_release else None
        return [
            one for one in self.deviations if one.kind != excused and any(map(HIDES[one.kind], self.symptoms))
        ]

    @cached_property
    def unsettled(self) -> str | None:
        """Why a run that passes is still no answer, as a clause."""
        if self.about_speed and not self.symptoms:
            return "the report is about speed, which whichop does not measure"
        if again := (self.run and self.run.explanation) or self._seen_again():
            return again
        for one in self.deviations:
            if one.kind in UNSETTLING:
                return one.text[0].lower() + one.text[1:].rstrip(".")
        return self._values_unsettled() if self.reports(SymptomKind.MISMATCH) else None

    def _seen_again(self) -> str | None:
        """What the reporter pointed at showed here too, though no backend could be blamed."""
        script, gaps = self.script, self.run.gaps if self.run else ()
        printed = [
            *(observed(SymptomKind.ERROR, text) for text in script.errors),
            *(observed(SymptomKind.WARNING, text) for text in script.warnings),
            *([Symptom(SymptomKind.CRASH)] if script.died else []),
        ]
        for seen in printed:
            if any(matches(symptom, seen) for symptom in self.symptoms):
                return (
                    f"the script shows the reported {seen.kind.value} here too, but its model alone does not"
                )
        if beyond := next((gap for gap in gaps if not gap.rounding), None):
            return f"no fault of the backend was found, but {_numbers(beyond)}, which is more than rounding"
        if script.own_check == "fails":
            checked = self.run is not None and self.run.values_checked
            numbers = "; ".join(filter(None, [script.numbers, *map(_numbers, gaps[:1])]))
            within = ", but the backend's outputs are within rounding of the references" if checked else ""
            return f"the script's own check fails here too{within}" + (f" ({numbers})" if numbers else "")
        return None

    def _values_unsettled(self) -> str | None:
        run, subject, claim = self.run, self.subject, self.report.claim
        assert run and subject
        if run.not_finite:
            return (
                f"`{run.not_finite[0]}` holds NaN or infinity here too, and no fault of the backend was found"
            )
        if not run.values_checked:
            return "the report is about wrong values, and nothing here could say which values are right"
        if subject.quantized:
            return "the quantized model runs correctly, and no node could be blamed for what quantizing loses"
        if self.script.own_check == "passes":
            return None
        if claim.compared_with and subject.kind == "onnx" and not subject.expected:
            return f"the report compares with {claim.compared_with}, whose outputs were not available"
        if claim.compared_with and run.gaps:
            return f"only differences of rounding were found ({_numbers(run.gaps[0])})"
        return None


def _numbers(gap: Gap) -> str:
    return f"the output `{gap.output}` has {gap.got} where {gap.witness} has {gap.wanted}"

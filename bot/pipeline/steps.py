"""What is known about a report so far, the result that it amounts to, and the step that comes next."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bot.intake import Report
from bot.judge import Attempt, Result, judge
from bot.judge.verdicts import FailedLink
from bot.pipeline import plan
from bot.pipeline.plan import Choices, WhenToSearch
from workers.contracts.observation import Observation, Setback
from workers.contracts.subject import Assignment, Materials, Prepared


class Known(Struct, frozen=True, kw_only=True):
    report: Report
    choices: Choices = Choices()
    available: tuple[str, ...] | None = None  # backends that could run a model if one came; None means all
    materials: Materials | None = None  # once the files are fetched
    unfetched: Sequence[FailedLink] = ()
    prepared: Prepared | None = None
    attempts: tuple[Attempt, ...] = ()  # in the order in which they were started, finished or not
    searches: tuple[Attempt, ...] = ()  # likewise, of releases
    stopped: str | None = None  # why nothing more will be started
    veto: str | None = None  # why the App starts on this issue only when asked, whatever its text says

    def result(self) -> Result | None:
        """None until there is a finding, or nothing more to expect of the backends that were asked for."""
        if (prepared := _prepared(self)) is None:
            return None
        if prepared.subjects and self.stopped and not self.attempts:
            prepared = Prepared(not_run=self.stopped)
        # A pass must not be taken for the answer while a later subject is still to be run.
        due = [Attempt(one, reason=self.stopped) for one in _assignments_due(self, prepared)]
        attempts = [*self.searched_attempts(), *due]
        result = judge(_report(self, prepared), prepared, attempts, self.unfetched, self.available)
        if self.veto:
            result = replace(result, quiet=True, silence=self.veto)
        waiting = [one.assignment for one in attempts if one.assignment.asked and one.pending]
        # A tool may yet take the blame for what a runtime has shown.
        if any(one.subject.tool for one in waiting) or (waiting and not result.findings):
            return None
        return result

    def setback(self) -> Setback | None:
        """The passing fault that may be why the backends that were asked for gave nothing to post."""
        asked = [one for one in self.attempts if one.assignment.asked]
        met: list[Setback | None] = ["download" for link in self.unfetched if link.site_down]
        met.append(self.prepared.setback if self.prepared else None)
        # A model that ran has only missed a second opinion. A script may have missed a package.
        met += [
            one.investigation.setback
            for one in asked
            if one.investigation
            and (one.runs[0].outcome == "not-run" or one.assignment.subject.kind == "script")
        ]
        if self.stopped or not any(met) or any(one.pending for one in asked):
            return None
        result = self.result()
        return None if result is None or (result.findings and not result.quiet) else next(filter(None, met))

    def searched_attempts(self) -> list[Attempt]:
        """Each with what the search of its releases has added."""
        found = {_case(one.assignment): one.investigation for one in self.searches}
        return [_with_search(one, found.get(_case(one.assignment))) for one in self.attempts]


class Fetch(Struct, frozen=True):
    """Fetch the report's files, and make them into `plan.materials`."""


class Prepare(Struct, frozen=True):
    materials: Materials


class Investigate(Struct, frozen=True):
    assignments: tuple[Assignment, ...]


class SearchReleases(Struct, frozen=True):
    """These, and rewrites that were put off, can take minutes, so the result so far may be shown first."""

    assignments: tuple[Assignment, ...]


class Wait(Struct, frozen=True):
    """All that can be started is under way."""


class Done(Struct, frozen=True):
    result: Result
    own_fault: bool = False  # whichop itself failed in a step, so another try may show more
    attempts: tuple[Attempt, ...] = ()  # that it rests on
    setback: Setback | None = None  # likewise a reason to try again


NextStep = Fetch | Prepare | Investigate | SearchReleases | Wait | Done


def next_step(known: Known) -> NextStep:
    if (prepared := _prepared(known)) is None:
        return Fetch() if known.materials is None else Prepare(known.materials)
    if not known.stopped and (assignments := _assignments_due(known, prepared)):
        return Investigate(assignments)
    if (result := known.result()) is None:
        return Wait()
    if not known.stopped and (searches := _searches_due(known, result)):
        return SearchReleases(searches)
    if any(one.pending for one in (*known.attempts, *known.searches)):
        return Wait()
    observed = [one.investigation for one in known.attempts if one.investigation]
    own_fault = prepared.own_fault or any(one.own_fault for one in observed)
    return Done(result, own_fault, tuple(known.searched_attempts()), known.setback())


def _prepared(known: Known) -> Prepared | None:
    """None while there is something to fetch or prepare."""
    if known.prepared is not None:
        return known.prepared
    if known.stopped:
        return Prepared(not_run=known.stopped)
    held = known.materials
    if held is None or held.files or held.scripts or held.model_texts or held.hub_models:
        return None
    return None if held.fragment or held.sketch else Prepared()


def _report(known: Known, prepared: Prepared) -> Report:
    """With nothing to run, the answer is about the backends that were asked for."""
    if prepared.subjects or known.materials is None:
        return known.report
    return replace(known.report, targets=known.materials.targets)


def _place(assignment: Assignment) -> tuple[str, str | None, str]:
    return assignment.target.backend, assignment.target.version, assignment.pool


def _case(assignment: Assignment) -> bytes:
    return msgspec.json.encode((_place(assignment), assignment.subject), order="deterministic")


def _assignments_due(known: Known, prepared: Prepared) -> tuple[Assignment, ...]:
    """The likeliest subject on each backend, and after it the next, until one shows the reported failure."""
    if known.materials is None or not prepared.subjects:
        return ()
    if not known.attempts:
        return plan.assignments(known.materials, prepared, known.choices)
    places: dict[tuple[str, str | None, str], list[Attempt]] = {}
    for attempt in known.attempts:
        if attempt.assignment.asked:
            places.setdefault(_place(attempt.assignment), []).append(attempt)
    due = []
    for tried in places.values():
        first = tried[0].assignment
        taken = [one.assignment.subject for one in tried]
        left = [one for one in plan.subjects(first.target, first.pool, prepared) if one not in taken]
        if (
            left
            and not any(one.pending for one in tried)
            and not _shows_failure(known.report, prepared, tried)
        ):
            due.append(replace(first, subject=left[0]))
    return tuple(due)


def _shows_failure(report: Report, prepared: Prepared, attempts: Sequence[Attempt]) -> bool:
    findings = judge(report, prepared, attempts).findings
    return bool(findings) and findings[0].same_as_reported is not False


def _searches_due(known: Known, result: Result) -> tuple[Assignment, ...]:
    if known.choices.search is WhenToSearch.ALWAYS:
        outcomes = ["fails", "passes"]
    elif known.choices.search is WhenToSearch.IF_REPRODUCED and result.verdict == "reproduced":
        outcomes = ["fails"]
    else:
        outcomes = []
    started, due = {_case(one.assignment) for one in known.searches}, []
    for one in known.attempts:
        assignment, found = one.assignment, one.investigation
        if not (assignment.asked and found and found.runs) or _case(assignment) in started:
            continue
        searchable = assignment.subject.kind == "onnx" or bool(assignment.subject.tool)
        bisect = searchable and found.runs[0].outcome in outcomes
        put_off = known.choices.rewrite_later and known.choices.rewrite and not assignment.rewrite
        curable = any(
            each.kind not in ("invalid-model", "warning") and not each.unfinished
            for each in found.findings[:1]
        )
        if bisect or (put_off and curable and not found.rewrite):
            due.append(replace(assignment, bisect=bisect, rewrite=assignment.rewrite or put_off))
    return tuple(due)


def _with_search(attempt: Attempt, searched: Observation | None) -> Attempt:
    """A search that ran out of time, or met another failure, takes nothing away."""
    found = attempt.investigation
    if found is None or searched is None or _gist(searched) != _gist(found):
        return attempt
    if not (searched.rewrite or searched.workaround):
        cures = {"rewrite": found.rewrite, "workaround": found.workaround}
        partial = None if found.rewrite else searched.partial_rewrite or found.partial_rewrite
        searched = replace(searched, **cures, partial_rewrite=partial, texts=found.texts | searched.texts)
    return replace(attempt, investigation=searched)


def _gist(found: Observation) -> list[str]:
    return [run.outcome for run in found.runs[:1]] + [finding.signature for finding in found.findings[:1]]

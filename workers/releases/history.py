"""Adds what other releases do to an investigation, given a way to try one."""

import logging
import time
from collections.abc import Callable

from msgspec import UNSET
from msgspec.structs import replace
from packaging.version import Version

from runners import backends
from runners.errors import NotRun, SandboxUnavailable
from runners.host import Host
from runners.spec import Backend
from workers.contracts.observation import Finding, Observation, Releases, Run, not_run
from workers.contracts.subject import Assignment
from workers.contracts.symptom import State, shown, state, why_unknown
from workers.releases.versions import nearest, ordinal, releases_around
from workers.search.bisection import Edge, Test, edge, steady
from workers.search.budget import OutOfTime

log = logging.getLogger(__name__)

# Runs once on a release. "bad" is the investigation's own failure, or any failure if it had none.
# May raise NotRun or OutOfTime.
Try = Callable[[str], tuple[State, Run]]

# A bug that shows on half of the runs passes five in a row one time in 32.
REPEATS, FLAKY_REPEATS = 2, 5
# All of TVM's, but not all of onnxruntime's.
MOST_FOR_EVERY = 8


def rerunning(observe: Callable[[str], Observation], found: Observation) -> Try:
    """For a subject that is tried by observing it anew, as it was for `found`."""
    symptom = shown(found.findings[0]) if found.findings else None

    def attempt(version: str) -> tuple[State, Run]:
        there = observe(version)
        run, seen = there.runs[0], next(iter(there.findings), None)
        judged = state(symptom, run, shown(seen) if seen else None)
        return judged, replace(run, reason=seen.message[:300]) if seen and judged == "unknown" else run

    return attempt


def follow_with(
    assignment: Assignment,
    observation: Observation,
    host: Host,
    deadline: float,
    whole: Try,
    minimal: Try | None = None,
) -> Observation:
    """Adds the newest release's run and, with `assignment.bisect`, the first finding's edges."""
    first, *others = observation.runs
    if not (assignment.newest or assignment.bisect) or first.outcome == "not-run" or first.version is None:
        return observation
    backend, place = backends.find(first.backend), ordinal(first.version)
    try:
        known = releases_around(host, backend, first.version)
    except NotRun as reason:
        first = replace(first, notes=(*first.notes, f"No other release was run: {reason}"))
        return replace(observation, runs=(first, *others))
    older = [one for one in reversed(known) if place and Version(one) < place]
    newer = [one for one in known if place and Version(one) > place]
    first = replace(first, newest=first.version == known[-1], oldest=first.version == known[0])
    finding = next(iter(observation.findings), None)
    if finding and (finding.evidence == "static" or finding.kind == "invalid-model"):
        return replace(observation, runs=(first, *others))

    stated = ordinal(assignment.target.version or "")
    oldest_passes = first.outcome == "passes" and first.oldest and len(known) <= MOST_FOR_EVERY
    ran: dict[str, Run] = {}
    repeats = FLAKY_REPEATS if finding and finding.flaky else REPEATS if assignment.bisect else 1
    on_whole = steady(_guarded(whole, assignment.subject.name, first, deadline, ran), repeats)
    try:
        # An operator's build may lie beyond the newest release, which is then still worth a run.
        if newer or "+" in (first.version or ""):
            on_whole(known[-1])
        if assignment.bisect and finding:
            small = (
                steady(_guarded(minimal, "the minimal model", first, deadline, {}), repeats)
                if minimal
                else on_whole
            )
            hint = assignment.claim.worked_on and nearest(assignment.claim.worked_on, known)
            # The fix is stored at once, since time may run out among the older releases.
            fixed = _confirmed(finding.version, newer, hint, small, on_whole)
            finding, rest = _with_fix(finding, fixed, backend, newer, on_whole, ran), observation.findings[1:]
            observation = replace(observation, findings=(finding, *rest))
            broke = _confirmed(finding.version, older, hint, small, on_whole)
            finding = _with_first_bad(finding, broke, backend, on_whole, ran)
            observation = replace(observation, findings=(finding, *rest))
        elif oldest_passes and (assignment.bisect or (stated and stated < Version(known[0]))):
            # A bug of a version before the oldest package can only be answered this way.
            first = replace(first, every_release=all(on_whole(one) == "good" for one in newer[::-1]))
    except OutOfTime:
        first = replace(first, notes=(*first.notes, "Time ran out before all other releases were run."))
    newest = [replace(ran.pop(known[-1]), newest=True)] if known[-1] in ran else []
    return replace(observation, runs=(first, *newest, *others), searched=tuple(ran.values()))


def _guarded(attempt: Try, what: str, first: Run, deadline: float, ran: dict[str, Run]) -> Test:
    """Keeps each release's last run in `ran`. A fault of ours is neither a pass nor a failure."""

    def test(version: str) -> State:
        if time.monotonic() > deadline:
            raise OutOfTime
        if version not in ran:
            log.info("Trying %s on %s %s", what, backends.find(first.backend).title, version)
        try:
            judged, ran[version] = attempt(version)
        except SandboxUnavailable:
            raise
        except NotRun as reason:
            judged = "unknown"
            ran[version] = not_run(first.backend, version, first.pool, str(reason))
        if judged == "unknown" and ran[version].outcome == "fails" and not ran[version].reason:
            # The digest tells another failure from the finding's own by this.
            ran[version] = replace(ran[version], reason=why_unknown(ran[version]))
        return judged

    return test


def _confirmed(failing: str, outwards: list[str], hint: str | None, small: Test, whole: Test) -> Edge:
    """The edge that the minimal model shows, unless the whole model contradicts it."""
    found = edge(failing, outwards, small, hint)
    if (found.good and whole(found.good) == "bad") or (found.bad != failing and whole(found.bad) == "good"):
        return edge(failing, outwards, whole, hint)
    return found


def _with_fix(
    finding: Finding, fixed: Edge, backend: Backend, newer: list[str], whole: Test, ran: dict[str, Run]
) -> Finding:
    newest = newer[-1] if newer else finding.version
    if newer and fixed.good is None and whole(newest) == "good":
        fixed = edge(finding.version, newer, whole)
    fails_on_newest = fixed.bad == newest or ran[newest].outcome == "fails"
    notes = _doubts(fixed, whole, ran)
    if fixed.good and whole(newest) == "bad":
        notes.append(f"It came back later, and fails on the newest release, {newest}.")
    return replace(
        finding,
        fixed_in=fixed.good or (None if fails_on_newest else UNSET),
        releases=Releases(
            last_bad=fixed.bad,
            newest=newest,
            untested=fixed.untested,
            fixed_url=_compare_url(backend, fixed.bad, fixed.good),
        ),
        notes=(*finding.notes, *notes),
    )


def _with_first_bad(
    finding: Finding, broke: Edge, backend: Backend, whole: Test, ran: dict[str, Run]
) -> Finding:
    later = finding.releases or Releases()
    return replace(
        finding,
        first_bad=broke.bad if broke.good else None,
        releases=replace(
            later,
            last_good=broke.good,
            oldest=None if broke.good else broke.bad,
            untested=(*reversed(broke.untested), *later.untested),
            broke_url=_compare_url(backend, broke.good, broke.bad),
        ),
        notes=(*finding.notes, *_doubts(broke, whole, ran)),
    )


def _doubts(found: Edge, whole: Test, ran: dict[str, Run]) -> list[str]:
    if not found.good or whole(found.good) != "unknown":
        return []
    why = why_unknown(ran[found.good])
    return [f"On {found.good} only the minimal model is known to pass. As for the whole one, {why}."]


def _compare_url(backend: Backend, old: str | None, new: str | None) -> str | None:
    return backend.compare_url.format(old=old, new=new) if backend.compare_url and old and new else None

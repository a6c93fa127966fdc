"""Sorts stored cases into the sections of a digest. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from bot.digest.cases import StoredCase, build_name
from workers.releases.versions import ordinal


class Change(Struct, frozen=True, kw_only=True):
    case: StoredCase
    before: str  # the last version with the old outcome
    after: str  # the first with the new one


class NewReport(Struct, frozen=True, kw_only=True):
    number: int
    verdict: str
    at: float = 0  # of its first verdict


class Withdrawal(Struct, frozen=True, kw_only=True):
    number: int
    why: str


class TrackRecord(Struct, frozen=True, kw_only=True):
    """The comments that the bot has ever posted on a repository, and those withdrawn as wrong."""

    posted: int = 0
    withdrawn: int = 0
    recent: tuple[Withdrawal, ...] = ()  # since the last digest


class News(Struct, frozen=True, kw_only=True):
    regressions: tuple[Change, ...] = ()
    fixes: tuple[Change, ...] = ()
    other_fixes: tuple[Change, ...] = ()  # of failures that are not what the issue reports
    reports: tuple[NewReport, ...] = ()
    failing: tuple[StoredCase, ...] = ()
    not_run: tuple[tuple[StoredCase, str], ...] = ()  # with why
    record: TrackRecord = TrackRecord()
    changed: bool = False  # whether any of it is new since the last digest


def news(
    cases: Sequence[StoredCase], reports: Sequence[NewReport], record: TrackRecord | None = None
) -> News:
    record = record or TrackRecord()
    changes = [change for case in cases for change in (*_changes(case), *_lost_fix(case))]
    regressions = [one for one in changes if one.case.outcome(one.after) == "fails"]
    regressions.sort(key=lambda change: (change.case.open, change.case.number))
    passing = [
        one
        for one in changes
        if one.case.open and one.case.finding and one.case.outcome(one.after) == "passes"
    ]
    fixes = [one for one in passing if "original" in one.case.models]
    unproved = [
        (one.case, f"the minimal model passes on {one.after}, but the original is no longer stored")
        for one in passing
        if "original" not in one.case.models
    ]
    inconclusive = [(case, reason) for case in cases if (reason := _why_inconclusive(case))]
    listed = {case.number for case, _ in inconclusive}
    unsettled = [
        (case, _why(case, version))
        for case in cases
        if case.number not in listed and (version := _unsettled_on(case))
    ]
    regressed = {change.case.number for change in regressions}
    return News(
        regressions=tuple(regressions),
        fixes=tuple(one for one in fixes if one.case.reported),
        other_fixes=tuple(one for one in fixes if not one.case.reported),
        reports=tuple(reports),
        failing=tuple(case for case in cases if case.number not in regressed and _fails_now(case)),
        not_run=(
            *unproved,
            *inconclusive,
            *unsettled,
            *((case, case.blocked) for case in cases if case.blocked),
        ),
        record=record,
        # A pool that has no worker week after week is no news.
        changed=bool(regressions or passing or reports or inconclusive or record.recent),
    )


def _settled(case: StoredCase, build: str | None) -> list[str]:
    return [version for version in case.line(build) if case.outcome(version) and not case.unrepeated(version)]


def _changes(case: StoredCase) -> Iterator[Change]:
    """Where each line ends otherwise than it stood before. What came and went in between is no news."""
    for build in dict.fromkeys([None, *(build_name(one.version) for one in case.history)]):
        line = _settled(case, build)
        new = [version for version in line if case.is_new(version) and build_name(version) == build]
        if not new or (start := line.index(new[0])) == 0:
            continue
        old = case.outcome(line[start - 1])
        if case.outcome(line[-1]) != old:
            last = max(at for at, version in enumerate(line) if case.outcome(version) == old)
            yield Change(case=case, before=line[last], after=line[last + 1])


def _lost_fix(case: StoredCase) -> Iterator[Change]:
    """A build passed and the issue was closed, yet the releases that came next fail as before."""
    line = _settled(case, None)
    new = [version for version in line if case.is_new(version)]
    if case.open or not new or any(case.outcome(one) != "fails" for one in line[-len(new) - 1 :]):
        return
    last_old = max(
        (at for at, one in enumerate(case.history) if one.version in line and not one.new), default=0
    )
    for one in reversed(case.history[last_old:]):
        # A patch of an older series was never meant to have the fix.
        base = ordinal(one.version)
        due = [version for version in new if base and (ordinal(version) or base) >= base]
        if build_name(one.version) and not one.new and case.outcome(one.version) == "passes" and due:
            yield Change(case=case, before=one.version, after=due[0])
            return


def _unsettled_on(case: StoredCase) -> str | None:
    """The latest release that ran the case, if it shows neither the case's failure nor a pass."""
    ran = [version for version in case.line(None) if case.outcome(version) or case.is_unsettled(version)]
    return ran[-1] if ran and case.outcome(ran[-1]) is None else None


def _fails_now(case: StoredCase) -> bool:
    last = _settled(case, None)[-1:]
    return not _unsettled_on(case) and any(case.outcome(version) == "fails" for version in last)


def _why(case: StoredCase, version: str) -> str:
    reasons = [one.reason for one in case.runs(version) if one.reason]
    return f"on {version}, {reasons[-1] if reasons else 'time ran out'}"


def _why_inconclusive(case: StoredCase) -> str | None:
    """Why the latest version that this digest tried gave no answer."""
    for build in dict.fromkeys(build_name(one.version) for one in case.history if one.new):
        for version in case.line(build)[-1:]:
            if case.is_flaky(version):
                return f"it both passed and failed on {version}"
            if case.unrepeated(version):
                return f"its result changed on {version}, and could not be repeated"
            if case.outcome(version) is None:
                return _why(case, version)
    return None

"""The facts about each stored case that the overview page and `whichop cases --json` show."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from bot.render.history import Tried
from bot.service import results
from bot.service.digest import stored
from bot.service.store.tables import Case, Job
from bot.settings import Settings


class Facts(Struct, frozen=True, kw_only=True):
    repository: str
    number: int
    title: str
    open: bool
    verdict: str
    state: str  # of its comment
    backend: str | None
    ops: tuple[str, ...]
    releases: tuple[Tried, ...]
    duplicate_of: int | None = None
    started_at: float
    page: str  # its address, or only its path if the service has no public one


SORTS: dict[str, Callable[[Facts], Any]] = {
    "issue": lambda one: one.number,
    "verdict": lambda one: one.verdict,
    "backend": lambda one: one.backend or "",
    "op": lambda one: one.ops,
    "releases": lambda one: [tried.place for tried in one.releases if tried.outcome == "fails"],
}
FILTERS: dict[str, Callable[[Facts], Sequence[str]]] = {
    "verdict": lambda one: [one.verdict],
    "backend": lambda one: [one.backend] if one.backend else [],
    "op": lambda one: one.ops,
    "issue": lambda one: ["open" if one.open else "closed"],
}


def state(job: Job) -> str:
    if job.withdrawn_at:
        return "withdrawn"
    if job.case.shown_job == job.id:
        return "posted" if job.case.shows(job) else "deleted"
    return "would be posted" if job.wanted else "quiet"


def _facts(settings: Settings, case: Case) -> Facts:
    job = case.jobs[-1]
    entry = stored.entry(job)
    finding = entry.stored.finding if entry else job.finding
    return Facts(
        repository=case.repository.full_name,
        number=case.number,
        title=case.title,
        open=case.open,
        verdict=job.verdict or "running",
        state=state(job),
        backend=entry.stored.backend if entry else finding.backend if finding else None,
        ops=finding.ops if finding else (),
        releases=tuple(entry.stored.strip()) if entry else (),
        started_at=job.created_at,
        page=results.page_url(settings, job) or f"/runs/{job.page}",
    )


def facts(settings: Settings, cases: Sequence[Case]) -> list[Facts]:
    """`cases` are in order of number, so that the earliest of those that fail alike is the original."""
    first: dict[tuple[int, str], int] = {}
    found = []
    for case in cases:
        job, original = case.jobs[-1], case.number
        if job.likeness and not job.withdrawn_at:
            original = first.setdefault((case.repository_id, job.likeness), case.number)
        found.append(
            replace(_facts(settings, case), duplicate_of=None if original == case.number else original)
        )
    return found


def grouped(found: Sequence[Facts], chosen: dict[str, str], sort: str) -> list[list[Facts]]:
    """Those that pass the filters, with duplicates together. `sort` begins with `-` to descend."""
    groups: dict[int, list[Facts]] = {}
    for one in found:
        if all(value in FILTERS[name](one) for name, value in chosen.items()):
            groups.setdefault(one.duplicate_of or one.number, []).append(one)
    key = SORTS[sort.removeprefix("-")]
    return sorted(groups.values(), key=lambda group: key(group[0]), reverse=sort.startswith("-"))

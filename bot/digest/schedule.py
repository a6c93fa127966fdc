"""Which runs a stored case still needs. Pure, so a restart picks up where it left off."""

from __future__ import annotations

from collections.abc import Sequence

from bot.digest.cases import ModelSize, StoredCase, build_name, in_order
from workers.releases.versions import ordinal

# After a long pause only the latest are run. A change is then known to a range.
MOST_RELEASES = 6
# A run that gave no result gets one more try, since an index or a disk may have faltered.
TRIES = 2


def untested(case: StoredCase, offered: Sequence[str]) -> list[str]:
    """Of the releases and builds on offer, those that are this digest's to run."""
    tested = [version for version in case.line(None) if not case.is_new(version)]
    releases = in_order(version for version in offered if build_name(version) is None)
    last = ordinal(tested[-1]) if tested else None
    later = [one for one in releases if (ordinal(one) or last) > last] if last else releases[-1:]
    builds = [version for version in offered if build_name(version) and case.is_new(version)]
    return [*later[-MOST_RELEASES:], *builds]


def needed(case: StoredCase, offered: Sequence[str]) -> list[tuple[str, ModelSize]]:
    """The next runs, as (version, model). Ask again when they are in, until there are none."""
    versions = untested(case, offered)
    first = [(version, model) for version in versions for model in _next_model(case, version)]
    repeats = [
        (version, model) for version in versions if case.runs(version) for model in case.unrepeated(version)
    ]
    return first or [run for run in repeats if _may_try(case, *run)]


def _next_model(case: StoredCase, version: str) -> list[ModelSize]:
    """The small one first: while it fails, the large one has nothing to add."""
    for model in case.models:
        outcomes = case.outcomes(version, model)
        if "fails" in outcomes:
            break
        if not outcomes and not case.is_unsettled(version, model):
            return [model] if _may_try(case, version, model) else []
    return []


def _may_try(case: StoredCase, version: str, model: ModelSize) -> bool:
    return sum(one.outcome in ("not-run", "unsettled") for one in case.runs(version, model)) < TRIES

"""A stored case as the digest sees it, and what its history says about each release. Pure."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from bot.render.history import Tried
from runners.environments.builds import LABELLED
from workers.contracts.observation import Finding
from workers.releases.versions import ordinal

ModelSize = Literal["minimal", "original"]
SettledOutcome = Literal["fails", "passes"]


class PastRun(Struct, frozen=True, kw_only=True):
    """One run of one of a case's models."""

    version: str
    model: str
    outcome: str  # fails (as the case does), passes, unsettled (it ran, and shows neither) or not-run
    reason: str | None = None
    new: bool = False  # run for a digest, and not yet reported in one


class StoredCase(Struct, frozen=True, kw_only=True):
    number: int
    title: str
    open: bool
    backend: str
    finding: Finding | None = None  # the failure that it is followed for
    reported: bool = True  # the judge took that for the issue's own
    models: tuple[ModelSize, ...] = ()  # that are still stored, in the order in which they are run
    history: tuple[PastRun, ...] = ()  # oldest first
    blocked: str | None = None  # why it cannot be run just now

    def runs(self, version: str, model: str | None = None) -> list[PastRun]:
        return [one for one in self.history if one.version == version and model in (None, one.model)]

    def outcomes(self, version: str, model: str) -> list[str]:
        return [one.outcome for one in self.runs(version, model) if one.outcome in ("fails", "passes")]

    def is_unsettled(self, version: str, model: str | None = None) -> bool:
        return any(one.outcome == "unsettled" for one in self.runs(version, model))

    def is_flaky(self, version: str) -> bool:
        return any(len(set(self.outcomes(version, model))) > 1 for model in ("minimal", "original"))

    def outcome(self, version: str) -> SettledOutcome | None:
        """It passes only if the largest model that is stored does."""
        if self.is_flaky(version):
            return None
        if any(one.outcome == "fails" for one in self.runs(version)):
            return "fails"
        return (
            "passes"
            if any(self.outcomes(version, model) for model in ("original", *self.models[-1:]))
            else None
        )

    def is_new(self, version: str) -> bool:
        return all(one.new for one in self.runs(version))

    def line(self, build: str | None) -> list[str]:
        """The versions that it was run on, in order: the releases, and after them one build's."""
        tested = dict.fromkeys(one.version for one in self.history)
        releases = in_order(version for version in tested if build_name(version) is None)
        return (
            releases if build is None else [*releases, *(one for one in tested if build_name(one) == build)]
        )

    def strip(self) -> list[Tried]:
        """Every version that ran it: the releases in order, and then the builds as they were last run."""
        ran = [one.version for one in self.history if one.outcome != "not-run"]
        builds = reversed(dict.fromkeys(version for version in reversed(ran) if build_name(version)))
        return [self._tried(version) for version in (*self.line(None), *builds) if version in ran]

    def _tried(self, version: str) -> Tried:
        outcome, build = self.outcome(version), build_name(version)
        if outcome:
            return Tried(version=version, outcome=outcome, build=build)
        reasons = [one.reason for one in self.runs(version) if one.reason] or [
            "only the minimal model passed"
        ]
        reason = "it both passed and failed" if self.is_flaky(version) else reasons[-1]
        return Tried(version=version, outcome="unsettled", reason=reason, build=build)

    def before(self, version: str) -> str | None:
        """The version with a known outcome that precedes this one."""
        line = self.line(build_name(version))
        return next((one for one in reversed(line[: line.index(version)]) if self.outcome(one)), None)

    def differs(self, version: str) -> bool:
        earlier = self.before(version)
        return bool(earlier and self.outcome(version) not in (None, self.outcome(earlier)))

    def unrepeated(self, version: str) -> list[ModelSize]:
        """The models on whose single run a changed outcome would rest."""
        if not (self.is_new(version) and self.differs(version)):
            return []
        return [model for model in self.models if self.outcomes(version, model) == [self.outcome(version)]]


def build_name(version: str) -> str | None:
    labelled = LABELLED.fullmatch(version)
    return labelled["name"] if labelled else None


def in_order(versions: Iterable[str]) -> list[str]:
    placed = [(place, version) for version in versions if (place := ordinal(version))]
    return [version for _, version in sorted(placed)]

"""A limit of a platform, and a place where a model breaks one."""

from dataclasses import dataclass

from workers.contracts.observation import FindingKind
from workers.contracts.symptom import is_said
from workers.releases.versions import ordinal

Release = tuple[int, int]


def release_of(version: str) -> Release:
    """Limits change only between minor releases."""
    place = ordinal(version)
    return (place.major, place.minor) if place else (0, 0)


@dataclass(frozen=True)
class Limit:
    name: str
    fatal: bool  # False: the node only moves to the CPU
    source: str  # the upstream file that sets it
    says: tuple[str, ...] = ()  # pieces of what upstream prints when it is broken
    kind: FindingKind = "unsupported"
    stage: str | None = None

    def explains(self, error: str | None) -> bool:
        return is_said(self.says, error)


@dataclass(frozen=True)
class Breach:
    limit: Limit
    tensor: str  # the value that breaks it
    nodes: tuple[int, ...]  # to blame, by position in the graph; none for a graph's input
    message: str


@dataclass(frozen=True)
class Survey:
    """All that a platform's limits say about one model."""

    breaches: tuple[Breach, ...] = ()
    slowest: Breach | None = None  # what splits the graph most
    on_cpu: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def fatal(self) -> list[Breach]:
        return [breach for breach in self.breaches if breach.limit.fatal]

    def explains(self, error: str | None) -> bool:
        return any(breach.limit.explains(error) for breach in self.fatal)

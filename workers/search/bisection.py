"""Finds the edges of a bug among releases, knowing only their order and a test. Pure."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from workers.contracts.symptom import State

Test = Callable[[str], State]

# Steps grow outwards from the failing release, since a bug can come and go and the nearest edge is the one
# that matters. Tripling reaches the end of 36 releases in five installs, and leaves at most five to bisect.
GROWTH = 3


@dataclass(frozen=True)
class Edge:
    """Where the bug ends on one side of the failing release."""

    bad: str  # the farthest release known to have it
    good: str | None  # the nearest beyond that one which is free of it; None if none was found
    untested: tuple[str, ...] = ()  # between the two


def steady(test: Test, repeats: int) -> Test:
    """One failure proves the bug, but a flaky release passes now and then. Remembers its answers."""

    @functools.cache
    def answer(release: str) -> State:
        return next((state for _ in range(repeats) if (state := test(release)) != "good"), "good")

    return answer


def edge(failing: str, outwards: Sequence[str], test: Test, hint: str | None = None) -> Edge:
    """`outwards` are the releases on one side, the nearest first. `hint` is one that is said to work."""
    states: dict[int, State] = {}
    bad, good = -1, None

    def probe(place: int) -> State:
        nonlocal bad, good
        states[place] = test(outwards[place])
        if states[place] == "bad":
            bad = place
        elif states[place] == "good":
            good = place
        return states[place]

    if hint in outwards:
        probe(outwards.index(hint))
    for place in _steps(len(outwards)):
        if good is None and place > bad and place not in states:
            probe(place)
    while True:
        # With no good release in sight, unknown ones end the search: old releases that cannot load
        # a model come in long runs, and each costs an install.
        beyond = (place for place in states if place > bad)
        end = good if good is not None else min(beyond, default=len(outwards))
        untried = [place for place in range(bad + 1, end) if place not in states]
        if not untried:
            break
        probe(untried[len(untried) // 2])
    last = outwards[bad] if bad >= 0 else failing
    return Edge(last, None) if good is None else Edge(last, outwards[good], tuple(outwards[bad + 1 : good]))


def _steps(count: int) -> Iterator[int]:
    distance = 1
    while distance < count:
        yield distance - 1
        distance *= GROWTH
    if count:
        yield count - 1

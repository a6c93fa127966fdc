"""Finds a small set of units that still fails, knowing only a predicate and what feeds what."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

Units = tuple[int, ...]
Element = TypeVar("Element")
Related = Callable[[int], Iterable[int]]

# A wrong hint costs a trial, and bisection needs about fifteen.
MAX_HINTS = 4
# Fusions are local: a larger neighbourhood is no better a guess than a half.
NEIGHBOURHOOD = 12


def _nearest(start: int, related: Related, within: Iterable[int]) -> list[int]:
    """Breadth first."""
    found, unseen = [start], set(within) - {start}
    for unit in found:
        fresh = [other for other in dict.fromkeys(related(unit)) if other in unseen]
        unseen.difference_update(fresh)
        found += fresh
    return found


def _guesses(units: Units, parents: Related, around: Related, hints: Sequence[Units]) -> Iterator[list[int]]:
    yield from map(list, hints[:MAX_HINTS])
    if hints and len(hints[0]) == 1:
        # An error often surfaces a few nodes after its cause.
        ancestors, size = _nearest(hints[0][0], parents, units), 3
        while size < len(ancestors):
            yield ancestors[:size]
            size *= 3
        yield ancestors
        yield _nearest(hints[0][0], around, units)[:NEIGHBOURHOOD]


def _bisect(units: Units, fails: Callable[[Units], bool]) -> Iterator[Units]:
    """Down to the shortest run of consecutive units that fails."""
    while len(units) > 1:
        middle = len(units) // 2
        half = next(filter(fails, (units[:middle], units[middle:])), None)
        if half is None:
            break
        yield (units := half)
    else:
        return
    # It spans the middle. Search outwards, since its ends are usually near.
    trims: list[Callable[[int], Units]] = [
        lambda n: units[: middle + n],
        lambda n: units[max(0, middle - n) :],
    ]
    for trim in trims:
        low, high = 0, 1
        while trim(high) != units and not fails(trim(high)):
            low, high = high, high * 2
        while high - low > 1:
            guess = (low + high) // 2
            low, high = (low, guess) if trim(guess) == units or fails(trim(guess)) else (guess, high)
        if trim(high) != units:
            yield (units := trim(high))


def _prune(units: Units, around: Related, fails: Callable[[Units], bool]) -> Iterator[Units]:
    """Drop ever smaller chunks, each with whatever it alone joined to the last unit."""
    size = max(len(units) // 2, 1)
    while len(units) > 1:
        before, start = units, 0
        while start < len(units):
            rest = units[:start] + units[start + size :]
            joined = tuple(sorted(_nearest(rest[-1], around, rest))) if rest else ()
            found = next(filter(fails, [joined, rest] if size == 1 else [joined]), None) if rest else None
            if found:
                start = sum(unit < units[start] for unit in found)
                yield (units := found)
            else:
                start += size
        if size == 1 and units == before:
            return
        size = max(min(size, len(units)) // 2, 1)


def reduce(
    units: Sequence[int],
    fails: Callable[[Units], bool],
    parents: Related,
    children: Related,
    hints: Sequence[Units] = (),
) -> Iterator[Units]:
    """Ever smaller failing subsets of `units`, which are in topological order and fail together.

    No single unit can be dropped from the last one. The predicate is never asked twice.
    """
    fails, best = functools.cache(fails), tuple(units)

    def around(unit: int) -> list[int]:
        return [*parents(unit), *children(unit)]

    for guess in _guesses(best, parents, around, hints):
        if 0 < len(guess) < len(best) and fails(tuple(sorted(guess))):
            yield (best := tuple(sorted(guess)))
            break
    for smaller in _bisect(best, fails):
        yield (best := smaller)
    yield from _prune(best, around, fails)


def each_enough(items: Sequence[Element], enough: Callable[[Sequence[Element]], bool]) -> Iterator[Element]:
    """The items that are enough alone, in order, given that a set is enough when one of its members is."""
    if items and enough(items):
        if len(items) == 1:
            yield items[0]
        else:
            yield from each_enough(items[: len(items) // 2], enough)
            yield from each_enough(items[len(items) // 2 :], enough)

"""Watch the comparisons of values that the script makes itself, whether it asserts or only prints them."""

from __future__ import annotations

import functools
import sys
from typing import Any

from runners import backends
from runners.guest.capture import journal
from runners.guest.capture.closeness import distance, largest_gap
from runners.guest.capture.failures import is_scripts
from runners.guest.capture.files import plain
from runners.guest.capture.hooks import harmless, when_imported

# Each takes the two values first, and raises or returns False when they differ.
_COMPARISONS = {
    "numpy": ("allclose", "array_equal"),
    "numpy.testing": (
        "assert_allclose",
        "assert_almost_equal",
        "assert_array_almost_equal",
        "assert_array_equal",
        "assert_equal",
    ),
    "torch": ("allclose",),
    "torch.testing": ("assert_allclose", "assert_close"),
    **{name: ("assert_allclose",) for one in backends.scripted() for name in one.scripting.comparers},
}
_gross = False  # A check has found more than rounding.


def _note(agree: bool, values: list[Any]) -> None:
    """However long the script loops, one entry for those that agree and one for the first gross gap."""
    global _gross
    if agree:
        journal.write("checks", "agree", agree=True)
        return
    if _gross:
        return
    _gross = True
    journal.write("checks", "differ", agree=False, numbers=None, rounding=False)
    with harmless():
        first, second = (plain(value) for value in values[:2])
        _gross = not distance(first, second) <= 1
        journal.write("checks", "differ", numbers=largest_gap(first, second), rounding=not _gross)


def _watched(compare: Any) -> Any:
    @functools.wraps(compare)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not is_scripts(sys._getframe(1)):
            return compare(*args, **kwargs)
        values = [*args, *kwargs.values()]
        try:
            answer = compare(*args, **kwargs)
        except AssertionError:
            _note(False, values)
            raise
        _note(answer is None or bool(answer), values)
        return answer

    return call


def _watch(module: Any) -> None:
    for name in _COMPARISONS[module.__name__]:
        if hasattr(module, name):
            setattr(module, name, _watched(getattr(module, name)))


def install() -> None:
    for name in _COMPARISONS:
        if name in sys.modules:
            _watch(sys.modules[name])
        else:
            when_imported(name)(_watch)

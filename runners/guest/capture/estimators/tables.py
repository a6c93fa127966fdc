"""The tables to give an estimator: those that its graph was fed, as the script holds them."""

from __future__ import annotations

import contextlib
import copy
import sys
from typing import Any, Iterator

import numpy as np

from runners.guest.capture.estimators import graphs

_MOST = 3  # of the last feeds, and of the tables that fit each: all are run through the model


def _fits(proto: Any, estimator: Any, table: Any) -> dict[str, Any] | None:
    """Its feeds, if both the graph and the estimator take it."""
    with contextlib.suppress(Exception):
        feeds = graphs.feeds_for(proto, table)
        method = estimator.predict if hasattr(estimator, "predict") else estimator.transform
        method(copy.deepcopy(table))
        return feeds
    return None


def _rebuilt(estimator: Any, feeds: dict[str, Any]) -> Iterator[Any]:
    arrays = [np.asarray(value) for value in feeds.values()]
    names = list(getattr(estimator, "feature_names_in_", ()))
    if names and "pandas" in sys.modules:
        frame = sys.modules["pandas"].DataFrame
        with contextlib.suppress(ValueError, KeyError):
            yield frame({name: np.ravel(feeds[name]) for name in names})
        with contextlib.suppress(ValueError):
            yield frame(arrays[0], columns=names)
    with contextlib.suppress(ValueError):
        yield np.hstack(arrays)
    yield arrays[0].ravel()  # as a vectorizer takes its documents


def _same(first: dict[str, Any], second: dict[str, Any]) -> bool:
    def same(one: Any, other: Any) -> bool:
        return bool(one.shape == other.shape and ((one == other) | (one != one)).all())

    return all(name in second and same(value, np.asarray(second[name])) for name, value in first.items())


def tables(proto: Any, estimator: Any, fed: list[dict[str, Any]], variables: list[Any]) -> list[Any]:
    """Float64 comes first: a script often gives its estimator that, and its graph the same in float32.

    A script that feeds nothing, or one row at a time, has its largest tables tried too.
    """
    held = [one for one in variables if graphs.is_frame(one) or (isinstance(one, np.ndarray) and one.ndim)]
    held += [
        np.array(one, object) for one in variables if type(one) is list and one and isinstance(one[0], str)
    ]
    held.sort(key=lambda one: (-len(one), getattr(one, "dtype", None) == "float32"))
    fitting = [(one, feeds) for one in held for feeds in [_fits(proto, estimator, one)] if feeds]
    found = []
    for feeds in fed[-_MOST:]:
        own = [one for one, theirs in fitting if _same(theirs, feeds)]
        found += (own or [one for one in _rebuilt(estimator, feeds) if _fits(proto, estimator, one)])[:1]
    if all(len(one) == 1 for one in found):
        found += [one for one, _ in fitting[:_MOST]]
    return found

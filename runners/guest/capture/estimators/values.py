"""What an estimator computes, which rows a graph gets wrong, and whether float32 accounts for them."""

from __future__ import annotations

import contextlib
import copy
from dataclasses import dataclass
from typing import Any, Iterator

import numpy as np

from runners.guest.capture.estimators.graphs import Call, dense, is_frame

# As in `closeness`: over 1 is more than one op's rounding.
_TOLERANCE = 1e-4
# Rounding grows through a graph, so a fault is this much larger than it, and than what nudging moves.
MARGIN = 30
# A few units in float32's last place.
_NUDGE = 2.0**-22
_RANDOM_NUDGES = 6


@dataclass(frozen=True)
class Output:
    """One of the graph's outputs, and the estimator's method that it stands for."""

    at: int
    method: str
    wanted: Any
    exact: bool  # labels


def last_step(step: Any) -> Any:
    step = getattr(step, "best_estimator_", step)
    return last_step(step.steps[-1][1]) if hasattr(step, "steps") else step


def _methods(call: Call, step: Any) -> list[tuple[int, str, bool]]:
    if not hasattr(step, "predict"):
        return [(0, "transform", False)]
    last = last_step(step)
    if hasattr(last, "classes_"):
        # An SVC's scores are by pairs of classes in the graph, whatever it gives itself.
        raw = None if hasattr(last, "decision_function_shape") else "decision_function"
        second = raw if call.sets("raw_scores") else "predict_proba"
    else:
        scores = ("predict_proba", "decision_function", "transform" if hasattr(last, "labels_") else "")
        second = next((name for name in scores if hasattr(step, name)), None)
        if second is None:
            return [(0, "predict", False)]
    labels = [] if call.sets("nocl") else [(0, "predict", True)]
    return [(1, second, False), *labels] if second and hasattr(step, second) else labels


def outputs_of(call: Call, step: Any, table: Any) -> list[Output]:
    """Those that are arrays, and that the estimator gives twice alike."""
    found = []
    for at, method, exact in _methods(call, step):
        first, second = (getattr(step, method)(copy.deepcopy(table)) for _ in range(2))
        if not isinstance(first, list):
            output = Output(at, method, dense(first), exact)
            found += [] if (gaps(dense(second), output) > 1).any() else [output]
    return found


def gaps(got: Any, output: Output) -> Any:
    """For each value, in units of rounding. A transformer's columns each have their own scale."""
    wanted = output.wanted.reshape(len(output.wanted), -1)
    got = np.asarray(got).reshape(wanted.shape)
    if output.exact or wanted.dtype.kind in "US" or any(isinstance(item, str) for item in wanted[:1].flat):
        numbers = all(one.dtype.kind in "biuf" for one in (got, wanted))
        return np.where(got == wanted if numbers else got.astype(str) == wanted.astype(str), 0, np.inf)
    got, wanted = got.astype("float64"), wanted.astype("float64")
    size = np.where(np.isfinite(wanted), np.abs(wanted), 0)
    largest = size.max(axis=0) if output.method == "transform" else size.max()
    scale = size + 0.1 * np.maximum(largest, 1e-3 * (size.max() or 1))
    with np.errstate(all="ignore"):
        apart = np.abs(got - wanted) / scale / _TOLERANCE
    same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    return np.where(same, 0, np.where(np.isnan(apart), np.inf, apart))


@dataclass(frozen=True)
class Difference:
    output: Output
    got: Any
    rows: Any  # the largest gap in each; None where the shapes differ

    @property
    def largest(self) -> float:
        return np.inf if self.rows is None else float(self.rows.max())

    @property
    def text(self) -> str:
        method, wanted = self.output.method, self.output.wanted
        if self.rows is None:
            return f"the graph gives shape {list(self.got.shape)}, and `{method}` gives {list(wanted.shape)}"
        apart = gaps(self.got, self.output)
        worst = int(np.argmax(apart))
        ours, theirs = (_spelled(one.reshape(-1)[worst]) for one in (self.got, wanted))
        count = f"{int((self.rows > 1).sum()):,} of {len(self.rows):,} rows differ"
        return (
            f"{count}: in row {worst // apart.shape[1]} the graph gives {ours}, and `{method}` gives {theirs}"
        )


def _spelled(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, (float, np.floating)) else f"`{str(value)[:40]}`"


def difference(results: list[Any], outputs: list[Output]) -> Difference | None:
    """The largest among the scores. Labels count only in rows where the scores are no tie."""
    found, tied = [], False
    for output in outputs:
        got = results[output.at] if output.at < len(results) else None
        if not isinstance(got, np.ndarray):
            continue
        if got.size != output.wanted.size:
            # Scores are laid out in several ways: one column or two, or one output for each class.
            found += [Difference(output, got, None)] if output.at == 0 else []
            continue
        rows = gaps(got, output).max(axis=1)
        if output.exact:
            rows = np.where(tied, 0, rows)
        elif output.at:
            scores = output.wanted.reshape(len(rows), -1).astype("float64")
            best = np.sort(np.hstack([scores, 0 * scores]) if scores.shape[1] == 1 else scores)[:, -2:]
            tied = (rows > 1) | (best[:, 1] - best[:, 0] <= _TOLERANCE * np.abs(scores).max())
        found += [Difference(output, got, rows)] if rows.max() > 1 else []
    return max(found, key=lambda one: one.largest, default=None)


def has_thresholds(step: Any) -> bool:
    names = ("tree_", "_predictors", "get_booster", "booster_")
    return any(hasattr(part, name) for part in members(step) for name in names)


def members(step: Any) -> Iterator[Any]:
    """It, and the fitted estimators that it holds at any depth."""
    yield step
    pending = list(getattr(step, "__dict__", {}).values())
    while pending:
        held = pending.pop()
        if hasattr(held, "get_params") and not isinstance(held, type):
            yield from members(held)
        elif isinstance(held, (list, tuple)) or (isinstance(held, np.ndarray) and held.dtype == object):
            pending += list(held[:8])  # An ensemble's are alike.


def _nudged(table: Any, everywhere: bool, signs: Any) -> Any:
    """Whole and short binary numbers are exact in float32, and move only `everywhere`."""
    if is_frame(table):
        moved = table.copy()
        for name in table.columns:
            if table[name].dtype.kind in ("fiu" if everywhere else "f"):
                moved[name] = _nudged(table[name].to_numpy(), everywhere, signs)
        return moved
    values = dense(table).astype("float64")
    size = np.abs(values) + np.nanmean(np.abs(values), axis=0)
    return values + signs(values.shape) * size * _NUDGE * (everywhere | (values * 1024 % 1 != 0))


def _rounded(step: Any) -> Any:
    """A copy with its parameters as a graph holds them."""
    twin = copy.deepcopy(step)
    for part in members(twin):
        for held in vars(part).values():
            ragged = isinstance(held, np.ndarray) and held.dtype == object
            for array in held if ragged or isinstance(held, list) else [held]:
                if isinstance(array, np.ndarray) and array.dtype == "float64" and array.flags.writeable:
                    array[...] = array.astype("float32")
    return twin


def is_rounding(step: Any, table: Any, apart: Difference) -> bool:
    """Whether the estimator itself moves about as far, in each wrong row, for float32's last digits."""
    if apart.rows is None:
        return False
    random, moved = np.random.RandomState(0), np.zeros(len(apart.rows))
    # Ties among neighbours are broken in no particular order.
    everywhere = has_thresholds(step) or any(hasattr(part, "n_neighbors") for part in members(step))
    signs: list[Any] = [np.ones, lambda shape: -np.ones(shape)]
    signs += [lambda shape: random.choice([-1, 1], shape)] * _RANDOM_NUDGES
    for sign in [None, *(() if hasattr(step, "categories_") else signs)]:
        with contextlib.suppress(Exception):  # The table may be text, and the step may refuse new values.
            one, given = (step, _nudged(table, everywhere, sign)) if sign else (_rounded(step), table)
            answer = dense(getattr(one, apart.output.method)(copy.deepcopy(given)))
            moved = np.maximum(moved, gaps(answer, apart.output).max(axis=1))
    # Rounding that has cancelled in one row has not in the next, so a smooth step is judged by its worst.
    usual = moved.max() if np.median(moved) > 0 and not everywhere and np.median(apart.rows) > 1 else 0
    return bool((apart.rows <= MARGIN * np.maximum(np.maximum(moved, usual), 1)).all())

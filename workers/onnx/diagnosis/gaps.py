"""How far a passing run's values are from each witness's, however little, and what the script itself saw."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from runners.errors import NotRun
from runners.spec import Values
from workers.contracts.observation import Gap
from workers.onnx.diagnosis.noise import is_rounding
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.diagnosis.witnesses import AUDIT_SECONDS, EXPORTER, ORT, REFERENCE, TITLES
from workers.search.comparison import differences, gaps


def _is_real(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind not in "OUSc"


def not_finite(outputs: Values) -> tuple[str, ...]:
    def holds(value: Any) -> bool:
        if isinstance(value, list):
            return any(map(holds, value))
        return _is_real(value) and "float" in value.dtype.name and not np.isfinite(value).all()

    return tuple(name for name, value in outputs.items() if holds(value))


def _formatted(got: Any, wanted: Any) -> tuple[str, str]:
    """With as few digits as tell them apart."""
    if "float" not in got.dtype.name:
        return str(got), str(wanted)
    pairs = [(f"{float(got):.{digits}g}", f"{float(wanted):.{digits}g}") for digits in range(3, 18)]
    return next((pair for pair in pairs if pair[0] != pair[1]), pairs[0])


def _widest(actual: Values, theirs: Values, witness: str, rounding: bool) -> Gap | None:
    """The value with the largest relative error, and among equals the largest absolute one."""
    found, largest = [], 0.0
    for name, wanted in theirs.items():
        got = actual[name]
        if not (_is_real(got) and _is_real(wanted)):
            continue
        if got.shape != wanted.shape:
            ours, other = (f"shape {list(each.shape)}" for each in (got, wanted))
            return Gap(output=name, witness=witness, got=ours, wanted=other, rounding=False)
        apart = gaps(got, wanted).reshape(-1)
        if not (at := np.flatnonzero(apart)).size:
            continue
        got, wanted, apart = got.reshape(-1)[at], wanted.reshape(-1)[at], apart[at]
        with np.errstate(all="ignore"):
            size = np.maximum(np.abs(got.astype(float)), np.abs(wanted.astype(float)))
            relative = np.nan_to_num(apart / size, nan=np.inf, posinf=np.inf)
        worst = int(np.argmax(np.where(relative == relative.max(), apart, 0)))
        found.append((relative[worst], apart[worst], name, *_formatted(got[worst], wanted[worst])))
        largest = max(largest, float(apart[np.isfinite(apart)].max(initial=0)))
    if not found:
        return None
    *_, name, ours, other = max(found)
    return Gap(output=name, witness=witness, got=ours, wanted=other, largest=largest, rounding=rounding)


def _comparable(sample: Sample, actual: Values, theirs: Values) -> Values:
    """Their values for the outputs that are not random, at the precision that the model asks for."""
    found = {}
    for name in (name for name in actual if name in theirs and name not in sample.view.random):
        got, value = actual[name], theirs[name]
        with np.errstate(all="ignore"):
            found[name] = value.astype(got.dtype) if _is_real(got) and _is_real(value) else value
    return found


def _by_the_reference(sample: Sample) -> Values:
    """By ONNX's reference alone, which shares no kernel with any backend. Empty if it takes too long."""
    engine = sample.engine
    with engine.saved(sample.model) as path, contextlib.suppress(NotRun):
        return engine.toolbox.evaluate(
            path, sample.feeds, False, engine.remaining(), sample.view.ops, patience=AUDIT_SECONDS
        ).values
    return {}


def from_witnesses(sample: Sample, actual: Values, exported: Values | None) -> Iterator[Gap]:
    for witness in (EXPORTER, REFERENCE):
        theirs = _comparable(
            sample, actual, exported or {} if witness == EXPORTER else _by_the_reference(sample)
        )
        close = not differences(actual, theirs, sample.tolerance)
        # Beyond the tolerance, it is rounding if that explains each side's distance from the references.
        rounding = close or (
            witness == REFERENCE
            and theirs.keys() <= sample.expected.keys()
            and all(is_rounding(sample, {**sample.expected, **each}) for each in (actual, theirs))
        )
        if gap := _widest(actual, theirs, TITLES[witness], rounding):
            yield gap


def unrepeated(sample: Sample, actual: Values, seen: Values) -> Gap | None:
    """Where what the script saw is wrong beyond rounding, and is not what our own trial gave."""
    seen = {name: value for name, value in seen.items() if name in sample.expected}
    if not differences(actual, seen, sample.tolerance) or is_rounding(sample, {**sample.expected, **seen}):
        return None
    name, wrong = next(iter(sample.wrong({**sample.expected, **seen}).items()))
    gap = _widest(seen, {each: sample.expected[each] for each in seen}, TITLES[ORT], rounding=False)
    return gap or Gap(
        output=name, witness=TITLES[ORT], got=f"a value that {wrong.text}", wanted="another", rounding=False
    )

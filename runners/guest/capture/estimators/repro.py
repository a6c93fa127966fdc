"""A script that fits one step anew and shows the same fault. It holds no pickle, so it is safe to read."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import sys
import textwrap
from typing import Any, Callable, Iterator

import numpy as np

from runners.guest.capture import journal
from runners.guest.capture.estimators import graphs, values
from runners.guest.capture.estimators.graphs import Call
from runners.guest.capture.estimators.steps import Seen

# What the host keeps of a text.
_LONGEST = 8000
_SECONDS = 60  # to import scikit-learn, and fit one step
_ROWS = 200  # made up: enough for any estimator to fit, and quickly
# Of the reporter's, where made-up ones do not show it.
_OWN_ROWS = (4, 16, 64)
_SEEDED = "random = np.random.default_rng(0)"
_WORDS = 'random.choice(["red", "green", "dark blue"], {shape}).astype(object)'


def _constructor(step: Any) -> tuple[list[str], str]:
    """Its imports and its source. Raises ValueError unless it is all scikit-learn's own."""
    from sklearn.base import clone

    fresh = clone(step)
    unseeded = [
        name for name, value in fresh.get_params().items() if name.endswith("random_state") and not value
    ]
    fresh.set_params(**dict.fromkeys(unseeded, 0))
    held = [fresh, *fresh.get_params().values()]
    kinds = {type(one) for one in held if hasattr(one, "get_params") and not isinstance(one, type)}
    if any(not kind.__module__.startswith("sklearn.") for kind in kinds):
        raise ValueError("it holds a class of another library")
    imports = [f"from {kind.__module__.partition('._')[0]} import {kind.__name__}" for kind in kinds]
    source = re.sub(r"<class 'numpy\.(\w+)'>", r"np.\1", fresh.__repr__(N_CHAR_MAX=_LONGEST))
    return sorted(imports), re.sub(r"(?<==)(nan|inf|array(?=\())\b", r"np.\1", source)


def _literal(array: Any, kind: str) -> str:
    items = np.asarray(array).reshape(-1)
    if items.dtype.kind == "f":
        spelled = [str(item) if np.isfinite(item) else f'float("{item}")' for item in items.astype(kind)]
    else:
        spelled = ["np.nan" if item != item else repr(item) for item in items.tolist()]
        kind = "object" if items.dtype.kind in "OUS" else items.dtype.name
    listed = ", ".join(spelled)
    listed = listed if kind == "object" else "\n    ".join(textwrap.wrap(listed, 100, break_on_hyphens=False))
    return f'np.array([{listed}], "{kind}")' + (f".reshape{array.shape}" if array.ndim > 1 else "")


def _tables(call: Call, step: Any, seen: Seen | None) -> Iterator[tuple[str, bool]]:
    """Source that defines X and y, and whether it holds the reporter's rows."""
    kind = "float64" if "float64" in call.types else "float32"
    shape = (_ROWS, getattr(step, "n_features_in_", 1))
    classes = getattr(values.last_step(step), "classes_", None)
    if classes is not None and np.ndim(classes) == 1:
        y = f"\ny = random.choice({np.asarray(classes).tolist()!r}, {_ROWS})"
    else:
        y = f"\ny = random.normal(size={_ROWS})"
    for table in (
        f"random.normal(size={shape}).astype(np.{kind})",
        f"random.integers(0, 5, {shape}).astype(np.{kind})",
        _WORDS.format(shape=shape if hasattr(step, "n_features_in_") else _ROWS),
    ):
        yield f"{_SEEDED}\nX = {table}{y}", False
    if seen is None:
        return
    gaps = seen.apart.rows if seen.apart and seen.apart.rows is not None else [0]
    framed = graphs.by_columns(step, seen.table)
    whole = seen.table if framed else graphs.dense(seen.table)
    for count in _OWN_ROWS:
        chosen = sorted({int(np.argmax(gaps)), *range(min(count - 1, len(whole)))})
        if framed:
            columns = (f"    {name!r}: {_literal(whole[name].to_numpy()[chosen], kind)},\n" for name in whole)
            table = f"pd.DataFrame({{\n{''.join(columns)}}})"
        else:
            table = _literal(whole[chosen], kind)
        if hasattr(step, "predict"):
            y = _literal(np.asarray(step.predict(seen.table))[chosen], "float32")
        else:
            y = f"np.arange({len(chosen)}) % 2"
        yield f"X = {table}\ny = {y}", True


def _ending(call: Call, step: Any, seen: Seen | None, framed: bool) -> tuple[str, str]:
    """The line that converts, and those that then show the fault."""
    last = values.last_step(step)
    options = {**call.options_of(step), **({"zipmap": False} if hasattr(last, "classes_") else {})}
    if step is call.estimator:
        options = {**{k: v for k, v in call.options.items() if isinstance(k, str)}, **options}
    given = {"target_opset": call.keywords.get("target_opset"), "options": options}
    keywords = "".join(f", {name}={value!r}" for name, value in given.items() if value)
    converts = f"model = to_onnx(step, X{keywords})"
    if seen is None:
        return converts, ""
    feeds = "{one.name: X[[one.name]].to_numpy() for one in session.get_inputs()}" if framed else '{"X": X}'
    lines = [
        "session = onnxruntime.InferenceSession(model.SerializeToString())",
        f"outputs = session.run(None, {feeds})",
    ]
    if seen.apart:
        output = seen.apart.output
        sparse = hasattr(getattr(step, output.method)(seen.table), "toarray")
        got, wanted = (
            f"outputs[{output.at}].ravel()",
            f"np.ravel(step.{output.method}(X){'.toarray()' * sparse})",
        )
        if output.exact or output.wanted.dtype.kind in "OUS":
            lines.append(f"np.testing.assert_array_equal({got}, {wanted})")
        else:
            lines.append(f"np.testing.assert_allclose({got}, {wanted}, rtol=1e-3, atol=1e-4)")
    return converts, "\n".join(lines)


def _fails_alone(source: str, words: str) -> bool:
    """In a new interpreter, which has none of what the script registered or patched."""
    path = journal.root() / f"repro-{os.getpid()}.py"
    path.write_text(source, encoding="utf-8")
    done = subprocess.run([sys.executable, "-I", str(path)], capture_output=True, timeout=_SECONDS)
    return done.returncode == 1 and words in done.stderr.decode(errors="replace")


def write(
    call: Call,
    step: Any,
    seen: Seen | None,
    is_alike: Callable[[dict[str, Any], Exception | None], str | None],
) -> tuple[str, bool] | None:
    """The source, and whether it holds the reporter's rows. With no `seen`, converting is what fails.

    `is_alike` gets a draft's variables and its conversion's error. It returns words of the expected failure.
    """
    import skl2onnx

    imports, constructor = _constructor(step)
    for table, own in _tables(call, step, seen):
        with contextlib.suppress(Exception):  # The step may not take such a table.
            framed = table.startswith("X = pd.")
            converts, shows = _ending(call, step, seen, framed)
            needed = [
                "import numpy as np",
                *["import onnxruntime"] * bool(seen),
                *["import pandas as pd"] * framed,
            ]
            head = [f"# Fails on skl2onnx {skl2onnx.__version__}.", *needed, "from skl2onnx import to_onnx"]
            # Some faults show only on rows that the step has not seen.
            fitted = "X, y" if own else f"X[:{_ROWS // 2}], y[:{_ROWS // 2}]"
            fits = "\n".join([*head, *imports, "", table, f"step = {constructor}.fit({fitted})"])
            source = "\n".join(filter(None, [fits, converts, shows])) + "\n"
            if len(source) >= _LONGEST:
                continue
            variables: dict[str, Any] = {}
            exec(fits, variables)
            error = None
            try:
                exec(converts, variables)
            except Exception as raised:
                error = raised
            words = is_alike(variables, error)
            if words and _fails_alone(source, words):
                return source, own
    return None

"""Writes a finding's minimal model, inputs and stand-alone repro, once the repro has been seen to fail."""

import re
import uuid
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from runners.spec import Values
from runners.symptom import MEMORY_SIGNALS
from workers.contracts.observation import Minimal
from workers.onnx.diagnosis.failure import Failure
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.engine import Engine
from workers.onnx.graph import shrink, source
from workers.onnx.graph.cut import Cut
from workers.onnx.graph.view import View

# A repro holds its model and inputs, and beyond this is no longer something to hand to a person.
MAX_BYTES = 32 << 20
CHECK_PAGE = "runners.adapters.browser.repro:check"
# Runs of a crash's repro. One that corrupts memory need not die every time.
CRASH_RUNS = 3


def _longest_phrase(failure: Failure) -> str:
    """The longest run of plain words in a warning, which other releases are likeliest to share."""
    runs = re.findall(r"\b[A-Za-z]+(?:,? [A-Za-z]+){2,}\b", failure.message)
    return str(max(runs, key=len, default=""))


def _text(engine: Engine, failure: Failure, cut: Cut) -> tuple[str, str] | None:
    """The repro's file name and content."""
    backend, sample = engine.backend, Sample.of(engine, cut)
    # Memory that is corrupted without a crash shows as wrong values.
    compared = failure.kind == "mismatch" or (failure.kind == "crash" and sample.sound)
    expected = sample.expected if compared else {}
    warning = _longest_phrase(failure) if failure.kind == "warning" else ""
    if failure.kind == "warning" and (backend.page or not warning):
        return None
    if backend.page:
        model = cut.model.SerializeToString()
        return "repro.html", backend.page(engine.version, engine.options, model, cut.feeds, expected or None)
    if not backend.repro:
        return None
    actual = next(iter(engine.trial(cut.model, cut.feeds).outputs), {}) if failure.kind == "mismatch" else {}
    heading = f"Fails on {backend.title} {engine.version}. It exits with 0 once that is fixed."
    return "repro.py", source.script(
        heading,
        backend.repro(engine.options),
        cut,
        expected,
        actual,
        sample.tolerance,
        engine.dirty_runs,
        warning,
        whole=failure.or_wrong_values,  # No run shows where a stray write will leave them.
    )


def _fails_once(engine: Engine, failure: Failure, cut: Cut, text: str) -> bool:
    seconds = min(engine.patience + len(cut.model.graph.node), engine.remaining())
    if engine.backend.page:
        outcome = engine.runner.guest.call(CHECK_PAGE, seconds, html=text)
    else:
        outcome = engine.runner.script(text, seconds)
    engine.trials += 1
    wrong_values = "Mismatch" if engine.backend.page else "AssertionError"
    if outcome.exception == wrong_values and failure.kind != "error":
        return True
    if failure.kind == "mismatch" and outcome.signal in MEMORY_SIGNALS:
        return True  # Memory corruption shows as wrong values in one run and as a crash in another.
    unstaged = replace(failure, symptom=replace(failure.symptom, stage=outcome.stage))
    return unstaged.is_like(outcome, View(cut.model))


def fails(engine: Engine, failure: Failure, cut: Cut, text: str) -> bool:
    """Whether a stand-alone script or page fails in that way."""
    runs = CRASH_RUNS if failure.kind == "crash" else 1
    return any(_fails_once(engine, failure, cut, text) for _ in range(runs))


def _save_inputs(path: Path, feeds: Values) -> bool:
    """As `np.savez` would, but for any names. False if they are not all arrays of numpy's own types."""
    if not all(isinstance(v, np.ndarray) and v.dtype.isbuiltin == 1 for v in feeds.values()):
        return False
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in feeds.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, value.astype(str) if value.dtype == object else value, allow_pickle=False)
    return True


def write(engine: Engine, failure: Failure, cut: Cut, of_nodes: int) -> tuple[Minimal, str] | None:
    """The files and the repro's text. None if the repro is too large, or does not fail."""
    size = cut.model.ByteSize() + sum(getattr(value, "nbytes", 0) for value in cut.feeds.values())
    if size > MAX_BYTES or not (made := _text(engine, failure, cut)):
        return None
    name, text = made
    if not fails(engine, failure, cut, text):
        return None
    folder = engine.out / uuid.uuid4().hex[:8]
    folder.mkdir()
    (folder / name).write_text(text, encoding="utf-8")
    (folder / "minimal.onnx").write_bytes(cut.model.SerializeToString())
    place = folder.relative_to(engine.folder)
    minimal = Minimal(
        model=str(place / "minimal.onnx"),
        inputs=str(place / "minimal.npz") if _save_inputs(folder / "minimal.npz", cut.feeds) else None,
        script=str(place / name),
        nodes=len(View(cut.model).units),
        of_nodes=of_nodes,
        reporters_weights=shrink.has_own_weights(cut.model),
    )
    return minimal, text

"""Make subjects of the models and inputs that a script handed to its backends."""

from __future__ import annotations

import filecmp
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from runners import backends
from runners.backends import BASELINE
from runners.backends.onnxruntime import LEVELS
from workers.contracts.deviation import Deviation
from workers.contracts.paths import Refused
from workers.contracts.subject import Claim, Materials, Subject
from workers.contracts.symptom import is_said
from workers.contracts.text import quoted
from workers.prepare.attached import MOST_SUBJECTS, Attached
from workers.prepare.inventory import Item
from workers.prepare.kinds import kind_of
from workers.prepare.models import whole_model
from workers.prepare.outline import Outline
from workers.scripts.record import Handoff, Record

_LEVELS = tuple(LEVELS)
_INEXACT = Deviation(
    "options", "The script also applies passes of its own or with arguments, which were left out."
)
_TOO_MANY = Deviation(
    "stopped", f"Of the script's models and sets of inputs, the likeliest {MOST_SUBJECTS} were run."
)


def family_of(name: str) -> str:
    return backends.find(name).family


def is_package(handoff: Handoff) -> bool:
    return bool(handoff.backend and backends.find(handoff.backend).scripting.makes_packages)


def likeliest_first(record: Record, materials: Materials) -> list[Handoff]:
    """What failed or disagreed, then what the blamed backend optimized most, then the latest."""
    stuck = {stage.handoff for stage in record.stages if stage.busy}
    blamed = {target.backend for target in materials.targets}

    def rank(handoff: Handoff) -> tuple[object, ...]:
        level = handoff.options.get("level", "all")
        return (
            _as_reported(handoff, materials.claim),
            handoff.backend in blamed,
            bool(handoff.error) or handoff.key in stuck,
            handoff.disputed,
            handoff.backend is not None,
            handoff.quantized,
            handoff.backend != BASELINE,  # which is mostly there to compare with
            _LEVELS.index(level) if level in _LEVELS else 0,
            not handoff.options.get("disabled_optimizers"),
            not handoff.guessed,
        )

    return sorted(record.handoffs, key=rank)[::-1]


def _as_reported(handoff: Handoff, claim: Claim) -> bool:
    return bool(handoff.error and is_said([handoff.error], claim.error))


def subjects_of(handoffs: list[Handoff], attached: Attached) -> list[Subject]:
    """One for each model and set of inputs. Models that were only made count if none was used."""
    chosen = [handoff for handoff in handoffs if handoff.backend] or handoffs
    if chosen and _as_reported(chosen[0], attached.materials.claim):
        chosen = chosen[:1]
    subjects: list[Subject] = []
    seen: list[Handoff] = []
    for handoff in chosen:
        earlier = [other for other in seen if other.model == handoff.model]
        if any(other.error or _same_file(attached.folder, other.inputs, handoff.inputs) for other in earlier):
            continue
        seen.append(handoff)
        try:
            subject = _subject(
                handoff, [other for other in handoffs if other.model == handoff.model], attached
            )
        except Refused as refusal:
            attached.refusals.append(str(refusal))
            continue
        subjects.append(subject)
    if len(subjects) > MOST_SUBJECTS:
        return [replace(one, deviations=(*one.deviations, _TOO_MANY)) for one in subjects[:MOST_SUBJECTS]]
    return subjects


def _same_file(folder: Path, first: str | None, second: str | None) -> bool:
    return not (first and second) or filecmp.cmp(folder / first, folder / second, shallow=False)


def _subject(handoff: Handoff, related: list[Handoff], attached: Attached) -> Subject:
    """`related` are all the handoffs of its model, which may have the inputs that it never got."""
    options: dict[str, dict[str, Any]] = {}
    for other in (handoff, *related):
        if other.backend:
            options.setdefault(family_of(other.backend), other.options)
    fed = next((other for other in (handoff, *related) if other.inputs), handoff)
    subject = Subject(
        kind="coreml" if is_package(handoff) else "onnx",
        path=handoff.model,
        name=handoff.name,
        inputs=fed.inputs,
        expected=fed.expected,
        quantized=handoff.quantized,
        options={family: values for family, values in options.items() if values},
        seen=fed.seen,
        seen_on=fed.backend if fed.seen else None,
        deviations=() if handoff.exact else (_INEXACT,),
    )
    if subject.kind == "coreml":
        return subject
    item = Item(attached.folder / handoff.model, "onnx", handoff.name)
    if kind_of(item.path) != "onnx":
        raise Refused(f"{quoted(handoff.name)} is not an ONNX model")
    path, shape = whole_model(item, attached.inventory, attached.out)
    inputs, changes = (fed.inputs, ()) if fed.inputs else attached.inputs(item, shape)
    notes = subject.notes + (_misfits(fed, shape) if fed.inputs else ())
    return replace(
        subject,
        path=attached.relative(path),
        inputs=inputs,
        notes=notes,
        deviations=subject.deviations + changes,
    )


def _misfits(handoff: Handoff, shape: Outline) -> tuple[str, ...]:
    """The trials are given the inputs that the model has, so the reporter must hear of the others."""
    known = {port.name for port in shape.inputs + shape.defaulted}
    unknown = [name for name in handoff.fed if name not in known]
    lacking = [port.name for port in shape.inputs if port.name not in handoff.fed]
    return (
        *(f"The script feeds {quoted(name)}, which is not an input of the model." for name in unknown[:2]),
        *(f"The script gives no value for the input {quoted(name)}." for name in lacking[:2]),
    )


def with_attached(
    captured: list[Subject], handoffs: list[Handoff], files: Sequence[Subject], folder: Path
) -> list[Subject]:
    """What a backend was given is the case. Short of that, an attached model comes before one made anew."""
    if captured and any(handoff.backend for handoff in handoffs):
        return captured
    merged = [
        next((one for one in captured if one.inputs and _same_file(folder, one.path, file.path)), file)
        for file in files
    ]
    return merged + [one for one in captured if one.name not in {file.name for file in files}]

"""Run a report's scripts, and make subjects of what they hand to a backend, or of the scripts themselves."""

from __future__ import annotations

import filecmp
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import onnx
from msgspec.structs import replace

from runners import backends
from runners.backends import BASELINE
from runners.backends.onnxruntime import LEVELS
from runners.backends.torch_onnx import EXPORTER
from runners.formats import graphs
from runners.host import Host
from runners.spec import Backend
from workers.contracts.deviation import Deviation
from workers.contracts.paths import Refused
from workers.contracts.subject import Claim, Materials, Prepared, Subject
from workers.contracts.symptom import is_said
from workers.contracts.text import quoted
from workers.prepare.attached import MOST_SUBJECTS, Attached, past_the_limit
from workers.prepare.inventory import Item
from workers.prepare.kinds import kind_of
from workers.prepare.models import whole_model
from workers.prepare.outline import Outline
from workers.prepare.tool_calls import tool_subjects
from workers.releases import resolve
from workers.releases.versions import but_defaults, dated_releases, day_for
from workers.scripts.candidate import Candidate, CandidateRun, Context
from workers.scripts.ending import Stop, early_stop, failed_check, only_converted, script_run
from workers.scripts.execution import imported_backends
from workers.scripts.findings import ScriptFailure, foreign_target, likeliest
from workers.scripts.kept import Kept, keep
from workers.scripts.recipe import Recipe
from workers.scripts.record import Handoff, Record
from workers.scripts.search import search

_LEVELS = tuple(LEVELS)
_INEXACT = Deviation(
    "options", "The script also applies passes of its own or with arguments, which were left out."
)
_TOO_MANY = Deviation(
    "stopped", f"Of the script's models and sets of inputs, the likeliest {MOST_SUBJECTS} were run."
)


def from_scripts(recipe: Recipe, attached: Attached, files: Sequence[Subject], host: Host) -> Prepared:
    """`files` are the subjects that the attached models make by themselves. Raises NotRun."""
    materials = attached.materials
    dated = dated_releases(materials, host)
    trial = _captured(recipe, dated, attached, host)
    found = _for_backends(trial, dated, attached, files)
    if tools := tool_subjects(trial, attached, host):
        return replace(found, subjects=(*tools, *found.subjects), missing=None, not_run=None)
    return found


def _for_backends(
    trial: CandidateRun, dated: dict[str, str], attached: Attached, files: Sequence[Subject]
) -> Prepared:
    materials = attached.materials
    recipe, record, releases = trial.recipe, trial.record, dict(trial.candidate.releases)
    imported = imported_backends(recipe)
    handoffs = _likeliest_first(record, materials)
    models = _with_attached(_subjects(handoffs, attached), handoffs, files, attached.folder)
    models = _after_the_script(models, record, releases)
    used = tuple(dict.fromkeys(handoff.backend for handoff in handoffs if handoff.backend))
    found = Prepared(
        script=script_run(record),
        backends=used or tuple(one.name for one in imported[:1]),
        releases=_unstated(trial, dated) if materials.date or recipe.before else {},
    )

    exports = _failed_export(
        Kept(recipe=recipe, backend=EXPORTER, releases=releases, record=record), attached
    )
    for backend in _targets_first(imported, materials):
        seen = likeliest(record, backend, materials.claim)
        if seen and seen.kind == "mismatch" and _all_random(models, attached.folder):
            continue  # no check of such values can pass
        if place := _place_of_script(seen, record, backend, bool(models)):
            kept = Kept(recipe=recipe, backend=backend.name, releases=releases, record=record)
            path = keep(kept, attached.out)
            script = Subject(kind="script", path=attached.relative(path), name=path.name)
            subjects = (script, *models) if place == "first" else (*_all_but_one(models), script)
            return replace(found, subjects=(*exports, *subjects), backends=(backend.name,))
    if models or exports:
        return replace(found, subjects=(*exports, *models))
    why = early_stop(record) or Stop("the script gives no model to a backend")
    # A refused model is why the script could not load it.
    lacking = next(iter([*attached.refusals, *attached.inventory.refusals]), None)
    lacking = lacking or (why.reason if why.missing else None) or _why_no_model(attached)
    return replace(found, missing=lacking, not_run=None if lacking else why.reason)


def _all_but_one(models: Sequence[Subject]) -> list[Subject]:
    """Of the most that are run, to leave room for the script."""
    kept, beyond = models[: MOST_SUBJECTS - 1], [one.name for one in models[MOST_SUBJECTS - 1 :]]
    return [replace(one, deviations=(*one.deviations, *past_the_limit(beyond))) for one in kept]


def _failed_export(kept: Kept, attached: Attached) -> tuple[Subject, ...]:
    """The script once more, for torch's exporter, if that raised or wrote a graph that is not the module."""
    seen = likeliest(kept.record, backends.find(EXPORTER), attached.materials.claim)
    handed = next((one for one in kept.record.programs if seen and one.key == seen.program), None)
    if handed is None:
        return ()
    path = keep(kept, Path(tempfile.mkdtemp(dir=attached.out)))
    return (
        Subject(
            kind="script", path=attached.relative(path), name=path.name, tool=f"{EXPORTER}@{handed.torch}"
        ),
    )


def _after_the_script(models: list[Subject], record: Record, releases: dict[str, str]) -> list[Subject]:
    """With all that the script's run says about each of them."""
    deviations = record.deviations
    in_backend = (record.stop and record.stop.stage and record.stop.backend != EXPORTER) or any(
        stage.busy for stage in record.stages
    )
    if (stop := early_stop(record)) and not (in_backend or failed_check(record)):
        deviations += (Deviation("stopped", f"{stop.reason[0].upper()}{stop.reason[1:]}."),)
    providers = {one.kind: one.backend for one in record.targets if one.backend != one.family}
    return [
        replace(
            model,
            seen_on=model.seen_on and f"{model.seen_on}@{releases.get(model.seen_on)}",
            providers=providers,
            deviations=(*model.deviations, *deviations),
            notes=(*model.notes, *(note.text for note in record.notes)),
        )
        for model in models
    ]


def _captured(recipe: Recipe, dated: dict[str, str], attached: Attached, host: Host) -> CandidateRun:
    """`dated` are the releases that stand for those that the report does not state."""
    materials = attached.materials
    stated = {one.name: version for one in backends.scripted() if (version := _stated(one, materials))}
    releases = {
        one.name: resolve(host, one, stated.get(one.name), date=day_for(one, materials)).version
        for one in imported_backends(recipe)
    }
    # The models that the script makes must be ones that these can load.
    versions = {backends.find(name).package: version for name, version in {**dated, **stated}.items()}
    own = Candidate(replace(recipe, versions={**versions, **recipe.versions}), releases)
    blamed = tuple(target.backend for target in materials.targets)
    context = Context(host, attached.folder, attached.out, materials.claim, stated, blamed, capturing=True)
    return search(own, context, host.limits.seconds)


def _unstated(trial: CandidateRun, dated: dict[str, str]) -> dict[str, str]:
    """The releases that the search settled on. A model can be tried on one that its script does not suit."""
    ran = {name: one for name, one in trial.candidate.releases.items() if name not in trial.context.stated}
    settled = trial.shows_symptom or trial.recipe.before
    return but_defaults({**dated, **ran} if settled or BASELINE not in dated else {**ran, **dated})


def _all_random(models: Sequence[Subject], folder: Path) -> bool:
    loaded = (onnx.load(folder / one.path, "protobuf", False) for one in models if one.kind == "onnx")
    answers = [any(map(graphs.is_random, model.graph.node)) for model in loaded]
    return bool(answers) and all(answers)


def _why_no_model(attached: Attached) -> str | None:
    """For an attachment that is named like a model and is none."""
    named_onnx = any(item.name.endswith(".onnx") for item in attached.inventory.items)
    return attached.inventory.why_no_model() if named_onnx else None


def _stated(backend: Backend, materials: Materials) -> str | None:
    """A script about a GPU or a Mac is captured on the same release's plain build."""
    known = {one.name: one for one in backends.every()}
    alike = [t for t in materials.targets if t.backend in known and known[t.backend].family == backend.family]
    return next(
        (target.version for target in alike if target.version), materials.versions.get(backend.package)
    )


def _targets_first(imported: list[Backend], materials: Materials) -> list[Backend]:
    """When the report blames some of the backends that the script imports, the others are only witnesses."""
    named = {target.backend for target in materials.targets}
    families = {backend.family for backend in backends.every() if backend.name in named}
    return [backend for backend in imported if backend.family in families] or imported


def _place_of_script(
    seen: ScriptFailure | None, record: Record, backend: Backend, has_model: bool
) -> Literal["first", "last"] | None:
    """Where the script itself stands among the subjects. None: the models show all that it does."""
    handed = {
        handoff.key: handoff
        for handoff in record.handoffs
        if handoff.backend and _family(handoff.backend) == backend.family and not _is_package(handoff)
    }
    in_a_session = backend.scripting.only_sessions
    worked = any(stage.backend == backend.family for stage in record.stages)
    if seen is None:
        if (handed and has_model) or in_a_session:
            return None
        if foreign_target(record, backend):
            return "first"  # only a worker with that device can tell
        stop = early_stop(record)
        broken = stop and stop.broken and not (worked and (only_converted(record) or failed_check(record)))
        return "first" if not broken and (worked or not (has_model or stop)) else None
    stage = seen.details["stage"]
    if not (handed and has_model):
        # Every real model is captured from a session, so what it refused here was no model.
        return None if in_a_session and stage in ("load", "run") else "first"
    # A model's errors are for the trials to repeat, and its values first for the references to judge.
    if seen.kind == "mismatch":
        # For any other device, the script's check saw the CPU's values.
        return None if foreign_target(record, backend) else "last"
    repeated = seen.handoff in handed and handed[seen.handoff or ""].exact
    return None if repeated or seen.details.get("own_check") else "last"


def _family(name: str) -> str:
    return backends.find(name).family


def _is_package(handoff: Handoff) -> bool:
    return bool(handoff.backend and backends.find(handoff.backend).scripting.makes_packages)


def _likeliest_first(record: Record, materials: Materials) -> list[Handoff]:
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


def _subjects(handoffs: list[Handoff], attached: Attached) -> list[Subject]:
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
            options.setdefault(_family(other.backend), other.options)
    fed = next((other for other in (handoff, *related) if other.inputs), handoff)
    subject = Subject(
        kind="coreml" if _is_package(handoff) else "onnx",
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


def _with_attached(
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

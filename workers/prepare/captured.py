"""Run a report's scripts, and make subjects of what they hand to a backend, or of the scripts themselves."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import onnx
from msgspec.structs import replace

from runners import backends
from runners.backends import BASELINE
from runners.backends.torch_onnx import EXPORTER
from runners.formats import graphs
from runners.host import Host
from runners.spec import Backend
from workers.contracts.deviation import Deviation
from workers.contracts.subject import Materials, Prepared, Subject
from workers.prepare.attached import MOST_SUBJECTS, Attached, past_the_limit
from workers.prepare.handoffs import family_of, is_package, likeliest_first, subjects_of, with_attached
from workers.prepare.tool_calls import tool_subjects
from workers.releases import resolve
from workers.releases.versions import but_defaults, dated_releases, day_for
from workers.scripts.candidate import Candidate, CandidateRun, Context
from workers.scripts.ending import Stop, early_stop, failed_check, only_converted, script_run
from workers.scripts.execution import imported_backends
from workers.scripts.findings import ScriptFailure, foreign_target, likeliest
from workers.scripts.kept import Kept, keep
from workers.scripts.recipe import Recipe
from workers.scripts.record import Record
from workers.scripts.search import search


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
    handoffs = likeliest_first(record, materials)
    models = with_attached(subjects_of(handoffs, attached), handoffs, files, attached.folder)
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
        if handoff.backend and family_of(handoff.backend) == backend.family and not is_package(handoff)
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

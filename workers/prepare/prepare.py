"""The prepare step: a report's materials become the subjects that every backend is given."""

import dataclasses
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from runners.errors import NotRun, SandboxUnavailable
from runners.host import Host
from workers.contracts.deviation import Deviation
from workers.contracts.subject import Materials, Prepared, Script, Subject
from workers.contracts.symptom import is_said
from workers.prepare.attached import MOST_SUBJECTS, Attached, past_the_limit
from workers.prepare.inventory import take_inventory
from workers.prepare.sandboxed import Sandboxed


def prepare(materials: Materials, folder: Path, host: Host) -> Prepared:
    """Writes only under `prepared/`. Raises only SandboxUnavailable."""
    folder = folder.absolute()
    (folder / "prepared").mkdir(exist_ok=True)
    # A folder of its own, so that a step which is run again does not find the files of its earlier run.
    out = Path(tempfile.mkdtemp(dir=folder / "prepared", prefix=""))
    inventory = take_inventory((*materials.files, *materials.hub_models.values()), folder, out / "unpacked")
    files: tuple[Subject, ...] = ()
    with ExitStack() as held:
        attached = Attached(materials, inventory, folder, out, Sandboxed(host, folder, held))
        try:
            files = attached.subjects()
            scripted = _from_scripts(attached, files, host)
            scripted = _completed(attached, files, host, scripted) or scripted
            ours = None if files or _has_a_case(scripted, materials) else _rebuilt(attached, host)
        except SandboxUnavailable:
            raise
        except NotRun as reason:
            subjects = _with(files, (Deviation("stopped", f"The script was not run: {reason}."),))
            return Prepared(subjects=subjects, not_run=None if subjects else str(reason))
    missing = None if files else next(iter(attached.refusals), inventory.why_no_model())
    found = scripted or Prepared(subjects=files, missing=missing, releases=_dated(files, materials, host))
    if ours:  # What is missing stays said, for when the rebuilt model turns out to add nothing.
        found = replace(found, subjects=ours.subjects, backends=ours.backends, releases=ours.releases)
    most = MOST_SUBJECTS + sum(one.tool is not None for one in found.subjects)
    kept, beyond = found.subjects[:most], found.subjects[most:]
    return replace(
        found,
        subjects=_with(kept, past_the_limit([one.name for one in beyond])),
        refused_model=found.refused_model
        or found.missing in (*attached.refusals, *inventory.refused_models()),
    )


def _completed(
    attached: Attached, files: tuple[Subject, ...], host: Host, own: Prepared | None
) -> Prepared | None:
    """None unless the completed script gives something to run: how it fails short of that is our doing."""
    materials, ran = attached.materials, own and own.script
    theirs = materials.scripts[0] if len(materials.scripts) == 1 else materials.fragment
    if files or theirs is None:
        return None
    lacks_names = bool(theirs.unbound) and (not ran or any("NameError" in text for text in ran.errors))
    if not lacks_names and own and ran and any(ran.errors or one.kind != "script" for one in own.subjects):
        return None
    from workers.prepare.proposers.imports import with_imports
    from workers.prepare.proposers.usual_lines import with_usual_lines

    try:
        script = with_imports(theirs, attached.folder, host) if lacks_names else theirs
        script = with_usual_lines(script, materials) or script
        if ran and script is theirs:
            return None
        found = _from_scripts(_with_script(attached, script), files, host)
    except NotRun:
        if own is None:
            raise  # Our own limit must not become a request for what the fragment lacks.
        return None
    return found if found and found.subjects else None


def _with_script(attached: Attached, script: Script) -> Attached:
    materials = replace(attached.materials, scripts=(script,))
    return dataclasses.replace(attached, materials=materials, out=Path(tempfile.mkdtemp(dir=attached.out)))


def _has_a_case(scripted: Prepared | None, materials: Materials) -> bool:
    """A script that was completed, and has not brought the pasted error back, is none."""
    if scripted is None:
        return False
    ran = scripted.script
    if any(one.kind == "completed" for subject in scripted.subjects for one in subject.deviations):
        return bool(ran and is_said(ran.errors, materials.claim.error))
    return bool(scripted.subjects or (ran and ran.finished))


def _rebuilt(attached: Attached, host: Host) -> Prepared | None:
    """None unless a model of our own gives the pasted error."""
    materials = attached.materials
    if materials.files or not materials.sketch:
        return None
    if not materials.sketch.torch_op:
        from workers.prepare.proposers.rebuilt.search import rebuilt

        return rebuilt(materials, attached.folder, attached.out, host)
    from workers.prepare.proposers.rebuilt.torch_module import module_script

    with suppress(NotRun):
        script = module_script(materials, attached.folder, host)
        found = script and _from_scripts(_with_script(attached, script), (), host)
        if script and found and found.script and is_said(found.script.errors, materials.claim.error):
            return replace(found, subjects=_with(found.subjects, script.deviations))
    return None


def _dated(files: tuple[Subject, ...], materials: Materials, host: Host) -> dict[str, str]:
    if not (files and materials.date):
        return {}
    from workers.releases.versions import dated_releases

    return dated_releases(materials, host)


def _with(subjects: tuple[Subject, ...], deviations: tuple[Deviation, ...]) -> tuple[Subject, ...]:
    return tuple(replace(one, deviations=(*one.deviations, *deviations)) for one in subjects)


def _from_scripts(attached: Attached, files: tuple[Subject, ...], host: Host) -> Prepared | None:
    if not (attached.materials.scripts or attached.inventory.of("python", "notebook")):
        return None
    # Only now, so that a bare model is prepared without them.
    from workers.prepare.captured import from_scripts
    from workers.prepare.recipes import recipe_for

    recipe = recipe_for(attached.materials, attached.inventory, attached.folder)
    if recipe is None:
        return None
    return from_scripts(replace(recipe, linked=attached.with_weights), attached, files, host)

"""The prepare step: a report's materials become the subjects that every backend is given."""

from __future__ import annotations

import tempfile
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from runners.errors import NotRun, SandboxUnavailable
from runners.host import Host
from workers.contracts.subject import Materials, Prepared, Subject
from workers.materials.attached import MOST_SUBJECTS, Attached
from workers.materials.inventory import take_inventory
from workers.materials.sandboxed import Sandboxed


def prepare(materials: Materials, folder: Path, host: Host) -> Prepared:
    """Writes only under `prepared/`. Raises only SandboxUnavailable."""
    folder = folder.absolute()
    (folder / "prepared").mkdir(exist_ok=True)
    # A folder of its own, so that a step which is run again never meets its own leftovers.
    out = Path(tempfile.mkdtemp(dir=folder / "prepared", prefix=""))
    inventory = take_inventory((*materials.files, *materials.hub_models.values()), folder, out / "unpacked")
    files: tuple[Subject, ...] = ()
    with ExitStack() as held:
        attached = Attached(materials, inventory, folder, out, Sandboxed(host, folder, held))
        try:
            files = tuple(islice(attached.subjects(), MOST_SUBJECTS))
            scripted = _from_scripts(attached, files, host)
        except SandboxUnavailable:
            raise
        except NotRun as reason:
            note = f"The script was not run: {reason}."
            subjects = tuple(replace(subject, notes=(*subject.notes, note)) for subject in files)
            return Prepared(subjects=subjects, not_run=None if subjects else str(reason))
    if scripted:
        return replace(scripted, subjects=scripted.subjects[:MOST_SUBJECTS])
    missing = None if files else next(iter(attached.refusals), inventory.why_no_model())
    return Prepared(subjects=files, missing=missing)


def _from_scripts(attached: Attached, files: tuple[Subject, ...], host: Host) -> Prepared | None:
    if not (attached.materials.scripts or attached.inventory.of("python", "notebook")):
        return None
    # Only now, so that a bare model is prepared without them.
    from workers.materials.captured import from_scripts
    from workers.scripts.recipe import recipe_for

    recipe = recipe_for(attached.materials, attached.inventory, attached.folder)
    if recipe is None:
        return None
    return from_scripts(replace(recipe, linked=attached.with_weights), attached, files, host)

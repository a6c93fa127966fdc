"""Run a recipe in the sandbox, and bring back its record."""

from __future__ import annotations

import logging
import re
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import msgspec

from runners import backends
from runners.backends import BASELINE
from runners.calls.guest import Guest
from runners.errors import NotRun
from runners.spec import Backend
from workers.contracts.paths import Refused, inside
from workers.contracts.subject import Claim
from workers.scripts import model_formats
from workers.scripts.recipe import Recipe
from workers.scripts.record import Record

log = logging.getLogger(__name__)

_SCRIPT = "runners.guest.capture.script"
# A script can write anything to its journal. These are more than an honest one fills.
_MOST_NOTES, _MOST_DEVIATIONS, _LONGEST_TEXT = 6, 32, 8000


def imported_backends(recipe: Recipe) -> list[Backend]:
    """The baseline comes last, since a script that uses another backend mostly compares with it."""
    used = [
        one
        for one in backends.scripted()
        if recipe.modules & {*one.scripting.modules, *one.scripting.used_by}
    ]
    included = {one.scripting.includes for one in used}
    return sorted((one for one in used if one.name not in included), key=lambda one: one.name == BASELINE)


def execute(guest: Guest, recipe: Recipe, claim: Claim, out: Path, deadline: float) -> Record:
    """Files go under `out`. Raises NotRun."""
    record = _steps(guest, recipe, claim, out, deadline, "first")
    probed = {one.name for one in backends.scripted() if one.scripting.tries_ops_alone}
    crashed = record.status == "crash" and any(
        one.busy and one.backend in probed and not one.program for one in record.stages
    )
    if crashed and not any(handoff.backend for handoff in record.handoffs):
        log.info("The script crashed, so trying each op alone")
        again = _steps(guest, recipe, claim, out, deadline, "again")
        record = msgspec.structs.replace(
            record, probes=again.probes if again.message == record.message else ()
        )
    return record


def layout(recipe: Recipe, claim: Claim, folder: Path, scratch: str) -> dict[str, Any]:
    """The arguments of the guest's `set_up`."""
    about_values = "mismatch" in (claim.complaint, claim.told)
    return {
        "scratch": scratch,
        "files": {place: folder / path for place, path in recipe.files.items()},
        "linked": {place: folder / path for place, path in recipe.linked.items()},
        "scripts": {step.place: step.source for step in recipe.steps},
        "hub_models": {name: folder / path for name, path in recipe.hub_models.items()},
        "settings": {
            "repairs": recipe.repairs,
            "imports": recipe.imports,
            "dynamo": recipe.dynamo,
            "second_runs": about_values,
            # Whether they are worth a second conversion. A pasted assertion may be about them.
            "values": about_values or not claim.error or "Assert" in claim.error,
            "stand_ins": recipe.stand_ins,
            "guesses": recipe.guesses,
            "modules": sorted(recipe.modules),
            "export_defaults": model_formats.export_defaults(recipe),
            "model_defaults": model_formats.model_defaults(recipe),
            "newest_ir": model_formats.newest_ir(recipe),
        },
    }


def _steps(guest: Guest, recipe: Recipe, claim: Claim, out: Path, deadline: float, scratch: str) -> Record:
    reply = guest.call(f"{_SCRIPT}:set_up", **layout(recipe, claim, guest.folder, scratch))
    if reply.status != "pass":
        raise NotRun(f"the script's files could not be laid out ({reply.message})")
    for step in recipe.run_steps:
        log.info("Running %s", step.place)
        reply = guest.call(
            f"{_SCRIPT}:run",
            max(1, deadline - time.monotonic()),
            scratch=scratch,
            place=step.place,
            arguments=step.arguments,
            tests=step.tests,
            after_crash=scratch == "again",
        )
        if reply.status != "pass":
            break
    collected = guest.call("runners.guest.capture.journal:collect", scratch=scratch)
    if collected.status != "pass":
        raise NotRun(reply.message or f"what the script did could not be read ({collected.message})")
    try:
        record = _validated(collected.value, guest, recipe, out)
    except (msgspec.MsgspecError, Refused, LookupError, TypeError, AttributeError, OSError):
        raise NotRun("what the script did could not be read") from None
    for fault in record.faults:
        log.debug("Capture went wrong: %s", fault.text)
    renamed = "names" in recipe.repairs and any(one.kind == "repaired" for one in record.deviations)
    return msgspec.structs.replace(
        record,
        status=reply.status,
        message=reply.message,
        log=reply.log,
        requirements=guest.requirements,
        renamed=renamed,
        skipped=None,
    )


def _validated(value: Any, guest: Guest, recipe: Recipe, out: Path) -> Record:
    """The record, with its files moved under `out`. It can name no other file than those and the attached."""
    kept = Path(tempfile.mkdtemp(dir=out))
    for name, path in value["files"].items():
        if not isinstance(path, Path):
            raise TypeError(name)
        inside(kept, name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, inside(kept, name))
    attached = {
        str((guest.folder / path).resolve()): path
        for path in (*recipe.files.values(), *recipe.linked.values())
    }

    def located(name: str | None) -> str | None:
        if name is None or name in attached:
            return name and attached[name]
        path = inside(kept, name)
        return path.relative_to(guest.folder).as_posix() if path.exists() else None

    record = msgspec.convert(_scrubbed(value["record"], guest), Record)
    known = {None, *(backend.name for backend in backends.every())}
    handoffs = [
        msgspec.structs.replace(
            h, model=model, inputs=located(h.inputs), expected=located(h.expected), seen=located(h.seen)
        )
        for h in record.handoffs
        if (model := located(h.model)) and h.backend in known
    ]
    if any(target.backend not in known for target in record.targets):
        raise LookupError("a target's backend")
    return msgspec.structs.replace(
        record,
        handoffs=tuple(handoffs),
        programs=tuple(msgspec.structs.replace(one, inputs=located(one.inputs)) for one in record.programs),
        tool_calls=tuple(
            msgspec.structs.replace(one, model=located(one.model), inputs=located(one.inputs))
            for one in record.tool_calls
        ),
        notes=record.notes[:_MOST_NOTES],
        deviations=record.deviations[:_MOST_DEVIATIONS],
    )


def _scrubbed(value: Any, guest: Guest) -> Any:
    """Without this host's paths, or text that could not be stored."""
    if isinstance(value, dict):
        return {k: v if k == "model" else _scrubbed(v, guest) for k, v in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item, guest) for item in value]
    if isinstance(value, str):
        return (
            re.sub(r"(/[\w.-]+){1,12}/(first|again)/work/", "", guest.scrub(value[:_LONGEST_TEXT]))
            .encode(errors="replace")
            .decode()
        )
    if not isinstance(value, int | float | None):
        raise TypeError(type(value).__name__)
    return value

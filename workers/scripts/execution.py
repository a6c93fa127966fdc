"""Run a recipe in the sandbox, and bring back its record."""

from __future__ import annotations

import logging
import re
import shutil
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec

from runners import backends
from runners.backends import BASELINE
from runners.calls.guest import Guest
from runners.errors import NotInstallable, NotRun, UnknownRelease
from runners.host import Host
from runners.spec import Access, Backend
from workers.contracts.paths import Refused, inside
from workers.contracts.text import quoted
from workers.scripts import packages
from workers.scripts.packages import Choice, release
from workers.scripts.recipe import Recipe
from workers.scripts.record import Record

log = logging.getLogger(__name__)

_SCRIPT = "runners.guest.capture.script"
# A script can write anything to its journal. These are more than an honest one fills.
_MOST_NOTES, _MOST_DEVIATIONS, _LONGEST_TEXT = 6, 32, 8000
# The first release with a wheel, and without `tvm.nd` and `tvm.tir`.
_RENAMED_TVM = release("0.25")
_OLD_TVM_NAMES = re.compile(r"\btvm\.(nd|tir|script\.tir)\b")


def imported_backends(recipe: Recipe) -> list[Backend]:
    """The baseline comes last, since a script that uses another backend mostly compares with it."""
    used = [
        one
        for one in backends.scripted()
        if recipe.modules & {*one.scripting.modules, *one.scripting.used_by}
    ]
    included = {one.scripting.includes for one in used}
    return sorted((one for one in used if one.name not in included), key=lambda one: one.name == BASELINE)


def execute(
    recipe: Recipe,
    releases: Mapping[str, str],
    folder: Path,
    out: Path,
    host: Host,
    seconds: float,
    access: Access | None = None,
) -> Record:
    """`releases` gives the version of each backend to install. Files go under `out`. Raises NotRun."""
    deadline = time.monotonic() + seconds
    wanted = [backends.find(name) for name in releases]
    needs = [one.requirements(releases[one.name]) for one in wanted if one.scripting.installed]
    onnxruntime = releases.get(BASELINE) or backends.default_version(backends.find(BASELINE))
    ladder = list(packages.choices(recipe, needs, onnxruntime, host))

    def attempt(ladder: list[Choice]) -> Record:
        with ExitStack() as held:
            guest, choice = _first_that_installs(ladder, held, host, folder, access)
            record = _run(guest, recipe, out, deadline)
        return msgspec.structs.replace(
            record, deviations=(*recipe.deviations, *choice.deviations, *record.deviations)
        )

    record = attempt(ladder)
    if (module := _undeclared(record, recipe)) and time.monotonic() < deadline:
        log.info("A library imports %s without depending on it, so adding that", module)
        wider = msgspec.structs.replace(recipe, imports=(*recipe.imports, module))
        return execute(wider, releases, folder, out, host, deadline - time.monotonic(), access)
    if not _broken_by_newer_libraries(record) or time.monotonic() > deadline:
        return record
    older = list(packages.choices(recipe, needs, onnxruntime, host, as_then=True))
    if older == ladder:
        return record
    log.info("The script stops in a library, so trying the releases of its time")
    try:
        then = attempt(older)
    except NotInstallable:
        return record
    return record if _broken_by_newer_libraries(then) else then


def _undeclared(record: Record, recipe: Recipe) -> str | None:
    """A well-known module that the script stopped for, though it does not import it."""
    module = record.stop.thing if record.stop and record.stop.cause == "module" else None
    package = packages.package_for(module or "")
    return module if package and packages.allowed(package) and module not in recipe.modules else None


def _broken_by_newer_libraries(record: Record) -> bool:
    stop = record.stop
    if stop is None or stop.backend or any(handoff.backend for handoff in record.handoffs):
        return False
    return stop.cause == "api" or (stop.cause is None and stop.library is not None)


def _first_that_installs(
    ladder: list[Choice], held: ExitStack, host: Host, folder: Path, access: Access | None
) -> tuple[Guest, Choice]:
    problems = []
    for choice in ladder:
        try:
            return held.enter_context(Guest(host, choice.requirements, folder, access)), choice
        except NotInstallable as problem:
            problems.append(problem)
    if not isinstance(problems[-1], UnknownRelease):
        raise NotInstallable(f"the script's packages could not be installed ({problems[-1]})")
    log.info("%s", problems[-1])  # the resolver's reasoning is for the operator
    wanted = quoted(" ".join(ladder[0].requirements.packages))
    raise NotInstallable(f"the script's packages ({wanted}) have no wheels that install together here")


def _is_conclusive(record: Record) -> bool:
    """Whether it got as far as it can: to its end, or to a backend's failure with its inputs known."""
    stop = record.stop
    if record.code is None:
        return True
    if stop is None:
        return record.code == 0 and bool(record.stages)
    if stop.cause in ("comparison", "rounding"):
        return bool(record.stages)
    if stop.cause == "machine":
        return not record.targets
    on_the_cpu = all(target.backend == target.family for target in record.targets)
    return (
        bool(stop.stage) and stop.cause is None and (not stop.handoff or (stop.stage == "run" and on_the_cpu))
    )


def _run(guest: Guest, recipe: Recipe, out: Path, deadline: float) -> Record:
    """As it is written first. Only a script that stops is helped, and each change is then a deviation."""
    record, repairing = _steps(guest, recipe, out, deadline, "first", repairing=False), False
    if not _is_conclusive(record) and time.monotonic() < deadline:
        record, repairing = _steps(guest, recipe, out, deadline, "repaired", repairing=True), True
    probed = {one.name for one in backends.scripted() if one.scripting.tries_ops_alone}
    crashed = record.status == "crash" and any(one.busy and one.backend in probed for one in record.stages)
    if crashed and not any(handoff.backend for handoff in record.handoffs):
        log.info("The script crashed, so trying each op alone")
        again = _steps(guest, recipe, out, deadline, "again", repairing)
        record = msgspec.structs.replace(
            record, probes=again.probes if again.message == record.message else ()
        )
    return record


def _steps(guest: Guest, recipe: Recipe, out: Path, deadline: float, scratch: str, repairing: bool) -> Record:
    stated_tvm = release(recipe.versions.get("apache-tvm"))
    if stated_tvm and _RENAMED_TVM:
        older_tvm = stated_tvm < _RENAMED_TVM
    else:  # a commit, or no version at all
        older_tvm = bool(_OLD_TVM_NAMES.search("\n".join((recipe.source, *recipe.imports))))
    reply = guest.call(
        f"{_SCRIPT}:set_up",
        scratch=scratch,
        files={place: guest.folder / path for place, path in recipe.files.items()},
        linked={place: guest.folder / path for place, path in recipe.linked.items()},
        scripts={step.place: step.source for step in recipe.steps},
        hub_models={name: guest.folder / path for name, path in recipe.hub_models.items()},
        settings={
            "repairing": repairing,
            "stand_ins": recipe.stand_ins,
            "guesses": recipe.guesses,
            # With an ONNX model, the script is run only for what it hands over, and the further the better.
            "older_tvm": older_tvm or "from_onnx" in recipe.source,
            "modules": sorted(recipe.modules),
            "export_defaults": packages.export_defaults(recipe),
            "newest_ir": packages.newest_ir(recipe),
        },
    )
    if reply.status != "pass":
        raise NotRun(f"the script's files could not be laid out ({reply.message})")
    for step in [step for step in recipe.steps if not step.module] or recipe.steps:
        log.info("Running %s%s", step.place, " again, past what stopped it" if repairing else "")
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
    return msgspec.structs.replace(
        record, status=reply.status, message=reply.message, log=reply.log, renamed=older_tvm and repairing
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
            re.sub(r"(/[\w.-]+){1,12}/(first|repaired|again)/work/", "", guest.scrub(value[:_LONGEST_TEXT]))
            .encode(errors="replace")
            .decode()
        )
    if not isinstance(value, int | float | None):
        raise TypeError(type(value).__name__)
    return value

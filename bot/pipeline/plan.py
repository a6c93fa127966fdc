"""What to prepare from a report, and what to run on which backend and pool. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from bot.intake import Report
from bot.intake.targets import parse_target
from runners import backends
from workers.contracts.subject import Assignment, Materials, Prepared, Subject, Target

FORECAST = "onnxruntime-coreml"


class WhenToSearch(Enum):
    """When to look for the releases that broke and fixed it."""

    NEVER = auto()
    IF_REPRODUCED = auto()
    ALWAYS = auto()  # also for a model that passes, which may have failed on an earlier release


class Choices(Struct, frozen=True, kw_only=True):
    backends: tuple[Target, ...] = ()  # asked for by name: only these run
    defaults: tuple[str, ...] = ()  # `NAME[@VERSION]`, for a report that names none
    table: tuple[str, ...] = ()  # each of these gets one run for the table
    rewrite: bool = True
    rewrite_later: bool = (
        False  # a culprit is worth showing first, so a model's rewrite is a search of its own
    )
    forecast: bool = False  # the table also tells what Core ML's limits say of the model
    search: WhenToSearch = WhenToSearch.NEVER
    exact: bool = False  # a version in `backends` that has no package is an error


def materials(
    report: Report,
    files: Sequence[str],
    hub_models: Mapping[str, str] | None = None,
    chosen: Sequence[Target] = (),
) -> Materials:
    """`chosen` are backends asked for by name, which take the place of those that the report names."""
    return Materials(
        files=tuple(files),
        scripts=report.scripts,
        model_texts=report.model_texts,
        pasted_inputs=report.pasted_inputs,
        named_files=report.named_files,
        hub_models=dict(hub_models or {}),
        packages=report.packages,
        versions=report.versions,
        date=report.date,
        targets=tuple(_as_reported(one, report.targets, report.versions) for one in chosen) or report.targets,
        claim=report.claim,
        fragment=report.fragment,
        told_inputs=report.told_inputs,
        told_values=report.told_values,
        sketch=report.sketch,
    )


def assignments(materials: Materials, prepared: Prepared, choices: Choices) -> tuple[Assignment, ...]:
    """The likeliest subject for each asked backend and pool, and then one for each backend of the table."""
    pinned = {(one.backend, one.version) for one in choices.backends if one.version}
    asked = [
        Assignment(
            subject=subject,
            target=one,
            pool=pool,
            claim=materials.claim,
            rewrite=choices.rewrite and not (choices.rewrite_later and _stands_alone(subject, one, pool)),
            newest=True,
            exact=choices.exact and (one.backend, one.version) in pinned,
        )
        for one in _asked(materials, prepared, choices)
        for pool in backends.find(one.backend).pools
        for subject in subjects(one, pool, prepared)[:1]
    ]
    if not choices.backends:
        tools = _tools(asked, materials, prepared, choices)
        if any(not one.beside_runtime for one in tools):  # No runtime is complained of.
            asked = [replace(one, beside_device=one.subject.tool is None) for one in asked]
        asked = [*tools, *asked, *_on_the_cpu_too(asked, prepared)]
    model = next((one for one in prepared.subjects if one.kind == "onnx" and not one.tool), None)
    if choices.backends or model is None:
        return tuple(asked)
    taken = {assignment.target.backend for assignment in asked}
    table = [
        Assignment(
            subject=model,
            target=Target(backend=backend.name),
            pool=backend.real_pool,
            asked=False,
            rewrite=False,
        )
        for backend in backends.every()
        if backend.name in choices.table and backend.name not in taken and backend.run is not None
    ]
    if choices.forecast and FORECAST not in taken:
        table.append(
            Assignment(subject=model, target=Target(backend=FORECAST), pool="cpu", asked=False, rewrite=False)
        )
    return (*asked, *table)


def _stands_alone(subject: Subject, target: Target, pool: str) -> bool:
    """Whether a finding is executed, and is posted with or without a rewrite, as a rebuilt one may not be."""
    predicted = pool == "cpu" and backends.find(target.backend).static
    return subject.kind == "onnx" and not predicted and not _is_rebuilt(subject)


def _is_rebuilt(subject: Subject) -> bool:
    return any(one.kind == "rebuilt" for one in subject.deviations)


def _tools(
    asked: Sequence[Assignment], materials: Materials, prepared: Prepared, choices: Choices
) -> list[Assignment]:
    """Whichever runtime a report blames, the fault may be in a tool that its script used."""
    taken = {one.target.backend for one in asked}
    about_a_runtime = bool(asked and (materials.targets or prepared.backends))
    added: dict[str, Assignment] = {}
    for subject in prepared.subjects:
        name, _, version = (subject.tool or "").partition("@")
        if name and name not in taken and name not in added:
            added[name] = Assignment(
                subject=subject,
                target=_as_reported(Target(backend=name, version=version or None), (), materials.versions),
                pool="cpu",
                claim=materials.claim,
                beside_runtime=about_a_runtime,
                rewrite=choices.rewrite,
                newest=True,
            )
    return list(added.values())


def _on_the_cpu_too(asked: Sequence[Assignment], prepared: Prepared) -> list[Assignment]:
    """A report may only happen to name a GPU, while its fault is a frontend's or an optimizer's."""
    taken = {one.target.backend for one in asked}
    added: dict[str, Assignment] = {}
    for one in asked:
        family = backends.on_the_cpu(one.target.backend)
        # A browser's worker needs no hardware, and so can answer for itself.
        pasted = one.claim.error and one.pool != "browser"
        if family and family not in taken and (prepared.script or pasted or _is_rebuilt(one.subject)):
            target = Target(backend=family, version=one.target.version)
            added.setdefault(family, replace(one, target=target, pool="cpu", beside_device=True))
    return list(added.values())


def _asked(materials: Materials, prepared: Prepared, choices: Choices) -> list[Target]:
    known = {backend.name for backend in backends.every()}
    named = (
        choices.backends
        or materials.targets
        or [Target(backend=name) for name in prepared.backends]
        or [parse_target(text) for text in choices.defaults]
        or [Target(backend=backends.BASELINE)]
    )
    unique: dict[tuple[str, str | None], Target] = {}
    for one in named:
        if one.backend in known:
            filled = _as_reported(one, materials.targets, materials.versions)
            filled = replace(filled, version=filled.version or prepared.releases.get(one.backend))
            unique.setdefault((filled.backend, filled.version), filled)
    return list(unique.values())


def _as_reported(chosen: Target, reported: Sequence[Target], versions: Mapping[str, str]) -> Target:
    """A backend named without a version or options takes the reporter's."""
    same = next((one for one in reported if one.backend == chosen.backend), chosen)
    version = chosen.version or same.version or versions.get(backends.find(chosen.backend).package)
    return replace(chosen, version=version, options={**same.options, **chosen.options})


def subjects(target: Target, pool: str, prepared: Prepared) -> list[Subject]:
    """The likeliest subject that a backend can take, and the others of its kind: one may be a control."""
    backend = backends.find(target.backend)
    if backend.tool:
        own = [one for one in prepared.subjects if one.tool_name == backend.name]
        return own or [one for one in prepared.subjects if one.kind == "onnx" and backend.tool.takes_models]
    scripted = backends.find(prepared.backends[0]).family if prepared.backends else backend.family
    takes = {"onnx": True, "script": scripted == backend.family, "coreml": "coreml" in backend.package}
    suitable = [subject for subject in prepared.subjects if not subject.tool and takes[subject.kind]]
    # The first pool converts. The later one is given what came out.
    converted = [subject for subject in suitable if subject.kind == "coreml" and pool != backend.pools[0]]
    # A script that comes after its models may show what they do not, where it ran as it was written.
    as_written = prepared.backends[:1] == (backend.name,) and pool == backend.real_pool
    return converted or [
        one for one in suitable if one.kind == suitable[0].kind or (one.kind == "script" and as_written)
    ]

"""Choose the releases of a script's packages, from the reporter's own to whatever installs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from runners.backends import BASELINE
from runners.errors import NotInstallable
from runners.host import Host
from runners.settings import local_settings
from runners.spec import Requirements
from workers.contracts.deviation import Deviation
from workers.scripts.model_formats import NEW_EXPORTER, onnx_bound
from workers.scripts.packages import (
    NEED_COMPANIONS,
    allowed,
    configured_pin,
    listed_requirements,
    needed,
    release,
)
from workers.scripts.recipe import Recipe

_ONNX_1_13 = Version("1.13")
_TORCH = ("torch", "torchvision", "torchaudio")


class NeedsCuda(NotInstallable):
    """The environment is too large for a job on the CPU."""


@dataclass(frozen=True)
class Choice:
    requirements: Requirements
    deviations: tuple[Deviation, ...] = ()
    refused: str | None = None  # why it must not be installed


def choices(
    recipe: Recipe, backends: Sequence[Requirements], onnxruntime: str, host: Host
) -> Iterator[Choice]:
    """Environments to try, from the reporter's own to whatever installs."""
    base = tuple(dict.fromkeys(package for one in backends for package in one.packages))
    preferred = tuple(bound for one in backends for bound in one.preferred if recipe.own_pins)
    oldest = tuple(name for one in backends for name in one.oldest)
    python = next((one.python for one in backends if one.python), None)
    stated: Mapping[str, str] = {canonicalize_name(name): text for name, text in recipe.versions.items()}
    names = needed(recipe, stated)
    if lacking := _lacking_companions(host, names):
        yield Choice(Requirements(tuple(lacking)), refused=_needs_cuda(lacking[0]))
        if recipe.modules & NEED_COMPANIONS:
            return
        names -= set(lacking)  # Many a script imports one for its pictures, and makes its model without it.
    # People install all three by habit, and one that is not configured would bring CUDA.
    listed = {
        name: text
        for name, text in listed_requirements(recipe.packages).items()
        if name in names or name not in _TORCH
    }
    versions = {name: version for name in names if (version := release(stated.get(name)))}
    pins = {name: f"{name}=={version}" for name, version in versions.items()}
    loose = {}
    if not python and (bound := onnx_bound(recipe, onnxruntime)):
        loose["onnx"] = bound
    if "pkg_resources" in recipe.imports or recipe.before:  # Every environment used to have it.
        loose["setuptools"] = "setuptools<81"  # later ones are without it

    # A listed package may depend on torch, and must then get the configured build too.
    configured = configured_pin(host, "torch") if "torch" in names or listed else None
    only_build = configured if not local_settings().cuda_torch else None
    held_to_cpu = (only_build,) if only_build and "torch" not in names else ()
    torch = _torch(host, names) if "torch" in names and not python else {}
    ours = release(torch.get("torch", "").partition("==")[2])
    theirs = versions.get("torch")
    # The configured build is a tenth of the download. It will do within a major release, and across
    # them for an export, since the old exporter is still there.
    calls_export = bool(re.search(r"onnx\.export|dynamo_export", recipe.source))
    exports = calls_export and not recipe.before
    near = torch if ours and (theirs is None or theirs.major == ours.major or exports) else {}
    near = {} if recipe.exact_torch and theirs != ours else near
    exports_for_ort = exports and all(_name(one.packages[0]) == BASELINE for one in backends)
    asks_for_dynamo = re.search(r"dynamo(_export| ?= ?True)", recipe.source)
    if calls_export and not python and (theirs is None or theirs >= NEW_EXPORTER or asks_for_dynamo):
        names.add("onnxscript")
    if calls_export and not backends:  # to compare the graph with the module
        names.add("onnxruntime")

    def choice(wanted: Mapping[str, str], python: str | None) -> Choice:
        # Every backend brings numpy. Leaving it out lets a plain script share the backend's environment.
        held = {_name(package) for package in base} | ({"numpy"} if base else set())
        plain = {name: name for name in names if name not in held}
        extras = sorted(text for name, text in {**plain, **wanted}.items() if allowed(name))
        others = [
            _in_place_of(name, version, wanted.get(name, ""))
            for name, version in versions.items()
            if release(wanted.get(name, "").partition("==")[2]) != version and pins[name] not in base
        ]
        notes = [f"The script ran without the reported {', '.join(others)}."] if others else []
        held_back = [bound for bound in preferred if _name(bound) not in wanted]
        notes += [
            f"The script ran with `{bound}`, which whichop prefers for this backend." for bound in held_back
        ]
        packages = tuple(dict.fromkeys((*base, *extras)))
        bounds = (*preferred, *held_to_cpu, *_for_old_onnx(wanted.get("onnx", "onnx")))
        requirements = Requirements(packages, python, before=recipe.before, preferred=bounds, oldest=oldest)
        wanted_torch = wanted.get("torch", "torch for another Python").replace("==", " ")
        from_index = only_build and "torch" in names and wanted.get("torch") != only_build
        refused = _needs_cuda(wanted_torch) if from_index else None
        return Choice(requirements, tuple(Deviation("packages", note) for note in notes), refused)

    exact = {**loose, **listed, **pins, **near}
    essential: dict[str, str] = {name: pins[name] for name in ("torch", "onnx") if name in pins}
    if recipe.exact_torch:
        yield choice({**loose, "torch": pins["torch"], **near}, python)
        return
    yield from dict.fromkeys(
        [
            choice(exact, python),
            choice(exact, python or "3.7"),
            choice({**loose, **essential, **near}, python),
            choice({**loose, **torch}, python),
            choice(torch, python),
            # An old backend may have no wheel for the configured build's Python. An export can do without it.
            *([choice({**loose, **essential}, python)] if near and theirs and not exports_for_ort else []),
        ]
    )


def _for_old_onnx(requirement: str) -> tuple[str, ...]:
    """Before 1.13, onnx admits releases of protobuf and numpy that it cannot be imported with."""
    limits = [one for one in Requirement(requirement).specifier if one.operator in ("<", "<=", "==")]
    old = any(
        not one.contains("1.13.0") and (release(one.version) or _ONNX_1_13) <= _ONNX_1_13 for one in limits
    )
    return ("numpy<1.24", "protobuf<3.21") if old else ()


def _in_place_of(name: str, stated: Version, requirement: str) -> str:
    used = release(requirement.partition("==")[2])
    return f"{name} {stated}" + (f" (it had {used})" if used else "")


def _name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def _needs_cuda(package: str) -> str:
    return (
        f"the script needs {package}, which would bring gigabytes of CUDA libraries that this "
        "machine's operator has not allowed"
    )


def _lacking_companions(host: Host, names: set[str]) -> list[str]:
    """Those that must match the configured torch's build, and are not configured beside it."""
    wanted = [name for name in _TORCH[1:] if name in names]
    if not wanted or local_settings().cuda_torch or not configured_pin(host, "torch"):
        return []
    return [name for name in wanted if not configured_pin(host, name)]


def _torch(host: Host, names: set[str]) -> dict[str, str]:
    """Pins for the configured builds, unless a companion that must match torch's build is not among them."""
    pins = {name: configured_pin(host, name) for name in _TORCH if name in names}
    return {name: pin for name, pin in pins.items() if pin} if all(pins.values()) else {}

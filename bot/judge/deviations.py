"""Every way in which a run was not the reporter's, and which symptoms each could hide."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from bot.intake import Report
from runners import backends
from runners.spec import Backend
from runners.symptom import Symptom, SymptomKind
from workers.contracts.deviation import Deviation, DeviationKind
from workers.contracts.observation import Run, ScriptRun
from workers.contracts.subject import Claim, Subject
from workers.contracts.symptom import reported
from workers.releases.versions import ordinal

GENERATED_INPUTS = Deviation("inputs", "The inputs were generated.")
PHONES = {"ios": "iOS", "android": "Android"}
_SYSTEMS = {"linux": "Linux", "windows": "Windows", "macos": "macOS"}
# Makers put these around a device's name, and reporters leave them out.
_FILLER = {"gpu", "graphics", "laptop", "nvidia", "geforce", "amd", "intel", "apple", "r", "tm"}


def _any(_: Symptom) -> bool:
    return True


def _none(_: Symptom) -> bool:
    return False


def _all_but_refusals(symptom: Symptom) -> bool:
    """Whether a backend accepts an op depends on the model and the release alone."""
    refusal = symptom.kind == SymptomKind.ERROR and symptom.stage in ("load", "import", "convert")
    return not (refusal and symptom.ops and not symptom.any_model)


def _all_but_errors_of_ops(symptom: Symptom) -> bool:
    return not (symptom.kind == SymptomKind.ERROR and symptom.ops and not symptom.any_model)


# The symptoms that a pass with this deviation says nothing about.
HIDES: dict[DeviationKind, Callable[[Symptom], bool]] = {
    "backend": _any,
    "provider": _any,
    "device": _any,
    "processor": _any,
    "system": _all_but_errors_of_ops,
    "language": _all_but_refusals,
    "release": _any,
    "packages": _any,
    "inputs": _all_but_refusals,
    "options": _any,
    "paths": _none,
    "stand-in": _any,
    "repaired": _any,
    "continued": _any,
    "stopped": _any,
    "completed": _any,
    "rebuilt": _any,
}
# With these, a pass is not even a pass of the reporter's case, and the verdict is `not-run`.
UNSETTLING: tuple[DeviationKind, ...] = ("provider", "device", "processor", "stopped")
# With these, the run is not where the report says that it fails.
ELSEWHERE: tuple[DeviationKind, ...] = ("backend", "provider", "device")


def deviations_of(report: Report, subject: Subject, run: Run, script: ScriptRun) -> tuple[Deviation, ...]:
    """Those that preparing and running recorded, and those that show beside the report."""
    recorded = (*run.deviations, *subject.deviations)
    found = [*_place(report, run), *recorded, *_release(report, run)]
    if run.made_up_inputs and not any(one.kind == "inputs" for one in recorded):
        found.append(GENERATED_INPUTS)
    unexplained = run.outcome == "passes" and not run.explanation
    if unexplained and not script.finished and not any(one.kind == "stopped" for one in found):
        found.append(Deviation("stopped", "The script does not run to its end here."))
    if report.unusable:
        found.append(Deviation("options", f"Only the model was run, since {report.unusable}."))
    if report.claim.language and subject.kind != "script":
        text = f"The report's program is in {report.claim.language}, and only its model was run."
        found.append(Deviation("language", text))
    return tuple(dict.fromkeys(found))


def _release(report: Report, run: Run) -> Iterator[Deviation]:
    backend = backends.find(run.backend)
    stated = next((one.version for one in report.targets if one.backend == run.backend), None)
    stated = stated or report.versions.get(backend.package)
    if run.stated_version:
        yield Deviation("release", f"`{run.stated_version}` has no package, so {run.version} was run.")
    elif stated is None and reported(report.claim):
        yield Deviation("release", f"The report names no released version, so {run.version} was run.")
    elif stated and run.version and ordinal(stated.lstrip("^~=v")) != ordinal(run.version):
        yield Deviation("release", f"The report states `{stated}`, and {run.version} was run.")


def _place(report: Report, run: Run) -> Iterator[Deviation]:
    claim, backend = report.claim, backends.find(run.backend)
    if run.outcome == "not-run":
        return
    if claim.platform in PHONES and run.stage != "convert":
        yield Deviation("device", f"The report is about {PHONES[claim.platform]}, where whichop cannot run.")
    if claim.device and not report.targets:
        yield Deviation("provider", f"The report is about {claim.device}, which whichop cannot run.")
    elif claim.device and run.pool != "cpu" and not _same_device(claim.device, run.device or ""):
        where = run.device or "another device"
        yield Deviation("device", f"The report is about {claim.device}, and this ran on {where}.")
    if report.targets and run.backend not in report.backends and not _is_upstream(report, backend):
        titles = " and ".join(one.title for one in backends.every() if one.name in report.backends)
        ours = f"{backend.title} on the CPU" if run.pool == "cpu" and backend.run else f"on {backend.title}"
        yield Deviation("backend", f"The report is about {titles}, and this ran {ours}.")
    if run.pool != backend.real_pool and run.outcome == "passes" and not about_conversion(claim):
        yield Deviation("stopped", "It was only converted, and compiling and predicting need a Mac.")
    if claim.processor and run.processor and claim.processor != run.processor:
        yield Deviation(
            "processor", f"The report is about {claim.processor}, and this ran on {run.processor}."
        )
    system = run.system or ("macos" if run.pool == "macos-arm" else "linux")
    if claim.platform in _SYSTEMS and claim.platform != system:
        ours = _SYSTEMS.get(system, "another system")
        yield Deviation("system", f"The report is about {_SYSTEMS[claim.platform]}, and this ran on {ours}.")


def _is_upstream(report: Report, backend: Backend) -> bool:
    """A tool's graph is the same for every runtime, so it cannot be why one device differs from another."""
    on_the_cpu = any(one.real_pool == "cpu" for one in backends.every() if one.name in report.backends)
    return backend.tool is not None and (on_the_cpu or bool(report.claim.compared_with))


def about_conversion(claim: Claim) -> bool:
    if claim == Claim():  # No report: converting is all that was asked.
        return True
    symptoms = reported(claim)
    return bool(symptoms) and all(
        one.kind == SymptomKind.ERROR and one.stage not in ("compile", "load", "run") for one in symptoms
    )


def _same_device(theirs: str, ours: str) -> bool:
    def words(text: str) -> set[str]:
        return set(re.findall(r"[a-z]+|\d+", text.lower()))

    return (words(theirs) - _FILLER or words(theirs)) <= words(ours)

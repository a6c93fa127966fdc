"""Turns a script's failure on a torch program into findings with a culprit, a repro and a workaround."""

from __future__ import annotations

import contextlib
import logging
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from runners.errors import NotRun
from runners.spec import Backend
from runners.symptom import matches, op_key
from workers.contracts.observation import Finding, Minimal, Setting, Workaround
from workers.contracts.symptom import shown
from workers.search.budget import OutOfTime
from workers.torch import wording
from workers.torch.agreement import Outputs, agreement
from workers.torch.program import SECOND_OPINION, TorchProgram, TorchTrial
from workers.torch.reduction import Fault, find_fault, is_same
from workers.torch.repro import repro
from workers.torch.workaround import WorkaroundSearch

log = logging.getLogger(__name__)


@dataclass
class TorchFindings:
    """Filled in as it is learnt, so that running out of time loses nothing."""

    findings: list[Finding] = field(default_factory=list)  # empty: the failure could not be confirmed
    unconfirmed: str | None = None  # then why, as a clause
    rounding: bool = False  # that is the reason
    workaround: Workaround | None = None
    tried: list[str] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Investigation:
    program: TorchProgram
    backend: Backend
    version: str
    found: TorchFindings

    def saved(self, name: str, text: str) -> str:
        folder = self.program.guest.folder
        path = Path(tempfile.mkdtemp(dir=folder, prefix="torch-"), name)
        path.write_text(text, encoding="utf-8")
        self.found.texts[path.relative_to(folder).as_posix()] = text
        return path.relative_to(folder).as_posix()

    def confirm(self, seen: Finding) -> TorchTrial:
        """The failure, by the reporter's own calls in a process of ours. Raises NotRun if there is none."""
        wrong = seen.kind == "mismatch"
        whole = self.program.trial(None, wrong or not self.program.route.values_apart)
        if whole.state == "passes" and whole.values and whole.values.rounding:
            self.found.rounding = True
            raise NotRun(
                "the outputs differ no more than torch's own do when its inputs are rounded otherwise"
            )
        if not whole.fails or not (
            seen.kind == whole.state == "invalid-model" or matches(shown(seen), whole.symptom(self.version))
        ):
            raise NotRun("the module by itself does not fail as the script does")
        return whole

    def check_blame(self, fault: Fault, whole: TorchTrial) -> None:
        """Raises NotRun unless the fault is this backend's."""
        if fault.frozen and not self.backend.tool:
            raise NotRun("tracing freezes a value of the example, before the backend gets the module")
        if not self.backend.tool:
            return
        # No argument excuses writing an invalid graph.
        if not fault.calls and whole.state != "invalid-model":
            raise NotRun("none of the module's calls fails alone, so the export's arguments may be at fault")
        if whole.state == "mismatch":
            first = fault.trial or whole
            second = self.program.trial(fault.cut if fault.trial else None, True, SECOND_OPINION)
            if (
                not is_same(first, second, self.version)
                or agreement(Outputs(first.got, second.got, []), True).wrong
            ):
                raise NotRun("the reference does not run the graph as onnxruntime does")

    def run(self, seen: Finding, rewrite: bool) -> None:
        program, found = self.program, self.found
        whole = self.confirm(seen)
        pointed = seen.culprit[0] if seen.culprit else None
        shape = pointed.inputs[0].shape if pointed and pointed.inputs else None
        fault = find_fault(program, whole, self.version, [op_key(one.op) for one in seen.culprit], shape)
        self.check_blame(fault, whole)
        found.findings.append(wording.finding(seen, fault, whole, program, self.backend))
        if self.backend.tool and whole.state == "mismatch":
            cleared = program.ask("runtime", str, number=program.number)[:60]
            found.findings[0] = replace(found.findings[0], cleared=cleared)
        if source := repro(program, fault, whole, self.version):
            assert fault.cut
            sizes = {"nodes": len(fault.cut.calls), "of_nodes": max(len(fault.recording.live), 1)}
            minimal = Minimal(model=None, inputs=None, script=self.saved("repro.py", source), **sizes)  # type: ignore[arg-type]
            found.findings[0] = replace(found.findings[0], minimal=minimal)
        if rewrite:
            self.cure(fault if fault.calls else wording.by_name(fault, seen))
            self.other_routes()

    def cure(self, fault: Fault) -> None:
        search = WorkaroundSearch(self.program, self.version, self.found.tried)
        try:
            cured = None if fault.frozen else search.search(fault)
        finally:
            self.found.findings += wording.later(search.later, self.program, self.backend, self.version)
        if cured:
            script = self.saved("rewrite.py", cured.script)
            self.found.workaround = wording.workaround(
                cured, script, self.program, self.backend, self.version
            )

    def other_routes(self) -> None:
        for told in self.program.route.others:
            log.info("Trying another route: %s", told.replace("`", ""))
            trial = self.program.whole(told)
            if trial.state == "passes" and trial.values:
                first = self.found.findings[0]
                settings = (*first.settings, Setting(description=told[:200]))
                self.found.findings[0] = replace(first, settings=settings)


def investigate(program: TorchProgram, backend: Backend, seen: Finding, rewrite: bool) -> TorchFindings:
    """`seen` is the failure as the script showed it."""
    found = TorchFindings()
    with contextlib.suppress(OutOfTime):
        try:
            _Investigation(program, backend, seen.version, found).run(seen, rewrite)
        except NotRun as reason:
            log.info("The module was not examined further: %s", reason)
            found.unconfirmed = str(reason)
    if found.findings:
        found.findings[0] = replace(found.findings[0], trials=1 + program.tally[0])
    else:
        found.unconfirmed = found.unconfirmed or "time ran out before the failure was confirmed"
    return found

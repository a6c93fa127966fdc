"""Searches for replacements of the calls at fault that equal them and get through the converter.

Torch's own decomposition is tried first, and then the rules. One is accepted if it equals the original in
torch on every probe, and the whole module then gets through the reporter's own route with the right values.
"""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from runners.errors import NotRun
from workers.contracts.text import quoted
from workers.torch.agreement import Outputs, agreement
from workers.torch.catalogue import decomposition_rule, rules_for
from workers.torch.cut import Cut, cut_of
from workers.torch.expressions import Unwritable, expression, formula
from workers.torch.program import TorchProgram, TorchTrial, sent
from workers.torch.recording import Call, Recording
from workers.torch.reduction import Fault, find_fault
from workers.torch.script import Cure, clash, script_for

log = logging.getLogger(__name__)

# Each costs a conversion of the whole module and a reduction.
MOST_CURES = 8


@dataclass(frozen=True)
class Edit:
    cure: Cure
    call: Call
    before: str
    after: str | None  # None: too long for one line


@dataclass(frozen=True)
class Cured:
    edits: tuple[Edit, ...]
    trial: TorchTrial  # of the whole module
    probes: tuple[str, ...]  # on which it equals the original in torch
    largest: float
    differs_where_not_finite: bool
    keeps_sizes: bool  # converted once, it is right at other sizes of the dynamic axes

    @property
    def script(self) -> str:
        return script_for([edit.cure for edit in self.edits])


@dataclass(frozen=True)
class _Equal:
    probes: tuple[str, ...]
    largest: float
    differs_where_not_finite: bool


class _Rejected(Exception):
    """Says why, as a clause."""


def _keeps_sizes(program: TorchProgram) -> bool:
    """A rule may freeze a size, which torch alone never shows."""
    trials = (replace(program, inputs=one).trial(None, True) for one in program.route.resized)
    return all(trial.state == "passes" and trial.values for trial in trials)


@dataclass
class WorkaroundSearch:
    original: TorchProgram
    release: str
    tried: list[str] = field(default_factory=list)  # each that did not help, and why
    later: list[tuple[Fault, TorchTrial]] = field(default_factory=list)  # that a cure uncovered

    def search(self, fault: Fault, edits: tuple[Edit, ...] = ()) -> Cured | None:
        """Depth first. `fault` is that of the module with `edits` made. Raises OutOfTime."""
        for number, cure in self._candidates(fault, [edit.cure for edit in edits]):
            label = f"`{cure.rule.op}` ({cure.rule.name.replace('_', ' ')})"
            log.info("Trying %s", label.replace("`", ""))
            try:
                if cured := self._attempt(fault, number, cure, edits):
                    return cured
            except (_Rejected, NotRun) as reason:
                self.tried.append(f"{label}: {reason}")
        return None

    def _candidates(self, fault: Fault, cures: list[Cure]) -> Iterator[tuple[int, Cure]]:
        calls = {fault.recording.calls[number].function: number for number in reversed(fault.calls)}
        for function, number in calls.items():
            if function is None or function in [cure.function for cure in cures]:
                continue
            op = fault.recording.calls[number].op
            torchs = self.original.ask("decomposition", list[str], op=op)
            for rule in (*(decomposition_rule(op, one) for one in torchs), *rules_for(op)):
                if not clash([*cures, Cure(function, rule)]):
                    yield number, Cure(function, rule)

    def _attempt(self, fault: Fault, number: int, cure: Cure, edits: tuple[Edit, ...]) -> Cured | None:
        before = script_for([edit.cure for edit in edits]) if edits else None
        cut = None
        with contextlib.suppress(Unwritable):
            cut = cut_of(fault.recording, [number])
        edits = (*edits, self._edit(fault.recording.calls[number], cure, before, cut))
        script = script_for([edit.cure for edit in edits])
        alone = self._equal(before, script_for([cure]), cut) if cut else None
        equal = self._equal(None, script, None)
        program = self.original.cured(script)
        trial = program.whole()
        if trial.state == "passes":
            loose = equal.differs_where_not_finite or bool(alone and alone.differs_where_not_finite)
            largest = max(equal.largest, trial.values.largest if trial.values else 0)
            return Cured(edits, trial, equal.probes, largest, loose, _keeps_sizes(program))
        said = f"it then says {quoted(trial.message.strip().partition(chr(10))[0][:120])}"
        if not trial.fails or len(edits) >= MOST_CURES:
            raise _Rejected(said)
        following = find_fault(program, trial, self.release)
        calls = [following.recording.calls[number] for number in following.calls]
        if calls and not any(call.in_rule or call.function == cure.function for call in calls):
            self.later.append((following, trial))
        # Of torch's decompositions only the whole is worth having: mending them leads to long scripts.
        mends_torchs = cure.rule.name == "torch_decomposition" and any(call.in_rule for call in calls)
        if mends_torchs or not (cured := self.search(following, edits)):
            raise _Rejected(said)
        return cured

    def _edit(self, call: Call, cure: Cure, before: str | None, cut: Cut | None) -> Edit:
        if cut is None:  # as for a call that is given only sizes
            try:
                return Edit(cure, call, expression(call, dict.fromkeys(call.inputs, "size")), None)
            except Unwritable:
                return Edit(cure, call, cure.function, None)
        arguments = {"number": self.original.number, "before": before, "cut": sent(cut)}
        made = self.original.ask("edit", Recording, cure=script_for([cure]), **arguments)
        if any(str(one.function).startswith("torch.ops.prims") for one in made.calls):
            raise _Rejected("it is made of `prims` ops, which no converter takes")
        if any(one.function == call.function and not one.in_rule for one in made.calls):
            raise _Rejected("it does not apply to this call")
        # The cut's arguments come first among its values, and then each constant as it is first read.
        given = [name for name in made.values if name not in made.makers]
        after = None
        with contextlib.suppress(Unwritable):
            if len(cut.constants) < 2 and len(given) <= len(cut.names):
                after = formula(made, dict(zip(given, cut.names.values(), strict=False)))
        sizes = {name: "size" for name in call.inputs if name not in cut.names}
        return Edit(cure, call, expression(call, sizes | cut.names), None if sizes else after)

    def _equal(self, before: str | None, script: str, cut: Cut | None) -> _Equal:
        """In torch alone: the call by itself, or else the whole module."""
        arguments = {"number": self.original.number, "before": before, "cut": cut and sent(cut)}
        runs = self.original.ask("compare", dict[str, Outputs], cure=script, **arguments)
        # A rule may put off its work until a later call, and then only the whole module shows it.
        runs = {name: one for name, one in runs.items() if one.got != [] or not cut}
        if not (runs or cut):
            raise _Rejected("it cannot be checked, since the module's outputs are random or are not tensors")
        found = {name: agreement(one, not cut, typed=True, finite=True) for name, one in runs.items()}
        for name, one in found.items():
            if one.wrong:
                raise _Rejected(f"on {name}, {one.wrong}")
        loose = any(agreement(one, not cut).wrong for one in runs.values())
        return _Equal(tuple(found), next((one.largest for one in found.values()), 0), loose)

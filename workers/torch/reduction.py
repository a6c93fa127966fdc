"""Reduces a failing torch program to the calls at fault."""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from runners.errors import NotRun
from runners.symptom import matches
from workers.search.budget import OutOfTime
from workers.search.reduction import Units, reduce
from workers.torch.cut import Cut, cut_of
from workers.torch.expressions import Unwritable, expression
from workers.torch.program import TorchProgram, TorchTrial
from workers.torch.recording import Recording

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fault:
    recording: Recording  # on the example
    rerun: Recording  # on the inputs that it fails with
    calls: tuple[int, ...]  # at fault; empty if no cut fails
    cut: Cut | None = None
    trial: TorchTrial | None = None  # of the cut
    frozen: bool = False  # the call gives a plain value, which tracing keeps for all inputs
    unfinished: bool = False


def is_same(first: TorchTrial, second: TorchTrial, release: str) -> bool:
    alike = first.fails and first.state == second.state
    return alike and matches(first.symptom(release), second.symptom(release))


def _frozen(recording: Recording, rerun: Recording) -> Fault | None:
    """The last plain value that differs between two runs, before they part."""
    parting = recording.first_difference(rerun)
    for number in reversed(range(parting or 0)):
        call = recording.calls[number]
        if call.answer != rerun.calls[number].answer and len(call.inputs) == 1:
            name = call.inputs[0]
            shapes = zip(recording.values[name].shape, rerun.values[name].shape, strict=False)
            dynamic = tuple(axis for axis, (ours, theirs) in enumerate(shapes) if ours != theirs)
            cut = None
            with contextlib.suppress(Unwritable):
                body = (f"return a.sum() * 0 + {expression(call, {name: 'a'})}",)
                cut = Cut((number,), ((number, name),), (name,), (), (dynamic,), body)
            return Fault(recording, rerun, (number,), cut, frozen=True)
    return None


def _hints(recording: Recording, ops: Collection[str], shape: Sequence[object] | None) -> list[Units]:
    """Calls of the op that the error names, first those with the input that it shows."""
    named = [number for number in recording.live if recording.calls[number].op in ops]

    def differs(number: int) -> bool:
        return all(recording.values[name].shape != shape for name in recording.calls[number].inputs[:1])

    return [(number,) for number in sorted(named, key=differs)]


def find_fault(
    program: TorchProgram,
    failure: TorchTrial,
    release: str,
    ops: Collection[str] = (),
    shape: Sequence[object] | None = None,
) -> Fault:
    """`ops` and `shape` are what the backend's traceback points at. Raises NotRun if torch cannot run it."""
    recording = program.record(None)
    rerun = recording if program.inputs is None else program.record(program.inputs)
    if failure.state == "mismatch" and program.route.traced and (frozen := _frozen(recording, rerun)):
        return frozen
    resized = [rerun]
    for inputs in program.route.resized:
        with contextlib.suppress(NotRun):  # The module need not take every size.
            resized.append(program.record(inputs))

    def is_usable(number: int) -> bool:
        ours, theirs = recording.calls[number], rerun.calls[number : number + 1]
        return [(ours.function, ours.arguments)] == [(one.function, one.arguments) for one in theirs]

    @functools.cache
    def attempt(calls: Units) -> tuple[Cut, TorchTrial] | None:
        try:
            cut = cut_of(recording, calls, resized)
        except Unwritable:
            return None
        trial = program.trial(cut, failure.state == "mismatch")
        return (cut, trial) if is_same(failure, trial, release) else None

    units = tuple(
        number for number in recording.live if is_usable(number) and recording.calls[number].arguments
    )
    hints = _hints(recording, {*ops, *failure.symptom(release).ops}, shape)
    log.info("Reducing the module's %d calls", len(units))
    best, unfinished = units, False
    try:
        hints = [hint for hint in hints if hint[0] in units]
        for smaller in reduce(
            units, lambda calls: bool(attempt(calls)), recording.parents, recording.children, hints
        ):
            best = smaller
        found = attempt(best) if best else None
    except OutOfTime:
        found, unfinished = attempt(best) if best != units else None, True
    if found is None:
        return Fault(recording, rerun, (), unfinished=unfinished)
    culprit = tuple(number for number in best if not recording.reads_size(number)) or best
    return Fault(recording, rerun, culprit, *found, unfinished=unfinished)

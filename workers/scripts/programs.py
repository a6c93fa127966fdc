"""Has a script hand its torch program over again, so that it can be reduced and cured."""

from __future__ import annotations

import contextlib
import json
import tempfile
from collections.abc import Iterator

from msgspec.structs import replace

from runners.calls.guest import Guest
from runners.formats import wire
from runners.spec import Access, Backend
from workers.contracts.deviation import Deviation
from workers.contracts.observation import Observation
from workers.scripts.candidate import CandidateRun
from workers.scripts.execution import layout
from workers.scripts.record import HandedProgram
from workers.torch.investigation import investigate
from workers.torch.program import ONE_THREAD, TorchProgram

_OUR_SIZE = Deviation(
    "completed", "The graph was also run at sizes of its dynamic axes that the script does not use."
)


@contextlib.contextmanager
def _holding(ran: CandidateRun, handed: HandedProgram) -> Iterator[Guest]:
    context, recipe = ran.context, ran.recipe
    places = [step.place for step in recipe.run_steps]
    steps = recipe.run_steps[: places.index(handed.step) + 1] if handed.step in places else recipe.run_steps
    orders = {
        "set_up": layout(recipe, context.claim, context.folder, "first"),
        "steps": [
            {"scratch": "first", "place": one.place, "arguments": one.arguments, "tests": one.tests}
            for one in steps
        ],
        "number": handed.number,
        "options": handed.options,
    }
    with tempfile.NamedTemporaryFile("w", dir=context.out, suffix=".json") as file:
        json.dump(orders, file, default=str)
        file.flush()
        assert ran.record.requirements
        needs, access = ran.record.requirements, Access(variables=ONE_THREAD)
        preload = "runners.guest.capture.holding:hold"
        with Guest(context.host, needs, context.folder, access, preload, orders=file.name) as guest:
            yield guest


def with_its_program(
    found: Observation, ran: CandidateRun, key: str | None, backend: Backend, rewrite: bool, deadline: float
) -> Observation:
    """`found` has the failure that the script's run showed, and `key` names the program that it is about."""
    handed = next((one for one in ran.record.programs if one.key == key), None)
    if handed is None or ran.record.requirements is None:
        return found
    (seen,), (run,) = found.findings, found.runs
    compared = next((one for one in ran.record.comparisons if one.wrong and one.program == key), None)
    about_values = compared is not None and seen.kind == "mismatch"
    inputs = (
        wire.load(ran.context.folder / handed.inputs)["inputs"] if handed.inputs and about_values else None
    )
    with _holding(ran, handed) as guest:
        program = TorchProgram(guest, handed.number, deadline, inputs, bool(compared and compared.typed))
        learnt = investigate(program, backend, seen, rewrite)
    if learnt.findings:
        ours = (_OUR_SIZE,) if compared and compared.our_size else ()
        return replace(
            found,
            runs=(replace(run, deviations=(*run.deviations, *ours)),),
            findings=tuple(learnt.findings),
            workaround=learnt.workaround,
            rewrites_tried=tuple(learnt.tried),
            texts=learnt.texts,
        )
    if learnt.rounding:
        passed = replace(run, outcome="passes", values_checked=False, explanation=learnt.unconfirmed)
        return replace(found, runs=(passed,), findings=())
    # What the script itself met in a backend stands. What only our own comparison found does not.
    if backend.tool or (about_values and backend.static):
        return replace(found, runs=(replace(run, outcome="not-run", reason=learnt.unconfirmed),), findings=())
    return found

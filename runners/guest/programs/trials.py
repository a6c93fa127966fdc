"""What the host asks about a held program. Each call runs in a fork, so it may change the module."""

from __future__ import annotations

import functools
import warnings
from dataclasses import replace
from typing import Any

from runners.adapters import mil
from runners.errors import NotRun
from runners.formats import events
from runners.guest.programs import eager, probes, recorder
from runners.guest.programs.program import Passage, Program, held

SECOND_OPINION = "second opinion"


def _program(number: int, cure: str | None = None, route: str | None = None) -> Program:
    """`cure` is a workaround's script, and `route` one of the route's others."""
    warnings.simplefilter("ignore")
    if number not in held:
        raise NotRun("the script did not hand its module over again")
    program = held[number]
    if route:
        others = {SECOND_OPINION: program.route.second_opinion(), **program.route.others()}
        program = replace(program, route=others[route] or program.route)
    return replace(program, module=_rewritten(program.module, program.example[0], cure))


def _rewritten(module: Any, example: Any, cure: str | None) -> Any:
    if cure is None:
        return module
    scope: dict[str, Any] = {"__name__": "rewrite"}
    exec(compile(cure, recorder.WORKAROUND, "exec"), scope)
    return scope["rewrite"](module, example)


def _recorded(program: Program, inputs: list[Any] | None, keep: Any = ()) -> recorder.Recording:
    given = program.inputs if inputs is None else inputs
    return recorder.record(program.module, program.example, given, program.route.traced, program.folder, keep)


def describe(number: int) -> dict[str, Any]:
    program = _program(number)
    route = program.route
    return {
        "stages": list(route.stages),
        "traced": route.traced,
        "values_apart": route.values_apart,
        "values_from": route.values_from,
        "others": list(route.others()),
        "second_opinion": route.second_opinion() is not None,
        "inputs": program.inputs,
        "resized": probes.resized(program.inputs, route.dynamic),
    }


def runtime(number: int) -> str | None:
    return _program(number).route.runtime()


def record(number: int, cure: str | None, inputs: list[Any] | None) -> dict[str, Any]:
    found = _recorded(_program(number, cure), inputs)
    return {"calls": found.calls, "values": found.values, "outputs": found.outputs}


def _cut(program: Program, cut: dict[str, Any], inputs: list[Any] | None) -> tuple[Program, list[Any]]:
    """The cut as a program of its own, with the values that reach it when the whole is given `inputs`."""
    import torch

    values = _recorded(program, None, cut["needs"]).kept
    scope = {"torch": torch, "F": torch.nn.functional, "values": values}
    exec(cut["source"], scope)
    example = tuple(values[name].contiguous() for name in cut["arguments"])
    if inputs is not None:
        values = _recorded(program, inputs, cut["needs"]).kept
    given = eager.arrays([values[name].contiguous() for name in cut["arguments"]])
    return replace(program, module=scope["Repro"]().eval(), example=(example, {})), given


def trial(
    number: int,
    cure: str | None,
    route: str | None,
    cut: dict[str, Any] | None,
    inputs: list[list[Any] | None],
    values: bool,
    jitter: bool,
) -> dict[str, Any]:
    """Converts the module or a cut of it and, with `values`, runs it beside torch on each set of inputs."""
    events.stage("prepare")
    program = _program(number, cure, route)
    sets = [program.inputs if one is None else one for one in inputs]
    if cut:
        program, given = _cut(program, cut, inputs[0])
        sets = [given]
    steps = program.route.steps(cut["dynamic"] if cut else None, values)
    try:
        passage = Passage(program, steps, events.stage)
    except Exception as error:
        events.tell(frames=events.places(error))
        raise
    found: dict[str, Any] = {"became": program.route.became(passage.scope) if cut else [], "runs": []}
    for given in sets if "run" in steps else ():
        events.stage("prepare")
        wanted = eager.settled_outputs(program.module, program.example, given)
        try:
            got = passage.run(given)
        except mil.Unevaluated as lack:
            return {**found, "unevaluated": str(lack.args[0])}
        events.stage("prepare")
        if wanted:
            others = eager.roundings(program.module, program.example, given, wanted, jitter)
            found["runs"].append({"got": got, "wanted": wanted, "roundings": others})
    return found


def compare(number: int, before: str | None, cure: str, cut: dict[str, Any] | None) -> dict[str, Any]:
    """In torch alone, a cured module beside the original, on each of the probes that the original takes.

    A `cut`, of the module as cured `before`, shows what later ops may mask, such as an overflow.
    """
    program = _program(number, before if cut else None)
    if cut:
        program, _ = _cut(program, cut, None)
    run = functools.partial(eager.outputs, example=program.example)
    rewritten, runs = _rewritten(program.module, program.example[0], cure), {}
    sets = probes.varied(program.inputs)
    for at, other in enumerate([] if cut else probes.resized(program.inputs, program.route.dynamic)):
        sets["another size" if at else "a larger size"] = other
    for name, given in sets.items():
        try:
            wanted = eager.settled_outputs(program.module, program.example, given)
        except Exception:  # Such inputs are not for this module.
            continue
        if wanted:
            others = eager.roundings(program.module, program.example, given, wanted, jitter=not cut)
            runs[name] = {"got": run(rewritten, inputs=given), "wanted": wanted, "roundings": others}
    return runs


def edit(number: int, before: str | None, cure: str, cut: dict[str, Any]) -> dict[str, Any]:
    """The calls that a cure makes in place of a cut's."""
    program, _ = _cut(_program(number, before), cut, None)
    module = _rewritten(program.module, program.example[0], cure)
    found = recorder.record(module, program.example, program.inputs, False, program.folder)
    return {"calls": found.calls, "values": found.values, "outputs": found.outputs}


def decomposition(op: str) -> list[str]:
    """Torch's own decomposition of an op, if it has one, as the source of an expression."""
    import torch
    from torch._decomp import decomposition_table

    packet = getattr(torch.ops.aten, op, None)
    names = packet.overloads() if hasattr(packet, "overloads") else []  # type: ignore[union-attr]
    known = [name for name in names if "out" not in name and getattr(packet, name) in decomposition_table]
    return [f"torch._decomp.decomposition_table[torch.ops.aten.{op}.{name}]" for name in known[:1]]


def repro_parts(number: int, dynamic: list[list[int]], values: bool) -> dict[str, Any]:
    route = _program(number).route
    steps = route.steps(dynamic, values)
    prelude = route.prelude() if values else ""
    return {"imports": route.imports, "prelude": prelude, "steps": [list(one) for one in steps.items()]}

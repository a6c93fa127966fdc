"""Follow a module through tracing or export to a converter, and compare what comes out with it.

Values are not compared for a module that is random, keeps state or is in training mode, nor for Core ML
models with images, float16 ports, states or class labels.
"""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass, replace
from typing import Any, Callable

from runners.adapters import mil
from runners.guest.capture import failures, journal, paths
from runners.guest.capture.closeness import difference, distance
from runners.guest.capture.hooks import arguments, harmless, when_imported, wrap
from runners.guest.programs import eager, probes
from runners.guest.programs.program import Passage, Program, held
from runners.guest.programs.routes.route import Capture, Route

# In units of `distance`. It is where the trials' own tolerance starts, and they have the last word.
_WRONG = 10
# Scripts try a few models, or a few inputs, to show which of them fail.
MOST_COMPARED = 8


class Reached(BaseException):
    """The script has handed over the program that the trials are for."""


@dataclass(frozen=True)
class Captured:
    module: Any
    example: tuple[Any, dict[str, Any]]
    capture: Capture


# The number of the program at which the script is stopped.
until: int | None = None
# By the id of a trace or an export, which is held so that its id stays its own.
_captured: dict[int, tuple[Any, Captured]] = {}


def captured(thing: Any) -> Captured | None:
    """None for a module that was scripted, or traced elsewhere: its calls cannot be seen."""
    if id(thing) in _captured:
        return _captured[id(thing)][1]
    if type(thing).__name__ == "ExportedProgram" and thing.example_inputs:
        return Captured(thing.module(), thing.example_inputs, Capture("export", decompositions=({},)))
    return None


def _as_module(function: Any) -> Any:
    import torch

    class Function(torch.nn.Module):  # type: ignore[misc]
        def forward(self, *args: Any) -> Any:
            return function(*args)

    return function if isinstance(function, torch.nn.Module) else Function().eval()


def _trace(original: Any, *args: Any, **kwargs: Any) -> Any:
    traced = original(*args, **kwargs)
    with harmless():
        given = arguments(original, args, kwargs)
        module, example = _as_module(given.pop("func")), given.pop("example_inputs", None)
        if example is not None:
            example = tuple(example) if isinstance(example, (tuple, list)) else (example,)
            _captured[id(traced)] = traced, Captured(module, (example, {}), Capture("trace", given))
    return traced


def _export(original: Any, *args: Any, **kwargs: Any) -> Any:
    exported = original(*args, **kwargs)
    with harmless():
        given = arguments(original, args, kwargs)
        module = given.pop(next(iter(given)) if args else "mod")
        example = given.pop("args", ()), given.pop("kwargs", None) or {}
        _captured[id(exported)] = exported, Captured(module, example, Capture("export", given))
    return exported


def _decompose(original: Any, exported: Any, *args: Any, **kwargs: Any) -> Any:
    decomposed = original(exported, *args, **kwargs)
    with harmless():
        found = captured(exported)
        if found:
            tables = (*found.capture.decompositions, (*args, *kwargs.values(), None)[0])
            capture = replace(found.capture, decompositions=tables)
            _captured[id(decomposed)] = decomposed, replace(found, capture=capture)
    return decomposed


def hand_over(backend: str, source: Captured | None, route: Callable[[Capture], Route]) -> int | None:
    """Notes that a converter is about to get this module, and returns its number among the programs."""
    number = None
    with harmless():
        import torch

        if source and not isinstance(source.module, torch.jit.ScriptModule):
            folder, number = str(paths.work()), len(held)
            held[number] = Program(
                source.module, source.example, route(source.capture), folder, torch.is_grad_enabled()
            )
            note(number, backend=backend, number=number, torch=torch.__version__.partition("+")[0])
            note(number, step=os.environ["WHICHOP_STEP"])
    if until is not None and until in held:
        raise Reached
    return number


def key_of(number: int | None) -> str | None:
    return None if number is None else f"program {os.getpid()}-{number}"


def note(program: int | None, **fields: Any) -> None:
    if program is not None:
        journal.write("programs", key_of(program), **fields)


def fed(number: int | None, inputs: list[Any]) -> None:
    """The script runs the converted model on these."""
    if number is None or len(held[number].fed) >= MOST_COMPARED:
        return
    if [one.ndim for one in inputs] == [one.dim() for one in eager.tensors(held[number].example)]:
        held[number].fed.append(inputs)


def worst(got: list[Any], wanted: list[Any]) -> tuple[str, bool]:
    """How the outputs differ from torch's, if they do, and whether only in type."""
    # A narrower or wider type that holds the same values is wrong only to a script that says so.
    typed = any("dtype" in str(entry.error) for entry in failures.seen)
    # Buffers that a program changes come before its outputs.
    pairs = list(zip(got[max(0, len(got) - len(wanted)) :], wanted))
    for ours, theirs in pairs:
        ours = ours.reshape(()) if theirs.ndim == 0 and ours.size == 1 else ours
        if distance(ours, theirs) > _WRONG:
            return difference(ours, theirs, "PyTorch"), False
    for ours, theirs in pairs:
        if typed and ours.dtype != theirs.dtype:
            return f"the output is {ours.dtype}, and PyTorch's is {theirs.dtype}", True
    return "", False


def compared(backend: str, number: int | None, inputs: list[Any], message: str, **fields: Any) -> None:
    """An empty `message` says that the values are torch's."""
    if message and number is not None:
        note(number, inputs=journal.save(f"{journal.new_id()}-program", {"inputs": inputs}))
    journal.write(
        "comparisons", wrong=bool(message), message=message, backend=backend, program=key_of(number), **fields
    )


def compare(backend: str, number: int, resize: bool = False, **done: Any) -> None:
    """Runs a converted program beside its module. `done` stands for the first stage, if that is behind it."""
    program, stages = held[number], []  # type: (Program, list[str])
    steps = program.route.steps(None, True)
    if not steps:
        return
    if done:
        del steps[next(iter(steps))]
    try:
        passage = Passage(program, steps, stages.append, **done)
    except Exception as error:
        if stages[-1:] == ["check"]:
            compared(backend, number, program.inputs, f"{type(error).__name__}: {error}", invalid=True)
        return
    own = [program.inputs, *program.fed]
    for inputs in [*own, *(probes.resized(program.inputs, program.route.dynamic) if resize else ())]:
        wanted = None
        with contextlib.suppress(Exception):  # The module need not take every size.
            wanted = eager.settled_outputs(program.module, program.example, inputs)
        if not wanted:
            continue
        try:
            message, typed = worst(passage.run(inputs), wanted)
        except mil.Unevaluated as lack:
            journal.note(f"The values were not checked, since {lack}.")
            return
        except Exception as error:
            if inputs is own[0] or not resize:
                raise
            message, typed = f"the graph does not run at another size ({error})"[:500], False
        ours = all(inputs is not one for one in own)
        compared(backend, number, inputs, message, typed=typed, our_size=ours)
        if message:
            return


@when_imported("torch.jit")
def _watch_tracing(module: Any) -> None:
    wrap(module, "trace", _trace)


@when_imported("torch.export")
def _watch_export(module: Any) -> None:
    wrap(module, "export", _export)
    wrap(module.ExportedProgram, "run_decompositions", _decompose)

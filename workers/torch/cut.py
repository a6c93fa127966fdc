"""Some of a module's calls as a module of their own."""

from __future__ import annotations

import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from workers.torch.expressions import Unwritable, expression, renamed
from workers.torch.recording import Recording


@dataclass(frozen=True)
class Cut:
    calls: tuple[int, ...]
    needs: tuple[tuple[int, str], ...]  # each value from outside, with the first call that reads it
    arguments: tuple[str, ...]
    constants: tuple[str, ...]
    dynamic: tuple[tuple[int, ...], ...]  # for each argument, the axes whose size varies
    body: tuple[str, ...]

    @property
    def names(self) -> dict[str, str]:
        return _letters([*self.arguments, *self.constants])

    def source(self, value: Callable[[str], str]) -> str:
        """The class `Repro`. `value` gives the source of each constant."""
        names = self.names
        lines = ["class Repro(torch.nn.Module):"]
        if self.constants:
            lines += ["    def __init__(self):", "        super().__init__()"]
            lines += [f"        self.register_buffer({names[one]!r}, {value(one)})" for one in self.constants]
            lines += [""]
        lines += [f"    def forward({', '.join(['self', *(names[one] for one in self.arguments)])}):"]
        return "\n".join([*lines, *(f"        {line}" for line in self.body)])


def _letters(values: Sequence[str]) -> dict[str, str]:
    letters = string.ascii_lowercase[:20]
    return {name: letters[at] if at < len(letters) else f"x{at}" for at, name in enumerate(values)}


def cut_of(recording: Recording, calls: Sequence[int], resized: Sequence[Recording] = ()) -> Cut:
    """`resized` are runs at other sizes, which show the axes that vary. Raises Unwritable."""
    values, inside = recording.values, set(calls)
    made = [name for number in calls for name in recording.calls[number].outputs]
    outside: dict[str, int] = {}
    for number in calls:
        for name in recording.calls[number].inputs:
            if recording.makers.get(name) not in inside:
                outside.setdefault(name, number)
    # A size stays symbolic only if the call that reads it is in the cut.
    sizes = {name: values[name].literal or "0" for name in outside if values[name].kind == "size"}
    constants = [name for name in outside if values[name].kind == "constant"]
    arguments = [name for name in outside if values[name].kind == "data"]
    if not arguments:  # A converter needs an input.
        arguments, constants = constants[:1], constants[1:]
    letters = _letters([*arguments, *constants])
    names = {name: f"self.{letters[name]}" if name in constants else letters[name] for name in letters}
    written = {name for number in calls for name in recording.calls[number].changes}
    body = [f"{letters[name]} = {names[name]}.clone()" for name in letters if name in written]
    names |= {name: letters[name] for name in letters if name in written}
    names |= sizes | {name: f"y{at}" if len(made) > 1 else "y" for at, name in enumerate(made)}

    for call in (recording.calls[number] for number in calls):
        if call.target is None and call.outputs:
            names[call.outputs[0]] = names[call.changes[0]]
        text = expression(call, names)
        body.append(f"{renamed(call.target, names).strip('()')} = {text}" if call.target else text)

    def leaves(name: str) -> bool:
        readers = recording.readers[name]
        call = recording.calls[recording.makers[name]]
        if name in recording.outputs or not inside.issuperset(readers):
            return values[name].kind != "size" or not recording.reads_size(recording.makers[name])
        return not readers and bool(call.changes)

    results = [
        # A traced size is no output that a converter takes.
        f"{names[arguments[0]]} * {names[name]}" if values[name].kind == "size" and arguments else names[name]
        for name in made
        if leaves(name)
    ]
    if not (results and arguments):
        raise Unwritable
    last, assigned = ", ".join(dict.fromkeys(results)), body[-1].partition(" = ")
    body[-1:] = [f"return {assigned[2]}"] if assigned[0] == last == "y" else [body[-1], f"return {last}"]
    return Cut(
        tuple(calls),
        tuple((outside[name], name) for name in letters),
        tuple(arguments),
        tuple(constants),
        tuple(_varying(name, recording, resized) for name in arguments),
        tuple(body),
    )


def _varying(name: str, recording: Recording, resized: Sequence[Recording]) -> tuple[int, ...]:
    shape = recording.values[name].shape
    others = [one.values[name].shape for one in resized if name in one.values]
    alike = [other for other in others if len(other) == len(shape)]
    return tuple(axis for axis, size in enumerate(shape) if any(other[axis] != size for other in alike))

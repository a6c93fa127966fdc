"""The calls that a module made, as `runners.guest.programs.recorder` wrote them down."""

from __future__ import annotations

from functools import cached_property
from typing import Annotated, Literal

from msgspec import Meta, Struct

Name = Annotated[str, Meta(pattern=r"\Av\d{1,7}\Z")]
# Functions of these are spelled as aten does: `linalg_cross`.
_PREFIXED = ("linalg", "fft", "special")


class Value(Struct, frozen=True, kw_only=True):
    # "constant": a weight, or made of weights alone. "size": a tensor only while the module is traced.
    kind: Literal["data", "constant", "size"]
    dtype: Annotated[str, Meta(pattern=r"\A\w{1,30}\Z")]
    shape: tuple[int, ...]
    low: str | None = None
    high: str | None = None
    literal: str | None = None  # of a small one


class Call(Struct, frozen=True, kw_only=True):
    function: Annotated[str, Meta(pattern=r"\Atorch(\.\w+)+\Z")] | None
    arguments: str | None = None  # as source; None if one cannot be spelled
    target: str | None = None  # what its result is assigned to
    inputs: tuple[Name, ...] = ()
    outputs: tuple[Name, ...] = ()
    changes: tuple[Name, ...] = ()  # the inputs that it writes to
    answer: str | None = None  # a result that is no tensor, and so is frozen by tracing
    file: str | None = None
    line: int | None = None
    text: str = ""  # of that line
    in_rule: bool = False  # a workaround makes it

    @property
    def op(self) -> str:
        """One name for `torch.sub`, `Tensor.sub` and `aten.sub.Tensor`. Rules go by it."""
        parts = (self.function or "torch.unknown").removesuffix(".__get__").split(".")
        if parts[1] == "ops":
            return parts[3]
        name = parts[-1].strip("_") if parts[-1].startswith("__") else parts[-1]
        return f"{parts[1]}_{name}" if parts[1] in _PREFIXED else name


class Recording(Struct, frozen=True, kw_only=True, dict=True):
    """A call's number is its place in `calls`."""

    calls: tuple[Call, ...]
    values: dict[Name, Value]
    outputs: tuple[Name, ...]

    @cached_property
    def makers(self) -> dict[str, int]:
        return {name: number for number, call in enumerate(self.calls) for name in call.outputs}

    def parents(self, number: int) -> list[int]:
        return [self.makers[name] for name in self.calls[number].inputs if name in self.makers]

    @cached_property
    def live(self) -> tuple[int, ...]:
        """The calls that an output depends on. One that writes to a view may count unseen."""
        found = {self.makers[name] for name in self.outputs if name in self.makers}
        for number in reversed(range(len(self.calls))):
            if number in found or self.calls[number].changes:
                found.update((number, *self.parents(number)))
        return tuple(sorted(found))

    @cached_property
    def readers(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {name: [] for name in self.values}
        for number in self.live:
            for name in self.calls[number].inputs:
                found[name].append(number)
        return found

    def children(self, number: int) -> list[int]:
        return [reader for name in self.calls[number].outputs for reader in self.readers[name]]

    def reads_size(self, number: int) -> bool:
        return self.calls[number].op in ("shape", "size", "numel")

    def first_difference(self, other: Recording) -> int | None:
        """The first call that is another, or has other plain arguments, in a run on other inputs."""
        for number, (ours, theirs) in enumerate(zip(self.calls, other.calls, strict=False)):
            if (ours.function, ours.arguments) != (theirs.function, theirs.arguments):
                return number
        shorter = min(len(self.calls), len(other.calls))
        return None if len(self.calls) == len(other.calls) else shorter

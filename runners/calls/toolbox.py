"""The host's end of the toolbox: one guest with pinned `onnx` and `onnxruntime`, which every pool has."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Self

import msgspec

from runners.calls.guest import Guest
from runners.errors import NotRun
from runners.host import Host
from runners.spec import Requirements, Values

RELEASE = "1.32"
REQUIREMENTS = Requirements((f"onnxruntime=={RELEASE}.0", "onnx==1.24.0"))
CALLS = "runners.guest.toolbox.calls"
# Each crash halves the nodes under suspicion, so this isolates one among a million, or a few among less.
MAX_CRASHES = 24
REFERENCE = "onnx.reference.ops"
# By name: the dtype, and the shape if it is known.
Types = dict[str, tuple[str, list[int] | None]]


class RefusedNode(msgspec.Struct, frozen=True):
    """A node that the toolbox's onnxruntime does not run."""

    index: int
    error: str
    violation: str | None  # how it breaks the standard, if it does
    stuck: bool = False  # the reference does not run it either


class Evaluation(msgspec.Struct, frozen=True):
    values: dict[str, Any] = {}  # lacks whatever depends on a stuck node
    problems: tuple[RefusedNode, ...] = ()


class Toolbox:
    """Its methods raise NotRun when the toolbox itself fails. Models are paths in the job's folder."""

    def __init__(self, host: Host, folder: Path) -> None:
        self.guest = Guest(host, REQUIREMENTS, folder, preload=f"{CALLS}:preload")

    def __enter__(self) -> Self:
        self.guest.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.guest.__exit__()

    def call(self, function: str, kind: Any, seconds: float | None = None, /, **arguments: Any) -> Any:
        """Call "module:function", and make sure that the value is of the given type."""
        reply = self.guest.call(function, seconds, **arguments)
        if reply.status != "pass":
            raise NotRun(f"ONNX's own tools failed on the model: {reply.message}")
        try:
            return msgspec.convert(reply.value, kind)
        except msgspec.ValidationError as error:
            raise NotRun(f"ONNX's own tools gave a malformed answer: {error}") from None

    def check(self, model: Path) -> str | None:
        """The checker's complaint, with strict shape inference, or None for a valid model."""
        complaint: str | None = self.call("runners.guest.toolbox.validity:check", str | None, model=model)
        return complaint

    def infer(self, model: Path) -> bytes:
        """A serialized graph whose `value_info` has every type that shape inference finds."""
        return bytes(self.call(f"{CALLS}:infer", bytes, model=model))

    def replay(
        self, model: Path, indices: Sequence[int], values: Values, witness: str, budget: float, seconds: float
    ) -> list[Values | None]:
        """Each of these nodes alone, by one of `witnesses.WITNESSES`. None where it has no opinion.

        `budget` is in seconds of processor time, and `seconds` on the wall.
        """
        if witness == "reference":
            self.guest.keep_imported(REFERENCE)
        arguments = {
            "model": model,
            "indices": indices,
            "values": values,
            "witness": witness,
            "budget": budget,
        }
        answers: list[Values | None] = self.call(
            f"{CALLS}:replay", list[dict[str, Any] | None], seconds, patience=2 * budget, **arguments
        )
        return answers if len(answers) == len(indices) else [None] * len(indices)

    def signature(self, model: Path, index: int, values: Values) -> Types:
        """What shape inference says of one node's outputs, given its inputs."""
        types: Types = self.call(f"{CALLS}:signature", Types, model=model, index=index, values=values)
        return types

    def evaluate(
        self,
        model: Path,
        feeds: Values,
        everything: bool = False,
        seconds: float | None = None,
        distrusted: Collection[str] = (),
        patience: float | None = None,
    ) -> Evaluation:
        """Outputs, or every tensor: by onnxruntime, or the reference where that fails or is distrusted."""
        crashers: list[list[int]] = []
        while True:
            arguments = {"model": model, "feeds": feeds, "everything": everything, "crashers": crashers}
            reply = self.guest.call(
                f"{CALLS}:evaluate", seconds, patience, distrusted=sorted(distrusted), **arguments
            )
            span = re.fullmatch(r"(\d+):(\d+)", reply.stage or "")
            if reply.status == "crash" and span and len(crashers) < MAX_CRASHES:
                crashers.append([int(span[1]), int(span[2])])
                continue
            try:
                return msgspec.convert(reply.value, Evaluation)
            except msgspec.ValidationError:
                raise NotRun(f"the references could not run the model: {reply.message}") from None

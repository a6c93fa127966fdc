"""The host's end of a torch program that a warm guest holds."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from runners.calls.guest import Guest
from runners.calls.outcome import Outcome
from runners.errors import NotRun
from runners.symptom import Symptom, SymptomKind, matches, observed
from workers.search.budget import OutOfTime
from workers.torch.agreement import Agreement, Outputs, agreement
from workers.torch.cut import Cut
from workers.torch.recording import Recording

Inputs = list[Any]  # arrays, in the order of the example's tensors
Answer = TypeVar("Answer")
_TRIALS = "runners.guest.programs.trials"
_NO_RUN = "the graph does not run at this size"
# Threads do not survive a fork, and a library that has started its own then waits for them for ever.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "TVM_NUM_THREADS": "1"}
SECOND_OPINION = "second opinion"


class RouteFacts(Struct, frozen=True, kw_only=True):
    stages: tuple[str, ...]  # in which an error is the backend's
    traced: bool
    values_apart: bool  # values come from another conversion than errors do
    values_from: str
    others: tuple[str, ...]
    second_opinion: bool
    inputs: Inputs
    resized: list[Inputs]


class _Converted(Struct, frozen=True):
    became: tuple[str, ...]
    runs: tuple[Outputs, ...]
    unevaluated: str | None = None


@dataclass(frozen=True)
class TorchTrial:
    # "unknown": it stopped where that says nothing about the backend.
    state: Literal["passes", "unknown", "error", "crash", "mismatch", "invalid-model"]
    message: str = ""
    stage: str | None = None
    frames: tuple[str, ...] = ()
    became: tuple[str, ...] = ()
    got: Inputs = field(default_factory=list)  # the wrong outputs
    values: Agreement | None = None  # of a pass, if they were checked
    unevaluated: str | None = None  # the op for want of which they were not

    @property
    def fails(self) -> bool:
        return self.state not in ("passes", "unknown")

    def symptom(self, release: str) -> Symptom:
        kind = SymptomKind("error" if self.state == "invalid-model" else self.state)
        return observed(kind, self.message, release=release, stage=self.stage)


@dataclass(frozen=True)
class TorchProgram:
    guest: Guest
    number: int
    deadline: float
    inputs: Inputs | None = None  # that it is run on, unless those are its example
    typed: bool = False  # an output of another type is wrong
    cure: str | None = None  # a workaround's script, which all trials apply
    tally: list[int] = field(default_factory=lambda: [0])

    def cured(self, script: str) -> TorchProgram:
        return replace(self, cure=script)

    def call(self, function: str, **arguments: Any) -> Outcome:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise OutOfTime
        reply = self.guest.call(function, left, **arguments)
        if reply.status == "hang":
            raise OutOfTime
        return reply

    def ask(self, name: str, kind: type[Answer], **arguments: Any) -> Answer:
        """Raises NotRun for anything but a well-formed answer."""
        reply = self.call(f"{_TRIALS}:{name}", **arguments)
        if reply.status != "pass":
            raise NotRun(f"{reply.exception or reply.status}: {reply.message.strip()[:300]}")
        return _as(reply.value, kind)

    @cached_property
    def route(self) -> RouteFacts:
        return self.ask("describe", RouteFacts, number=self.number)

    def record(self, inputs: Inputs | None) -> Recording:
        return self.ask("record", Recording, number=self.number, cure=self.cure, inputs=inputs)

    @property
    def is_resized(self) -> bool:
        shapes = [[np.shape(one) for one in given] for given in (self.inputs or [], self.route.inputs)]
        return self.inputs is not None and shapes[0] != shapes[1]

    def whole(self, route: str | None = None) -> TorchTrial:
        """By the reporter's own calls, with values where they can be had."""
        converted = self.trial(None, False, route) if self.route.values_apart else None
        if converted and converted.state != "passes":
            return converted
        valued = self.trial(None, True, route)
        return converted if converted and valued.state not in ("passes", "mismatch") else valued

    def trial(self, cut: Cut | None, values: bool, route: str | None = None) -> TorchTrial:
        self.tally[0] += 1
        spreads = cut is None or len(cut.calls) > 1
        reply = self.call(
            f"{_TRIALS}:trial",
            number=self.number,
            cure=self.cure,
            route=route,
            cut=cut and sent(cut),
            inputs=[self.inputs] if cut or self.inputs is None else [self.inputs, None],
            values=values,
            jitter=spreads,
        )
        if reply.status != "pass":
            return self._stopped(reply)
        converted = _as(reply.value, _Converted)
        found = [agreement(one, spreads, self.typed) for one in converted.runs]
        for one, run in zip(found, converted.runs, strict=True):
            if one.wrong:
                return TorchTrial("mismatch", one.wrong, "run", became=converted.became, got=run.got or [])
        worst = max(found, key=lambda one: (one.rounding, one.largest), default=None)
        return TorchTrial("passes", became=converted.became, values=worst, unevaluated=converted.unevaluated)

    def _stopped(self, reply: Outcome) -> TorchTrial:
        message = f"{reply.exception}: {reply.message.strip()}" if reply.exception else reply.message
        if reply.status == "error" and reply.stage == "run" and self.route.second_opinion and self.is_resized:
            return TorchTrial("mismatch", f"{_NO_RUN} ({message[:300]})", "run")
        if reply.status == "fault" or reply.stage not in self.route.stages:
            return TorchTrial("unknown", message, reply.stage)
        if reply.status == "crash":
            return TorchTrial("crash", message, reply.stage)
        state: Literal["invalid-model", "error"] = "invalid-model" if reply.stage == "check" else "error"
        return TorchTrial(state, message.removesuffix(": "), reply.stage, reply.told.frames)


def is_like(failure: TorchTrial, reply: Outcome, release: str) -> bool:
    """Whether a stand-alone script, which has no stages, stopped as the trial did."""
    if reply.status != "error" or failure.state == "crash":
        return reply.status == failure.state == "crash"
    message = f"{reply.exception}: {reply.message.strip()}".removesuffix(": ")
    if failure.state == "mismatch":
        return failure.message.startswith(f"{_NO_RUN} ({reply.exception}:")
    return matches(failure.symptom(release), observed(SymptomKind.ERROR, message, release=release))


def sent(cut: Cut) -> dict[str, Any]:
    return {
        "source": cut.source(lambda name: f"values[{name!r}]"),
        "needs": cut.needs,
        "arguments": cut.arguments,
        "dynamic": cut.dynamic,
    }


def _as(value: Any, kind: type[Answer]) -> Answer:
    try:
        return msgspec.convert(value, kind)
    except msgspec.MsgspecError as error:
        raise NotRun(f"what the module did could not be read ({error})") from None

"""How a trial, or any other call in a guest, ended."""

from typing import Any, Literal

import msgspec

from runners.spec import Values

Status = Literal["pass", "error", "crash", "hang", "fault"]


class RunDetails(msgspec.Struct, frozen=True):
    """What a backend said along the way. See `Trial.tell`."""

    device: str | None = None
    on_cpu: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    frames: tuple[str, ...] = ()  # of an error's traceback, as PATH:LINE
    notes: tuple[str, ...] = ()


class Outcome(msgspec.Struct, frozen=True):
    status: Status  # "fault" is ours, and its message is the reason for `not-run`
    stage: str | None = None  # the last one entered
    message: str = ""
    exception: str | None = None  # the error's type
    signal: str | None = None  # "SIGSEGV"
    outputs: tuple[Values, ...] = ()  # one for each set of feeds
    told: RunDetails = RunDetails()
    log: str = ""  # the end of what it printed
    seconds: float = 0
    own_seconds: float = 0  # without its waits for a processor, if it was run with a `patience`
    value: Any = None  # what the function returned, for a call that is not a trial

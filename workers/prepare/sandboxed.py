"""Have the sandbox open the files that could run code or crash a parser."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from runners.calls.guest import Guest
from runners.calls.outcome import Outcome
from runners.calls.toolbox import Toolbox
from runners.errors import NotRun
from runners.host import Host
from workers.contracts.paths import Refused
from workers.contracts.text import quoted
from workers.prepare.inventory import Item

# A gigabyte of arrays unpickles in a few seconds, and importing torch takes some ten.
_SECONDS = 120


class Sandboxed:
    """Starts nothing until it is needed, which for most reports is never."""

    def __init__(self, host: Host, folder: Path, held: ExitStack) -> None:
        self._host, self._folder, self._held = host, folder, held

    @cached_property
    def _toolbox(self) -> Guest:
        return self._held.enter_context(Toolbox(self._host, self._folder)).guest

    @cached_property
    def _with_torch(self) -> Guest:
        from workers.scripts.packages import torch_alone

        return self._held.enter_context(Guest(self._host, torch_alone(self._host), self._folder))

    def unpickle(self, item: Item) -> Any:
        def load(guest: Guest) -> Outcome:
            return guest.call(
                "runners.guest.capture.files:unpickle", _SECONDS, path=item.path, kind=item.kind
            )

        reply = load(self._toolbox) if item.kind != "torch" else None
        if reply is None or (reply.exception == "ModuleNotFoundError" and "torch" in reply.message):
            reply = load(self._with_torch)
        return _value(reply, f"{quoted(item.name)} cannot be loaded")

    def parse_model(self, text: str, name: str) -> bytes:
        reply = self._toolbox.call("runners.guest.capture.files:parse_model", _SECONDS, text=text)
        model = _value(reply, f"{name} does not parse")
        if not isinstance(model, bytes):
            raise NotRun("the parser of ONNX's text format gave no model")
        return model


def _value(reply: Outcome, clause: str) -> Any:
    if reply.status == "fault":
        raise NotRun(reply.message)
    if reply.status != "pass":
        raise Refused(f"{clause} ({quoted(' '.join(reply.message.split()) or reply.status)})")
    return reply.value

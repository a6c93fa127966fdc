"""Writes a module of one call, for a report whose error says that a converter lacks a torch op."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from runners.calls.guest import Guest
from runners.host import Host
from workers.contracts.deviation import Deviation
from workers.contracts.sketch import Operand
from workers.contracts.subject import Materials, Script
from workers.prepare.proposers.usual_lines import with_usual_lines
from workers.scripts.packages import allowed, torch_alone

# Nearly all of it is for importing torch on a busy machine.
_SECONDS = 300
_MODULE = """import torch


class Rebuilt(torch.nn.Module):
    def forward(self, {tensors}):
        return torch.ops.aten.{op}({arguments})
"""


def module_script(materials: Materials, folder: Path, host: Host) -> Script | None:
    """None if torch has no such op, or accepts none of the arguments that are tried. Raises NotRun."""
    op = materials.sketch and materials.sketch.torch_op
    if not (op and op.isidentifier() and allowed("torch")):
        return None
    with Guest(host, torch_alone(host), folder) as guest:
        reply = guest.call("runners.guest.programs.examples:find", _SECONDS, op=op)
    if reply.status != "pass" or not reply.value:
        return None
    call: list[Any] = reply.value
    tensors = {f"x{at}": one for at, one in enumerate(call) if isinstance(one, dict)}
    arguments = [f"x{at}" if isinstance(one, dict) else repr(one) for at, one in enumerate(call)]
    if op.endswith("_"):  # It works in place, and a model does not change its inputs.
        arguments[0] += ".clone()"
    source = _MODULE.format(tensors=", ".join(tensors), op=op, arguments=", ".join(arguments))
    inputs = tuple(Operand(name, one["dtype"], tuple(one["shape"])) for name, one in tensors.items())
    script = with_usual_lines(
        Script(source=source, name="rebuilt.py"), replace(materials, told_inputs=inputs)
    )
    text = f"The model is only one call of `{op}`."
    return script and replace(script, deviations=(Deviation("rebuilt", text),))

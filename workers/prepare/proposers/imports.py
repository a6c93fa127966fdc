"""Adds the imports that a script leaves out, by looking its free names up in well-known packages."""

import re
from pathlib import Path

from msgspec.structs import replace

from runners.calls.guest import Guest
from runners.calls.toolbox import REQUIREMENTS
from runners.errors import NotRun
from runners.host import Host
from runners.spec import Requirements
from workers.contracts.deviation import Deviation
from workers.contracts.subject import Script
from workers.contracts.text import quoted_list
from workers.scripts.packages import allowed, torch_alone

# Importing torch, or all of scikit-learn, takes some ten, and far longer the first time on a busy machine.
_SECONDS = 300
# In the order in which they are asked.
_STANDARD = ("typing", "pathlib", "collections", "dataclasses", "functools", "copy", "io", "tempfile")
_ONNX = (
    "onnxruntime",
    "onnx",
    "onnx.helper",
    "onnx.numpy_helper",
    "onnx.checker",
    "onnx.defs",
    "onnx.parser",
    "onnx.shape_inference",
    "onnx.reference",
    "onnxruntime.quantization",
)
_SKLEARN = ("skl2onnx", "skl2onnx.common.data_types", "sklearn.*")
_TORCH = (
    "torch.nn",
    "torch.export",
    "torch.nn.functional",
    "torch",
    "torch.autograd",
    "torch.nn.utils.rnn",
    "torch.distributions",
)


def with_imports(script: Script, folder: Path, host: Host) -> Script:
    """A name that is not found is the reporter's own, and stays undefined. Raises NotRun."""
    places: list[tuple[Requirements, tuple[str, ...]]] = [(REQUIREMENTS, (*_STANDARD, *_ONNX))]
    if re.search(r"\btorch\b", script.source) and allowed("torch"):
        places.append((torch_alone(host), _TORCH))
    if re.search(r"\.fit\(|sklearn|skl2onnx", script.source) and allowed("skl2onnx"):
        places.append((Requirements(("scikit-learn", "skl2onnx")), _SKLEARN))
    found: dict[str, str] = {}
    for requirements, modules in places:
        if left := [name for name in script.unbound if name not in found]:
            with Guest(host, requirements, folder) as guest:
                reply = guest.call("runners.guest.exports:find", _SECONDS, names=left, modules=list(modules))
            if reply.status != "pass":
                raise NotRun(f"the script's names could not be looked up ({reply.message or reply.status})")
            found |= reply.value
    if not found:
        return replace(script, unbound=())
    lines = "".join(f"from {module} import {name}\n" for name, module in sorted(found.items()))
    future = re.match(r"(from __future__ .*\n)*", script.source)
    at = future.end() if future else 0
    names = quoted_list([f"{module}.{name}" for name, module in sorted(found.items())])
    return replace(
        script,
        source=script.source[:at] + lines + script.source[at:],
        unbound=(),
        deviations=(*script.deviations, Deviation("completed", f"The script was taken to mean {names}.")),
    )

"""Writes a workaround's script, which needs only torch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from workers.torch.catalogue import TorchRule

_TAIL = '''class Replace(torch.overrides.TorchFunctionMode):
    def __init__(self, old, new):
        super().__init__()
        self.old, self.new = old, new

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = self.new(*args, **(kwargs or {{}})) if function == self.old else NotImplemented
        return function(*args, **(kwargs or {{}})) if result is NotImplemented else result


def rewrite(module, example_inputs):
    """A module with the same weights and arguments. Trace or export it as before."""

    class Rewritten(type(module)):
        @functools.wraps(type(module).forward)
        def forward(self, *args, **kwargs):
            with {modes}:
                return type(module).forward(self, *args, **kwargs)

    rewritten = object.__new__(Rewritten)
    vars(rewritten).update(vars(module))
    return rewritten
'''


@dataclass(frozen=True)
class Cure:
    function: str  # as source
    rule: TorchRule


def clash(cures: Sequence[Cure]) -> bool:
    """Whether two rules give one name to different things."""
    definitions = {pair for cure in cures for pair in cure.rule.definitions}
    return len(dict(definitions)) < len(definitions)


def script_for(cures: Sequence[Cure]) -> str:
    imports = {"import functools", "import torch", *(line for one in cures for line in one.rule.imports)}
    definitions = dict(pair for cure in cures for pair in cure.rule.definitions)
    # The last to be entered sees a call first, and what its rule calls goes on to the later cures.
    modes = ", ".join(f"Replace({cure.function}, {cure.rule.op})" for cure in reversed(cures))
    return "\n\n\n".join(["\n".join(sorted(imports)), *definitions.values(), _TAIL.format(modes=modes)])

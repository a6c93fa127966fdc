"""How a torch program's workaround is worded."""

from __future__ import annotations

from bot.render.phrases import title
from bot.render.text import counted, plain
from workers.contracts.observation import Workaround

USE = "Save it as {name}, and convert `rewrite(module, example_inputs)` in place of your module."


def checked(workaround: Workaround) -> str:
    """What was run, as a clause."""
    sets = counted(len(workaround.inputs), "set")
    equal = f"the module then gives the same outputs in torch on {sets} of inputs"
    if workaround.values_from is None:
        return f"{equal}, and converts, though its values on {title(workaround.backend)} were not checked"
    return f"{equal}, converts, and gives them on {plain(workaround.values_from, 40)} too"

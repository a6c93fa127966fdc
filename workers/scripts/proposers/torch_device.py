"""Keep torch on the CPU where a script moves its module to a GPU. What it exports is the same."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from workers.contracts.deviation import Deviation
from workers.scripts.candidate import Candidate, CandidateRun, gets_further

HOW = "with torch on the CPU"
keeps = gets_further

_ON_THE_CPU = (
    (r"\.cuda\([\w =]*\)", ".cpu()"),
    (r"""(?i)((?:device\w*\s*[=(]|\.to\(|map_location\s*=)\s*f?["'])cuda(:[\w{}.]+)?(["'])""", r"\1cpu\3"),
    (r"\btorch\.cuda\.(\w+Tensor)\b", r"torch.\1"),
    (r"\btorch\.cuda\.(synchronize|set_device)\b", "(lambda *_: None)"),
)
_MOVED = Deviation("repaired", "The script moves torch's tensors to a GPU, and they were kept on the CPU.")


def on_the_cpu(source: str) -> str:
    for pattern, instead in _ON_THE_CPU:
        source = re.sub(pattern, instead, source)
    return source


def propose(trial: CandidateRun) -> Iterator[Candidate]:
    stop, old = trial.obstacle, trial.recipe.steps
    if stop and stop.cause == "machine" and "torch" in trial.recipe.modules:
        steps = tuple(replace(one, source=on_the_cpu(one.source)) for one in old)
        if steps != old:
            yield trial.candidate.changed(_MOVED, steps=steps)

"""Run a script that builds for a GPU on the CPU, where a fault of a frontend or a pass shows too."""

import re
from collections.abc import Iterator

from workers.scripts.candidate import Candidate, CandidateRun

HOW = "on the CPU"

_DEVICE = re.compile(r"\b(cuda|metal|vulkan|opencl|rocm|nvidia)\b")


def propose(trial: CandidateRun) -> Iterator[Candidate]:
    """A script with an ONNX model needs none of this: the trials run its model anywhere."""
    record, recipe = trial.record, trial.recipe
    if trial.context.access or record.handoffs or "device" in recipe.repairs or trial.shows_symptom:
        return
    if "tvm" in recipe.modules and _DEVICE.search(recipe.source) and (record.stop or record.targets):
        # Old names may lie beyond the first use of the device, where no run has got to yet.
        yield trial.candidate.repaired("device").repaired("names")


def keeps(before: CandidateRun, after: CandidateRun) -> bool:
    """A pass on the CPU says nothing of the device, and neither does another failure."""
    return after.shows_symptom

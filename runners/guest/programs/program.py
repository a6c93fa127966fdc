"""A module with its example and its route, and one passage along that route."""

from __future__ import annotations

import os
import tempfile
from dataclasses import dataclass, field
from typing import Any, Callable

import numpy as np

from runners.guest.programs import eager
from runners.guest.programs.routes.route import Route, Steps


@dataclass
class Program:
    module: Any
    example: tuple[Any, dict[str, Any]]  # args and kwargs
    route: Route
    folder: str = "/nowhere"  # of the reporter's files
    gradients: bool = True  # whether they were enabled, which decides if torch takes its fused paths
    fed: list[list[Any]] = field(default_factory=list)  # what the script ran the converted model on

    @property
    def inputs(self) -> list[Any]:
        return eager.arrays(self.example)


# Those that the trials can be asked about, by number.
held: dict[int, Program] = {}


class Passage:
    """Converts when it is made, and can then be run. `stage` is told of each stage as it starts."""

    def __init__(self, program: Program, steps: Steps, stage: Callable[[str], None], **known: Any) -> None:
        import torch

        self._steps, self._stage = steps, stage
        args, kwargs = eager.refilled(program.example, iter(program.inputs))
        self.scope = {"torch": torch, "net": program.module, "example": args, "keywords": kwargs}
        self.scope.update(program.route.scope(), ports=len(program.inputs), **known)
        os.chdir(tempfile.mkdtemp())
        exec(program.route.imports, self.scope)
        with torch.set_grad_enabled(program.gradients):
            for name in steps:
                if name != "run":
                    self._take(name)

    def _take(self, name: str) -> None:
        self._stage(name)
        exec("\n".join(self._steps[name]), self.scope)

    def run(self, inputs: list[Any]) -> list[Any]:
        import torch

        self.scope["inputs"] = [torch.from_numpy(np.array(one)) for one in inputs]
        self._take("run")
        return [np.array(one) for one in self.scope["outputs"]]

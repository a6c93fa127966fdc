"""TVM's PyTorch frontend, and then the build that the script chose."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from runners.backends.tvm import steps
from runners.guest.programs.routes.route import Dynamic, Route, Steps

# Those that a cut can be imported with as well.
_PLAIN = ("run_ep_decomposition", "keep_params_as_input")


@dataclass(frozen=True)
class Tvm(Route):
    options: dict[str, Any] = field(default_factory=dict)  # of the build

    stages = ("import", "compile", "load", "run")
    imports = "import tvm\nfrom tvm import relax\nfrom tvm.relax.frontend import torch as frontend\n"
    values_from = "TVM"

    def steps(self, dynamic: Dynamic | None, values: bool) -> Steps:
        more = "".join(f", {name}={bool(self.given[name])}" for name in _PLAIN if name in self.given)
        if dynamic is None:
            more = ", **given"
        elif self.capture.how == "fx":
            more = f", [(x.shape, x.numpy().dtype.name) for x in example]{more}"
        function = "from_fx" if self.capture.how == "fx" else "from_exported_program"
        importing = [f"module = frontend.{function}(captured{more})"]
        arguments = "[x.numpy() for x in inputs]"
        if self.given.get("keep_params_as_input"):
            importing += ["module, params = relax.frontend.detach_params(module)"]
            arguments += " + [p.numpy() for p in params.get('main', [])]"
        built = steps(self.options, "llvm", "cpu")
        return {
            "capture": self.capture.lines(dynamic),
            "import": importing,
            "compile": built["compile"],
            "load": built["load"],
            "run": [
                f"result = main(*map(tvm.runtime.tensor, {arguments}))",
                "outputs = [y.numpy() for y in ([result] if hasattr(result, 'numpy') else result)]",
            ],
        }

    def others(self) -> dict[str, Route]:
        if self.capture.how == "fx":
            return {}
        flipped = not self.given.get("run_ep_decomposition", True)
        route = replace(self, given={**self.given, "run_ep_decomposition": flipped})
        return {f"pass `run_ep_decomposition={flipped}` to `from_exported_program`": route}

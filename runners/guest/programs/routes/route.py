"""What every route provides, and how a module is traced or exported on its way."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar, Dict, List

# By stage, lines of source. They start from the module `net`, its `example` and the `keywords` beside it.
# Those of "run" are given `inputs`, and leave the list `outputs`.
Steps = Dict[str, List[str]]
# For each input, its axes whose size may vary.
Dynamic = List[List[int]]


@dataclass(frozen=True)
class Capture:
    how: str  # "trace", "export" or "fx"
    given: dict[str, Any] = field(default_factory=dict)  # the further arguments of that call
    # The table of each call of `run_decompositions`.
    decompositions: tuple[Any, ...] = ()

    def lines(self, dynamic: Dynamic | None) -> list[str]:
        """They leave `captured`. With no `dynamic`, for the whole module, by the reporter's own arguments."""
        if self.how == "fx":
            return ["captured = torch.fx.symbolic_trace(net)"]
        whole = dynamic is None
        if self.how == "trace":
            return [f"captured = torch.jit.trace(net, example{', **capture.given' if whole else ''})"]
        more = ", keywords, **capture.given" if whole else dynamic_shapes(dynamic or [])
        line = f"captured = torch.export.export(net, example{more})"
        for at, table in enumerate(self.decompositions):
            own = f"capture.decompositions[{at}]" if whole else ""
            line += f".run_decompositions({'{}' if table == {} else '' if table is None else own})"
        return [line]


def dynamic_shapes(dynamic: Dynamic) -> str:
    if not any(dynamic):
        return ""
    axes = (", ".join(f"{axis}: torch.export.Dim.AUTO" for axis in one) for one in dynamic)
    return f", dynamic_shapes=[{', '.join(f'{{{one}}}' for one in axes)}]"


def symbolic_axes(exported: Any) -> Dynamic:
    """Of an ExportedProgram's own inputs."""
    own = set(exported.graph_signature.user_inputs)
    values = [node.meta.get("val") for node in exported.graph.nodes if node.name in own]
    shapes = [value.shape for value in values if hasattr(value, "shape")]
    return [[axis for axis, size in enumerate(shape) if not isinstance(size, int)] for shape in shapes]


@dataclass(frozen=True)
class Route:
    capture: Capture
    given: dict[str, Any] = field(default_factory=dict)  # the converter's further arguments
    dynamic: Dynamic = field(default_factory=list)

    # An error in one of these is the backend's.
    stages: ClassVar[tuple[str, ...]] = ("convert",)
    imports: ClassVar[str] = ""
    values_from: ClassVar[str] = ""  # as a comment spells it
    values_apart: ClassVar[bool] = False  # they come from another conversion than errors do

    @property
    def traced(self) -> bool:
        return self.capture.how == "trace"

    def steps(self, dynamic: Dynamic | None, values: bool) -> Steps:
        """For a cut with these dynamic axes, or else the whole module. Only `values` must run it."""
        raise NotImplementedError

    def scope(self) -> dict[str, Any]:
        """What the steps use besides the imports."""
        return {"capture": self.capture, "given": self.given}

    def prelude(self) -> str:
        """Source that stands for `scope` in a repro of wrong values."""
        return ""

    def others(self) -> dict[str, Route]:
        """Other routes to the same backend, by what the reporter would be told to do."""
        return {}

    def second_opinion(self) -> Route | None:
        """The same conversion, run by something else, where what runs it is not what is blamed."""
        return None

    def runtime(self) -> str | None:
        """With a second opinion: what gives the first, as NAME@VERSION."""
        return None

    def became(self, scope: dict[str, Any]) -> list[str]:
        """The ops that the steps made of the module."""
        return []

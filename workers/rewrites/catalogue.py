"""The rules, found by scanning `rules/`, and the order in which they are tried.

A rule's file has a docstring that says when it applies and when it must not, a function of the file's name
whose docstring is what a comment tells the reporter to do, and these constants:

FAMILY       one of `FAMILIES`
OPS          the ops that it changes, or "*". Without it, the function takes the whole model and no places
VARIANTS     sets of keyword arguments, each a candidate of its own
COST         what the reporter loses by it
SPREADS_NAN  its cost already says that NaN and infinity give other results
LATE         it makes many nodes, so a change of rank or type is tried first
OPSET        the opset that the model is first raised to
GIVEN        "shapes" or "values": the function takes those of the reporter's inputs
ONLY         "static": it answers only a limit that is known without running, "whole graph": only a
             failure for which no node is to blame, "NaN": several nodes only if their inputs hold one, or
             "dynamic": only a model with a dynamic dimension, or "noise": only where the search begins

A rule may import only `onnx`, `numpy`, the standard library, and `editing`, `idioms`, `inlining`,
`interpolation`, `sizes` and `windows` of this package, since its source is copied into a script.
"""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from workers.rewrites import rules

# From the cheapest and most exact to the most invasive.
FAMILIES = (
    "sizes",
    "normal form",
    "fusion",
    "decomposition",
    "rank",
    "type",
    "barrier",
    "opset",
    "interface",
)


@dataclass(frozen=True)
class Rule:
    name: str
    function: Callable[..., None]
    family: str
    ops: frozenset[str]
    variants: tuple[Mapping[str, Any], ...]
    cost: str
    spreads_nan: bool
    late: bool
    opset: int
    given: str
    only: str

    def fits(self, op: str) -> bool:
        return op in self.ops or "*" in self.ops

    def tier(self, fused: bool = False) -> float:
        """Lower is tried sooner. `fused` is for a culprit of several nodes, which a barrier tends to cure."""
        if self.cost and self.family != "interface":
            return FAMILIES.index("interface") - 0.5
        if self.late:
            return FAMILIES.index("type") + 0.5
        if fused and self.family == "barrier":
            return FAMILIES.index("fusion") + 0.5
        return FAMILIES.index(self.family)


def _read(name: str) -> Rule:
    declared = vars(importlib.import_module(f"{rules.__name__}.{name}"))
    return Rule(
        name=name,
        function=declared[name],
        family=declared["FAMILY"],
        ops=frozenset(declared.get("OPS", "").split()),
        variants=declared.get("VARIANTS", ({},)),
        cost=declared.get("COST", ""),
        spreads_nan=declared.get("SPREADS_NAN", False),
        late=declared.get("LATE", False),
        opset=declared.get("OPSET", 0),
        given=declared.get("GIVEN", ""),
        only=declared.get("ONLY", ""),
    )


@functools.cache
def catalogue() -> Mapping[str, Rule]:
    """Every rule by name. Within a tier, the one written for the fewest ops comes first."""

    def breadth(rule: Rule) -> float:
        return len(rule.ops) if rule.ops and "*" not in rule.ops else float("inf")

    found = [_read(module.name) for module in pkgutil.iter_modules(rules.__path__)]
    return {rule.name: rule for rule in sorted(found, key=lambda rule: (rule.tier(), breadth(rule)))}

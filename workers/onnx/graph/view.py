"""A graph's structure, indexed once."""

from collections.abc import Iterable
from functools import cached_property

import onnx

from runners.formats import graphs

# Their results depend on their input's shape alone, so importers fold them as they fold constants.
SHAPE_OPS = frozenset({"Shape", "Size"})


def identity(node: onnx.NodeProto) -> str:
    """Nodes can be nameless or share a name, but no two write the same tensor."""
    return next(iter(graphs.writes(node)), node.name)


def free_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    weights = {weight.name for weight in graph.initializer}
    return [each for each in graph.input if each.name not in weights]


class View:
    """Nodes are known by their index. The model must not change while it is viewed."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model, self.nodes = model, list(model.graph.node)
        self.weights = {weight.name: weight for weight in model.graph.initializer}
        self.inputs = {each.name: each for each in model.graph.input}
        self.outputs = {each.name: each for each in model.graph.output}
        self.reads = [graphs.reads(node) for node in self.nodes]
        self.writes = [graphs.writes(node) for node in self.nodes]
        self.producer = {name: i for i, names in enumerate(self.writes) for name in names}
        self.readers: dict[str, list[int]] = {}
        for i, names in enumerate(self.reads):
            for name in names:
                self.readers.setdefault(name, []).append(i)
        self.literals = {i for i, node in enumerate(self.nodes) if node.op_type == "Constant"}
        # What reduction may keep or drop. Constant nodes follow their readers, as weights do.
        self.units = [i for i in range(len(self.nodes)) if i not in self.literals] or sorted(self.literals)

    def parents(self, index: int) -> list[int]:
        found = (self.producer.get(name) for name in self.reads[index])
        return [i for i in found if i is not None and i not in self.literals]

    def children(self, index: int) -> list[int]:
        return [reader for name in self.writes[index] for reader in self.readers.get(name, ())]

    def ancestors(self, index: int) -> list[int]:
        reached = {index}
        for i in range(index, -1, -1):
            if i in reached:
                reached.update(self.parents(i))
        return sorted(reached - {index})

    def downstream(self, sources: Iterable[int]) -> set[str]:
        """The tensors that these nodes write, and all that depend on them."""
        chosen, reached = set(sources), set[str]()
        for i in range(min(chosen, default=len(self.nodes)), len(self.nodes)):
            if i in chosen or not reached.isdisjoint(self.reads[i]):
                reached.update(self.writes[i])
        return reached

    @cached_property
    def random(self) -> set[str]:
        """Tensors that differ from run to run."""
        functions = {f.name for f in self.model.functions if any(map(graphs.is_random, f.node))}
        drawn = (i for i, n in enumerate(self.nodes) if graphs.is_random(n) or n.op_type in functions)
        return self.downstream(drawn)

    @cached_property
    def constant(self) -> set[str]:
        """Tensors that do not depend on the inputs' values."""
        known = set(self.weights)
        for i, node in enumerate(self.nodes):
            if node.op_type in SHAPE_OPS or (known.issuperset(self.reads[i]) and not graphs.is_random(node)):
                known.update(self.writes[i])
        return known

    @cached_property
    def depth(self) -> int:
        depths: dict[str, int] = {}
        for reads, writes in zip(self.reads, self.writes, strict=True):
            depths.update(dict.fromkeys(writes, 1 + max((depths.get(name, 0) for name in reads), default=0)))
        return max(depths.values(), default=1)

    @cached_property
    def names(self) -> frozenset[str]:
        """Of nodes and tensors, at any depth."""
        nodes = graphs.walk(self.nodes)
        return frozenset(name for n in nodes for name in (n.name, *n.input, *n.output) if name) - self.ops

    @cached_property
    def ops(self) -> frozenset[str]:
        inner = (node for function in self.model.functions for node in function.node)
        return frozenset(node.op_type for node in graphs.walk([*self.nodes, *inner]))

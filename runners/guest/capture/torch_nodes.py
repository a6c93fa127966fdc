"""Take a torch graph through TVM's frontend one node at a time, on torch's own values."""

from __future__ import annotations

import copy
import operator
import re
from dataclasses import dataclass, field
from typing import Any, Callable, Iterator

import numpy as np

from runners.guest.capture.exporters import tensors
from runners.guest.capture.failures import innermost_first
from runners.guest.capture.files import plain

# They return whatever the memory held.
_UNDEFINED = re.compile(r"(^|[._])empty")


@dataclass
class Program:
    """One call of `from_exported_program` or `from_fx`."""

    frontend: Callable[..., Any]
    given: dict[str, Any]
    inputs: list[Any] | None = None
    runs: list[tuple[list[Any], list[Any]]] = field(default_factory=list)  # inputs, and what TVM gave

    @property
    def exported(self) -> bool:
        return "input_info" not in self.given

    def fed(self, inputs: list[Any]) -> None:
        self.inputs = inputs

    def graph(self) -> Any:
        source = next(iter(self.given.values()))
        return source.module() if self.exported else source

    def example(self) -> list[Any]:
        if self.inputs is not None:
            return self.inputs
        if self.exported:
            return list(plain(tensors(next(iter(self.given.values())).example_inputs)))
        return [
            np.ones(
                [size if isinstance(size, int) else 2 for size in shape], str(dtype).replace("torch.", "")
            )
            for shape, dtype in self.given["input_info"]
        ]


@dataclass(frozen=True)
class EvaluatedNode:
    node: Any
    args: Any
    kwargs: Any
    value: Any


def evaluate(program: Program, inputs: list[Any]) -> tuple[list[Any] | None, list[EvaluatedNode]]:
    """Torch's outputs (None if they are not the same every time), and each node with its values."""
    import torch
    from torch import fx

    steps: list[EvaluatedNode] = []
    given = iter(inputs)
    settled = True

    def copied(value: Any) -> Any:
        return fx.node.map_aggregate(value, lambda v: v.detach().clone() if torch.is_tensor(v) else v)

    class Recorder(fx.Interpreter):  # type: ignore[misc]
        def run_node(self, node: Any) -> Any:
            nonlocal settled
            if node.op == "placeholder":
                value = node.meta.get("val")
                is_tensor = value is None or torch.is_tensor(value)
                return torch.from_numpy(np.array(next(given))) if is_tensor else value
            if node.op == "call_module" and str(node.target).startswith("_guards"):
                return None
            args, kwargs = copied(self.fetch_args_kwargs_from_env(node))
            state = torch.get_rng_state()
            value = super().run_node(node)
            if not torch.equal(state, torch.get_rng_state()) or _UNDEFINED.search(str(node.target)):
                settled = False
            elif node.op.startswith("call_") and tensors(value) and not _unpacks(node, args):
                steps.append(EvaluatedNode(node, args, kwargs, copied(value)))
            return value

    with torch.no_grad():
        outputs = Recorder(program.graph()).run(enable_io_processing=False)
    return plain(tensors(outputs)) if settled else None, steps


def _unpacks(node: Any, args: Any) -> bool:
    return node.target is operator.getitem and isinstance(args[0], (list, tuple))


def describe(node: Any, values: Any = None, result: Any = None) -> dict[str, Any]:
    """With no values, the shapes are those that the export recorded."""
    from torch import fx

    sources: list[Any] = []
    fx.node.map_arg((node.args, node.kwargs), sources.append)
    if values is None:
        sources = [source for source in sources if tensors(source.meta.get("val"))]
        values, result = [tensors(source.meta["val"])[0] for source in sources], node.meta.get("val")
    else:
        sources = [source for source in sources if tensors(source.meta.get("val", values))]
    names = [argument.name for argument in getattr(getattr(node.target, "_schema", None), "arguments", ())]
    settings = {**dict(zip(names, node.args)), **node.kwargs}
    return {
        "name": node.name,
        "op": _op(node),
        "inputs": [_tensor(source.name, value) for source, value in zip(sources, tensors(values))],
        "outputs": [_tensor(node.name, value) for value in tensors(result)],
        "attributes": {
            name: str(value)[:80]
            for name, value in settings.items()
            if value is not None and not any(source.name in str(value) for source in sources)
        },
    }


def _op(node: Any) -> str:
    if node.op == "call_module":
        return type(node.graph.owning_module.get_submodule(node.target)).__name__
    return str(
        node.target if hasattr(node.target, "_schema") else getattr(node.target, "__name__", node.target)
    )


def _tensor(name: str, value: Any) -> dict[str, Any]:
    shape = [size if isinstance(size, int) else str(size) for size in value.shape]
    return {"name": name, "dtype": str(value.dtype).replace("torch.", ""), "shape": shape}


def in_traceback(error: BaseException) -> Any:
    """The node that the frontend was converting, or the first that its error lists as unsupported."""
    for frame in innermost_first(error):
        if not str(frame.f_globals.get("__name__")).startswith("tvm."):
            continue
        values = frame.f_locals
        for node in values.get("nodes", ()):
            if f"'{getattr(node.target, '__name__', None)}'" in str(error) and "missing_func_types" in values:
                return node
        node = values.get("node")
        if type(node).__name__ == "Node" and node.op.startswith("call_"):  # type: ignore[union-attr]
            return node
    return None


def alone(
    program: Program, steps: list[EvaluatedNode]
) -> Iterator[tuple[dict[str, Any], Callable[[], Any], Any]]:
    """Each node, a function that runs it alone on TVM, and what torch gave."""
    for step in steps:
        described = describe(step.node, (step.args, step.kwargs), step.value)
        yield described, lambda step=step: _on_tvm(program, step), plain(tensors(step.value))  # type: ignore[misc]


def _on_tvm(program: Program, step: EvaluatedNode) -> list[Any]:
    import torch
    import tvm
    from torch import fx

    graph, root, inputs = fx.Graph(), torch.nn.Module(), []

    def lifted(value: Any) -> Any:
        if not torch.is_tensor(value):
            return value
        inputs.append(value.clone().contiguous())
        return graph.placeholder(f"input_{len(inputs)}")

    args, kwargs = fx.node.map_aggregate((step.args, step.kwargs), lifted)
    target = step.node.target
    if step.node.op == "call_module":
        root.add_module("only", copy.deepcopy(step.node.graph.owning_module.get_submodule(target)))
        target = "only"
    graph.output(graph.create_node(step.node.op, target, tuple(args), dict(kwargs)))
    module, arrays = fx.GraphModule(root, graph), plain(inputs)
    kept = ("custom_convert_map", "run_ep_decomposition")
    options = {name: value for name, value in program.given.items() if name in kept}
    if program.exported:
        imported = program.frontend(torch.export.export(module, tuple(inputs)), **options)
    else:
        imported = program.frontend(module, [(array.shape, array.dtype.name) for array in arrays], **options)
    machine = tvm.relax.VirtualMachine(tvm.compile(imported, "llvm"), tvm.cpu())
    return arrays_of(machine["main"](*map(tvm.runtime.tensor, arrays)))


def arrays_of(result: Any) -> list[Any]:
    if hasattr(result, "numpy"):
        return [np.array(result.numpy())]
    return [array for part in result for array in arrays_of(part)] if hasattr(result, "__len__") else []

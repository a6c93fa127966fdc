"""The `fx.Node` that a frontend was converting when it raised."""

from __future__ import annotations

from typing import Any

from runners.guest.capture.failures import innermost_first
from runners.guest.programs.eager import tensors


def describe(node: Any) -> dict[str, Any]:
    """With the shapes that the export recorded."""
    from torch import fx

    sources: list[Any] = []
    fx.node.map_arg((node.args, node.kwargs), sources.append)
    sources = [source for source in sources if tensors(source.meta.get("val"))]
    names = [argument.name for argument in getattr(getattr(node.target, "_schema", None), "arguments", ())]
    settings = {**dict(zip(names, node.args)), **node.kwargs}
    return {
        "name": node.name,
        "op": _op(node),
        "inputs": [_tensor(source.name, tensors(source.meta["val"])[0]) for source in sources],
        "outputs": [_tensor(node.name, value) for value in tensors(node.meta.get("val"))],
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

"""Records the torch functions that a module calls, as its author wrote them, with their lines.

An exported program's sizes are recorded as numbers, so a fault that needs a symbolic size gets no repro.
"""

from __future__ import annotations

import contextlib
import linecache
import sys
from types import FrameType
from typing import Any, Callable, Collection, Iterator

from runners.errors import NotRun
from runners.guest.programs import eager, spelling

# A language model of a billion weights makes about three thousand.
MOST_CALLS = 20_000
# Values of a tensor that a repro may spell out.
_SMALL = 64
# While a module is traced, these give tensors.
_SIZES = ("shape.__get__", ".size", ".numel")
# A workaround is compiled under this name.
WORKAROUND = "rewrite.py"


@contextlib.contextmanager
def _untraced() -> Iterator[None]:
    import torch

    state = torch._C._get_tracing_state()
    torch._C._set_tracing_state(None)
    try:
        yield
    finally:
        torch._C._set_tracing_state(state)


def _place(frame: FrameType | None, own: str) -> dict[str, Any]:
    """The innermost line of the reporter's files, which lie under `own`, or else of a library."""
    outside: list[FrameType] = []
    while frame and frame.f_code.co_name != _recording.__name__:
        if not str(frame.f_globals.get("__name__")).startswith(("torch.", "runners.")):
            outside.append(frame)
        frame = frame.f_back
    ruled = [one for one in outside if one.f_code.co_filename == WORKAROUND]
    # A workaround's own frames are its `forward`, and its `__torch_function__` passing a call on.
    in_rule = any(one.f_code.co_name not in ("forward", "__torch_function__") for one in ruled)
    files = [one for one in outside if one not in ruled and not one.f_code.co_filename.startswith("<")]
    for one in [one for one in files if one.f_code.co_filename.startswith(own)] + files:
        path, line = one.f_code.co_filename, one.f_lineno
        file = path[len(own) :].lstrip("/") if path.startswith(own) else path.rpartition("site-packages/")[2]
        return {"file": file, "line": line, "text": linecache.getline(path, line).strip(), "in_rule": in_rule}
    return {"in_rule": in_rule}


class Recording:
    """Values are named `v0`, `v1` and so on, so two runs that take the same path agree on the names."""

    def __init__(self, own: str, keep: Collection[tuple[int, str]]) -> None:
        self.calls: list[dict[str, Any]] = []
        self.values: dict[str, dict[str, Any]] = {}
        self.kept: dict[str, Any] = {}  # each of `keep`, as the call of that number was given it
        self.outputs: list[str] = []
        self._own, self._keep = own, set(keep)
        self._names: dict[int, str] = {}
        self._held: list[Any] = []  # so that no id is used twice

    def define(self, tensor: Any, kind: str) -> str:
        name = self._names[id(tensor)] = f"v{len(self.values)}"
        self._held.append(tensor)
        self.values[name] = {"kind": kind, **_described(tensor)}
        return name

    def name(self, tensor: Any) -> str:
        return self._names.get(id(tensor)) or self.define(tensor, "constant")

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if len(self.calls) >= MOST_CALLS:
            raise NotRun(f"the module calls torch more than {MOST_CALLS:,} times")
        given: dict[str, Any] = {}

        def named(tensor: Any) -> str:
            given[self.name(tensor)] = tensor
            return self.name(tensor)

        with _untraced():
            call = {"function": spelling.function(function), **_place(sys._getframe(1), self._own)}
            with contextlib.suppress(spelling.Unspellable):
                words = [spelling.literal(one, named) for one in args]
                words += [f"{key}={spelling.literal(one, named)}" for key, one in kwargs.items()]
                call["arguments"] = ", ".join(words)
            for tensor in eager.tensors([args, kwargs]):
                named(tensor)
            for name, tensor in given.items():
                if (len(self.calls), name) in self._keep:
                    self.kept[name] = tensor.detach().clone()
            versions = {name: tensor._version for name, tensor in given.items()}
        result = function(*args, **kwargs)
        with _untraced():
            changed = [name for name, tensor in given.items() if tensor._version != versions[name]]
            call.update(inputs=list(given), changes=changed, **self._results(call, list(given), result))
            if result is None and changed:
                call["outputs"] = [self.define(given[changed[0]], self._kind(call, list(given), 1))]
        self.calls.append(call)
        return result

    def _kind(self, call: dict[str, Any], inputs: list[str], rank: int) -> str:
        kinds = {self.values[name]["kind"] for name in inputs}
        is_size = str(call["function"]).endswith(_SIZES) or (kinds == {"size"} and not rank)
        return "size" if is_size else "constant" if kinds <= {"constant"} else "data"

    def _results(self, call: dict[str, Any], inputs: list[str], result: Any) -> dict[str, Any]:
        outputs: list[str] = []

        def target(value: Any) -> str:
            if hasattr(value, "detach"):
                outputs.append(self.define(value, self._kind(call, inputs, value.dim())))
                return outputs[-1]
            is_list = isinstance(value, (list, tuple)) and eager.tensors(value)
            return f"({''.join(f'{target(item)}, ' for item in value)})" if is_list else "_"

        pattern = target(result)
        if outputs:
            return {"target": pattern, "outputs": outputs}
        is_data = isinstance(result, (bool, int, float, list)) or type(result).__name__ == "ndarray"
        return {"answer": repr(result)[:60]} if is_data else {}


def _described(tensor: Any) -> dict[str, Any]:
    import torch

    found: dict[str, Any] = {"dtype": str(tensor.dtype).replace("torch.", ""), "shape": list(tensor.shape)}
    if tensor.layout == torch.strided and tensor.numel() and not (tensor.is_complex() or tensor.is_quantized):
        values = tensor.detach()
        found.update(low=repr(values.min().item()), high=repr(values.max().item()))
        if tensor.numel() <= _SMALL:
            found["literal"] = spelling.literal(values.tolist(), str)
    return found


def _recording(recording: Recording, run: Callable[..., Any], inputs: Any) -> None:
    from torch.overrides import TorchFunctionMode

    class Recorder(TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            return recording.call(function, args, kwargs or {})

    with _untraced():
        for tensor in inputs:
            recording.define(tensor, "data")
    with Recorder():
        result = run(*inputs)
    with _untraced():
        recording.outputs = [recording.name(tensor) for tensor in eager.tensors(result)]


def record(
    module: Any, example: Any, inputs: list[Any], traced: bool, own: str, keep: Collection[Any] = ()
) -> Recording:
    """With `traced`, sizes are tensors, as they are for a converter that is given a trace."""
    import torch

    recording = Recording(own, [tuple(one) for one in keep])
    args, kwargs = eager.refilled(example, iter(inputs))

    class Whole(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.module = module

        def forward(self, *flat: Any) -> Any:
            # The tracer hands back the very tensors that `args` and `kwargs` hold.
            _recording(recording, lambda *_: module(*args, **kwargs), flat)
            return torch.zeros(1)

    torch.manual_seed(0)
    flat = tuple(eager.tensors([args, kwargs]))
    with torch.no_grad():
        if traced:
            torch.jit.trace(Whole(), flat, check_trace=False, strict=False)
        else:
            Whole()(*flat)
    return recording

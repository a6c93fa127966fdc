"""Name the call in a Relax program that TVM cannot handle."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator

from runners.guest.capture.failures import innermost_first


def _type(expression: Any) -> Any:
    """Its name changed in 0.26."""
    with contextlib.suppress(Exception):
        return expression.struct_info if hasattr(type(expression), "struct_info") else expression.ty
    return None


def is_op_call(value: Any) -> bool:
    return type(value).__name__ == "Call" and type(value.op).__name__ == "Op" and "relax." in value.op.name


def calls(module: Any) -> list[tuple[Any, Any]]:
    """Each operator call of a module's Relax functions, with the variable that it is bound to."""
    from tvm import relax

    def within(body: Any) -> Iterator[tuple[Any, Any]]:
        for block in getattr(body, "blocks", ()):
            for binding in block.bindings:
                if is_op_call(binding.value):
                    yield binding.var, binding.value
                for branch in ("true_branch", "false_branch"):
                    yield from within(getattr(binding.value, branch, None))

    functions = [f for f in getattr(module, "functions", {}).values() if isinstance(f, relax.Function)]
    return [call for function in functions for call in within(function.body)]


def describe(variable: Any, call: Any) -> dict[str, Any]:
    attributes = {}
    for name in dir(call.attrs) if call.attrs is not None else ():
        value = getattr(call.attrs, name, None)
        if not name.startswith("_") and name != "id_" and value is not None and not callable(value):
            attributes[name] = str(value)[:80]
    return {
        "name": _name(variable),
        "op": str(call.op.name),
        "inputs": [tensor for argument in call.args for tensor in _tensors(argument)],
        "outputs": _tensors(variable) if variable is not None else [],
        "attributes": attributes,
    }


def _name(expression: Any) -> str:
    return str(getattr(expression, "name_hint", None) or getattr(expression, "name", ""))


def _tensors(expression: Any) -> list[dict[str, Any]]:
    if type(expression).__name__ == "Tuple":
        return [tensor for part in expression.fields for tensor in _tensors(part)]
    found = _type(expression)
    constant = type(expression).__name__ == "Constant"
    return [
        {
            "name": "constant" if constant else _name(expression),
            "dtype": str(tensor.dtype or "") or None,
            "shape": _shape(tensor),
            "constant": constant,
        }
        for tensor in getattr(found, "fields", [found])
        if type(tensor).__name__.startswith("Tensor")
    ]


def _shape(tensor: Any) -> list[int | str | None] | None:
    if not hasattr(tensor.shape, "values"):
        return [None] * tensor.ndim if tensor.ndim >= 0 else None
    return [int(size) if type(size).__name__ == "IntImm" else str(size) for size in tensor.shape.values]


def in_traceback(error: BaseException, module: Any) -> dict[str, Any] | None:
    """A legalization rule that raises has the call among its variables."""
    for frame in innermost_first(error):
        call = frame.f_locals.get("call")
        if is_op_call(call):
            alike = [variable for variable, other in calls(module) if str(other) == str(call)]
            return describe(alike[0] if alike else None, call)
    return None


def left_behind(error: BaseException, module: Any) -> dict[str, Any] | None:
    """The call that `LegalizeOps` could not lower, if it is the one that the error names."""
    from tvm import relax

    named = [pair for pair in calls(module) if _names(error, pair[1])]
    if not named:
        return None
    left = [pair for pair in calls(relax.transform.LegalizeOps()(module)) if _names(error, pair[1])]
    # The reporter's own call is preferred to its copy, whose variables may have other names.
    own = [pair for pair in named if left and _name(pair[0]) == _name(left[0][0])]
    return describe(*(own or left)[0]) if left else None


def _names(error: BaseException, call: Any) -> bool:
    return any(f"{call.op.name}{end}" in str(error) for end in "\")'")


def built_alone(call: Any) -> tuple[Any, list[Any]]:
    """The call compiled in a module of its own, and the variables that its parameters stand for."""
    import tvm
    from tvm import relax

    parameters, variables = [], []

    def fresh(argument: Any) -> Any:
        if isinstance(argument, relax.Tuple):
            return relax.Tuple([fresh(part) for part in argument.fields])
        if not isinstance(argument, relax.Var) or not _tensors(argument):
            return argument
        variables.append(argument)
        parameters.append(relax.Var(_name(argument), _type(argument)))
        return parameters[-1]

    copy = relax.Call(call.op, [fresh(argument) for argument in call.args], call.attrs)
    builder = relax.BlockBuilder()
    with builder.function("main", parameters):
        with builder.dataflow():
            output = builder.emit_output(copy)
        builder.emit_func_output(output)
    return tvm.compile(builder.get(), "llvm"), variables


def alone(module: Any) -> Iterator[tuple[dict[str, Any], Callable[[], Any]]]:
    """Each call, with a function that builds it in a module of its own."""
    for variable, call in calls(module):
        if not call.op.name.startswith("relax.call_"):
            yield describe(variable, call), functools.partial(built_alone, call)


def arrays_of(result: Any) -> list[Any]:
    if hasattr(result, "numpy"):
        return [result.numpy().copy()]
    return [array for part in result for array in arrays_of(part)] if hasattr(result, "__len__") else []

"""Runs a MIL program's ops in order, and stops at one whose result cannot be known."""

from __future__ import annotations

from typing import Any, Callable, Mapping, Sequence

import numpy as np

from runners.adapters.mil import elementwise, indexing, layers, movement, reductions, sampling, windows

# By MIL's name. A function takes the op's inputs by their names, and raises for a case that it lacks.
OPS: dict[str, Callable[..., Any]] = {
    name: function
    for family in (elementwise, indexing, layers, movement, reductions, sampling, windows)
    for name, function in family.OPS.items()
}


class Unevaluated(Exception):
    """The op is lacking, or MIL does not define what it gives for these inputs."""

    def __init__(self, op_type: str, reason: str = "whichop does not evaluate it") -> None:
        super().__init__(op_type, reason)
        self.op_type, self.reason = op_type, reason

    def __str__(self) -> str:
        return f"MIL's `{self.op_type}` was not evaluated: {self.reason}"


def evaluate(program: Any, inputs: Mapping[str, Any]) -> list[np.ndarray]:
    """The outputs, in order. `inputs` go by the program's own names, and are cast to its types."""
    function = program.functions[program.default_function_name]
    values = {}
    for name, var in function.inputs.items():
        if name not in inputs:
            raise ValueError(f"the program's input `{name}` was not given")
        # Core ML has no input of rank 0.
        value = np.atleast_1d(inputs[name]) if var.shape else np.asarray(inputs[name])
        if not _fits(value, var):
            raise ValueError(f"the program's input `{name}` has shape {var.shape}, not {value.shape}")
        values[var] = value.astype(_dtype(var))
    with np.errstate(all="ignore"):
        return _block(function, values)


def _dtype(var: Any) -> Any:
    from coremltools.converters.mil.mil import types

    return types.nptype_from_builtin(var.dtype)


def _fits(value: np.ndarray, var: Any) -> bool:
    from coremltools.converters.mil.mil.types.symbolic import any_variadic, is_symbolic

    if any_variadic(var.shape):
        return True
    sizes = zip(value.shape, var.shape)
    return value.ndim == len(var.shape) and all(is_symbolic(told) or told == size for size, told in sizes)


def _block(block: Any, outer: dict[Any, Any]) -> list[np.ndarray]:
    values = dict(outer)
    last_use = {var: op for op in block.operations for var in _read_by(op)}
    for op in block.operations:
        values.update(zip(op.outputs, _op(op, values)))
        for var in _read_by(op):
            if last_use[var] is op and var not in block.outputs:
                values.pop(var, None)
    return [_known(values[var]) for var in block.outputs]


def _read_by(op: Any) -> list[Any]:
    inner = [var for block in op.blocks for each in block.operations for var in _read_by(each)]
    return [*op.get_flattened_inputs(), *inner, *(var for block in op.blocks for var in block.outputs)]


def _known(value: Any) -> Any:
    if isinstance(value, Unevaluated):
        raise value
    return value


def _argument(given: Any, values: dict[Any, Any]) -> Any:
    if isinstance(given, (list, tuple)):
        return [_argument(var, values) for var in given]
    value = _known(values[given])
    if value.dtype.kind == "U":
        return str(value)
    # Half precision is rounded between ops. What a device does within one is its own affair.
    return value.astype(np.float32) if value.dtype == np.float16 else value


def _op(op: Any, values: dict[Any, Any]) -> Sequence[Any]:
    if op.op_type == "const":
        return [np.asarray(op.outputs[0].val)]
    if op.op_type == "while_loop":
        return _loop(op, values)
    if op.op_type not in OPS:
        raise Unevaluated(op.op_type)
    arguments = {name: _argument(given, values) for name, given in op.inputs.items()}
    try:
        results = OPS[op.op_type](**arguments)
    except (ArithmeticError, LookupError, NotImplementedError, TypeError, ValueError) as error:
        raise Unevaluated(op.op_type, str(error)) from error
    results = results if isinstance(results, list) else [results]
    if len(results) != len(op.outputs):
        raise Unevaluated(op.op_type, f"MIL expects {len(op.outputs)} outputs, not {len(results)}")
    return [_typed(op, var, result) for var, result in zip(op.outputs, results)]


def _typed(op: Any, var: Any, result: Any) -> Any:
    if isinstance(result, NotImplementedError):  # One output of several, which may go unused.
        return Unevaluated(op.op_type, str(result))
    value = np.asarray(result).astype(_dtype(var), copy=False)
    if not _fits(value, var):
        raise Unevaluated(op.op_type, f"MIL expects shape {var.shape}, and its inputs give {value.shape}")
    return value


def _loop(op: Any, values: dict[Any, Any]) -> list[np.ndarray]:
    condition, body = op.blocks
    carried = [_known(values[var]) for var in op.loop_vars]
    while _block(condition, {**values, **dict(zip(condition.inputs, carried))})[0]:
        carried = _block(body, {**values, **dict(zip(body.inputs, carried))})
    return carried

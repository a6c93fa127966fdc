"""Compare what a Relax program gave with what TVM itself makes of it in another way.

A difference is TVM's fault, and agreement proves nothing.
"""

from __future__ import annotations

import re
from typing import Any

from runners.guest.capture import journal, relax_ops
from runners.guest.capture.closeness import difference, distance
from runners.guest.capture.relax_ops import arrays_of

# Their results are not settled by their inputs.
_UNSETTLED = re.compile(r"rand|dropout|multinomial|alloc_|empty|inplace|call_packed|call_pure_packed")


class _NotStraight(Exception):
    """The function does more than apply ops to tensors."""


def _op_by_op(function: Any, inputs: list[Any]) -> Any:
    import tvm
    from tvm import relax

    values = dict(zip(function.params, map(tvm.runtime.tensor, inputs)))

    def value_of(expression: Any) -> Any:
        if isinstance(expression, relax.Var):
            return values[expression]
        if isinstance(expression, relax.Constant):
            return expression.data
        if isinstance(expression, relax.Tuple):
            return [value_of(part) for part in expression.fields]
        if isinstance(expression, relax.TupleGetItem):
            return value_of(expression.tuple_value)[expression.index]
        if not relax_ops.is_op_call(expression) or expression.op.name.startswith("relax.call_"):
            raise _NotStraight
        built, arguments = relax_ops.built_alone(expression)
        return relax.VirtualMachine(built, tvm.cpu())["main"](*map(value_of, arguments))

    for block in function.body.blocks:
        for binding in block.bindings:  # A `match_cast` passes its value on.
            values[binding.var] = value_of(binding.value)
    return value_of(function.body.body)


def _by_the_targets_pipeline(module: Any, name: str, inputs: list[Any]) -> Any:
    import tvm
    from tvm import relax

    target = tvm.target.Target("llvm")
    built = tvm.compile(module, target, relax_pipeline=relax.get_default_pipeline(target))
    return relax.VirtualMachine(built, tvm.cpu())[name](*map(tvm.runtime.tensor, inputs))


def compare(module: Any, name: str, inputs: list[Any], outputs: list[Any], margin: float) -> None:
    """Both ways are TVM's, so a difference is its fault, and agreement does not make the values right."""
    ops = [call.op.name for _, call in relax_ops.calls(module)]
    if len(ops) < 2 or any(map(_UNSETTLED.search, ops)):
        return
    try:
        witness, wanted = "the op-by-op run", arrays_of(_op_by_op(module[name], inputs))
    except Exception:  # Besides, an op may not build without its neighbours' shapes.
        witness, wanted = "the other pipeline", arrays_of(_by_the_targets_pipeline(module, name, inputs))
    if len(wanted) == len(outputs):
        wrong = [pair for pair in zip(outputs, wanted) if distance(*pair) > margin]
        message = difference(wrong[0][0], wrong[0][1], witness) if wrong else ""
        journal.write("second_runs", wrong=bool(wrong), message=message)

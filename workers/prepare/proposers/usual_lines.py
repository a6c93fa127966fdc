"""Adds the lines that export, convert and run a model which a script only defines."""

import ast
import math
import re
import warnings
from collections.abc import Sequence

from msgspec.structs import replace

from runners import backends
from workers.contracts.deviation import Deviation
from workers.contracts.sketch import Operand
from workers.contracts.subject import Materials, Script

_MOST_ELEMENTS = 1 << 24
_GOES_FURTHER = re.compile(r"export\b|convert|to_onnx|InferenceSession|from_fx|\.(build|compile)\(")
_TORCH_TYPES = {"float": "float32", "double": "float64"}

_TORCH = """
import torch
torch.manual_seed(0)
added_module, added_inputs = {module}.eval(), ({inputs},)
added_module(*added_inputs)
"""
# By the backend's family.
_FROM_TORCH = {
    "coremltools": """
import coremltools
added_types = [coremltools.TensorType(shape=one.shape, dtype=one.numpy().dtype) for one in added_inputs]
coremltools.convert(torch.jit.trace(added_module, added_inputs), inputs=added_types)
""",
    "onnxruntime": """
import onnxruntime
torch.onnx.export(added_module, added_inputs, "model.onnx")
added_session = onnxruntime.InferenceSession("model.onnx")
added_names = [one.name for one in added_session.get_inputs()]
added_session.run(None, {name: one.numpy() for name, one in zip(added_names, added_inputs)})
""",
    "tvm": """
import tvm.relax
from tvm.relax.frontend.torch import from_exported_program
tvm.relax.build(from_exported_program(torch.export.export(added_module, added_inputs)), target="llvm")
""",
}
_SKLEARN = """
import numpy
import onnxruntime
import skl2onnx
added_rows = numpy.asarray({rows}, dtype="float32")
added_model = skl2onnx.to_onnx({model}, added_rows[:1])
onnxruntime.InferenceSession(added_model.SerializeToString()).run(None, {{"X": added_rows}})
"""
_RELAX = """
import numpy
import tvm.relax
added_machine = tvm.relax.VirtualMachine(tvm.relax.build({module}, target="llvm"), tvm.cpu())
added_tensor = getattr(tvm.runtime, "tensor", None) or tvm.runtime.ndarray.array
added_machine["main"](*[added_tensor(numpy.ones(shape, dtype)) for shape, dtype in {inputs!r}])
"""


def with_usual_lines(script: Script, materials: Materials) -> Script | None:
    """None if the script goes further by itself, or if it is not known what to feed the model."""
    if not materials.targets or _GOES_FURTHER.search(script.source):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(script.source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    family = backends.find(materials.targets[0].backend).family
    added = (
        (_for_torch(body, materials.told_inputs, family) if family in _FROM_TORCH else None)
        or (_for_sklearn(body) if family == "onnxruntime" else None)
        or (_for_relax(body) if family == "tvm" else None)
    )
    if not added:
        return None
    lines, what = added
    deviation = Deviation("completed", f"Lines were added that {what}.")
    return replace(script, source=script.source + lines, deviations=(*script.deviations, deviation))


def _last_class(body: Sequence[ast.stmt], method: str) -> tuple[ast.ClassDef, ast.FunctionDef] | None:
    """Its parts are defined before it."""
    found = [
        (one, part)
        for one in body
        if isinstance(one, ast.ClassDef)
        for part in one.body
        if isinstance(part, ast.FunctionDef) and part.name == method
    ]
    return found[-1] if found else None


def _for_torch(body: Sequence[ast.stmt], told: Sequence[Operand], family: str) -> tuple[str, str] | None:
    if not (found := _last_class(body, "forward")):
        return None
    module, forward = found
    count = len(forward.args.args) - len(forward.args.defaults) - 1
    # One shape for several inputs is the shape of each.
    inputs = list(told) * count if len(told) == 1 else list(told[:count])
    if not 0 < count == len(inputs) or any(math.prod(one.shape or ()) > _MOST_ELEMENTS for one in inputs):
        return None
    instances = [
        ast.unparse(one.targets[0])
        for one in body
        if isinstance(one, ast.Assign) and ast.unparse(one.value).startswith(f"{module.name}(")
    ]
    typed = [(_TORCH_TYPES.get(one.dtype or "float", one.dtype), list(one.shape or ())) for one in inputs]
    made = [f"torch.{'randn' if 'float' in str(t) else 'ones'}({s}, dtype=torch.{t})" for t, s in typed]
    start = _TORCH.format(module=instances[-1] if instances else f"{module.name}()", inputs=", ".join(made))
    verb = "export and run" if family == "onnxruntime" else "convert"
    given = ", ".join(f"`{dtype}{shape}`".replace(" ", "") for dtype, shape in typed)
    return start + _FROM_TORCH[family], f"{verb} `{module.name}` on {given}"


def _for_sklearn(body: Sequence[ast.stmt]) -> tuple[str, str] | None:
    """It is run on the rows that it was fitted on."""
    for statement in reversed(body):
        call = statement.value if isinstance(statement, ast.Assign | ast.Expr) else None
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr == "fit":
            model = statement.targets[0] if isinstance(statement, ast.Assign) else call.func.value
            if isinstance(model, ast.Name) and call.args:
                lines = _SKLEARN.format(model=model.id, rows=ast.unparse(call.args[0]))
                return lines, f"convert `{model.id}` and run it on its training rows"
    return None


def _for_relax(body: Sequence[ast.stmt]) -> tuple[str, str] | None:
    """Its signature states the shapes, as in `x: R.Tensor((2, 3), dtype="float32")`."""
    found = _last_class(body, "main")
    if not (found and found[0].decorator_list and body[-1] is found[0]):
        return None
    inputs = []
    for argument in found[1].args.args:
        annotation = ast.unparse(argument.annotation) if argument.annotation else ""
        stated = re.fullmatch(r"R\.Tensor\([(\[]([\d, ]*)[)\]], (?:dtype=)?'(\w+)'\)", annotation)
        shape = [int(size) for size in re.findall(r"\d+", stated[1])] if stated else []
        if not stated or math.prod(shape) > _MOST_ELEMENTS:
            return None
        inputs.append((shape, stated[2]))
    return _RELAX.format(module=found[0].name, inputs=inputs), f"build `{found[0].name}` and run it on ones"

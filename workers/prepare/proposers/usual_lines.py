"""Adds the lines that export, convert and run a model which a script only defines."""

import ast
import math
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from runners import backends
from runners.guest.capture import CUT_OFF
from workers.contracts.deviation import Deviation
from workers.contracts.subject import Materials, Script
from workers.prepare.proposers.torch_parts import MOST_ELEMENTS, parts_of
from workers.scripts.syntax import tree_of

_GOES_FURTHER = re.compile(
    r"onnx\.\w*export|convert|to_onnx|InferenceSession|from_(fx|exported|onnx)|(^|\.)(build|compile)$"
)
_CUT_OFF = re.compile(rf"^raise SyntaxError\(.{CUT_OFF}.*\n\Z", re.M)

_EXPORTED_TO_COREML = """
import coremltools
coremltools.convert(torch.export.export(added_module, added_inputs).run_decompositions({}))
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
torch.onnx.export(added_module, added_inputs, "model.onnx", **added_options)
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
    """None if the script goes further by itself, or if it holds no model that can be fed."""
    source = _CUT_OFF.sub("", script.source)
    if not materials.targets or _goes_further(tree_of(source)):
        return None
    source, said = _with_idle_functions_run(source)
    tree, family = tree_of(source), backends.find(materials.targets[0].backend).family
    body = list(_statements(tree.body))
    added = not _goes_further(tree) and (
        (_for_torch(body, materials, family) if family in _FROM_TORCH else None)
        or (_for_sklearn(body) if family == "onnxruntime" else None)
        or (_for_relax(body) if family == "tvm" else None)
    )
    if added:
        source, said = source + added[0], [*said, f"Lines were added that {added[1]}."]
    deviations = (*script.deviations, *(Deviation("completed", text) for text in said))
    return replace(script, source=source, deviations=deviations) if said else None


def _statements(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for one in body:
        yield from _statements(one.body) if isinstance(one, ast.If | ast.With | ast.Try) else [one]


def _goes_further(tree: ast.Module) -> bool:
    """By a call that it can reach: a function that it never names does not count."""
    functions = {one.name: one for one in tree.body if isinstance(one, ast.FunctionDef)}
    tests = [one for name, one in functions.items() if name.startswith("test") and not one.args.args]
    reached = [*tests, *(one for one in tree.body if not isinstance(one, ast.FunctionDef))]
    for statement in reached:
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and node.id in functions:
                reached.append(functions.pop(node.id))
            elif isinstance(node, ast.Call) and _GOES_FURTHER.search(_callee(node.func)):
                return True
    return False


def _callee(node: ast.expr) -> str:
    return (
        f"{_callee(node.value)}.{node.attr}" if isinstance(node, ast.Attribute) else getattr(node, "id", "")
    )


def _with_idle_functions_run(source: str) -> tuple[str, list[str]]:
    """A last function that nothing calls becomes the script's own lines, whose variables can then be used."""
    tree = tree_of(source)
    named = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    idle = [
        one
        for one in tree.body
        if isinstance(one, ast.FunctionDef) and one.name not in named and not one.decorator_list
        if {part.arg for part in one.args.args} <= {"self"} and one.name not in ("__init__", "forward")
    ]
    lines, run = source.rstrip("\n").split("\n"), []
    for one in idle:
        returns = any(isinstance(part, ast.Return) for part in _statements(one.body))
        if one is tree.body[-1] and not returns and one.body[0].lineno > one.lineno:
            lines[one.lineno - 1] = "if True:"
        elif not one.args.args and "make_model(" in ast.unparse(one):
            lines.append(f"added_{one.name} = {one.name}()")
        else:
            continue
        run.append(f"Nothing calls `{one.name}`, so it was run.")
    changed = "\n".join(lines) + "\n"
    return (changed, run) if tree_of(changed).body else (source, [])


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


def _for_torch(body: Sequence[ast.stmt], materials: Materials, family: str) -> tuple[str, str] | None:
    if not (parts := parts_of(body, materials.told_inputs)):
        return None
    lines = f"\n{parts.lines}added_module(*added_inputs)\n"
    if family == "onnxruntime":
        lines += f"added_options = {_export_options(materials)}\n"
    exports = family == "coremltools" and any("torch.export" in ast.unparse(one) for one in body)
    verb = "export and run" if family == "onnxruntime" else "convert"
    route = _EXPORTED_TO_COREML if exports else _FROM_TORCH[family]
    return lines + route, f"{verb} `{parts.name}` on {parts.inputs}"


def _export_options(materials: Materials) -> dict[str, int]:
    """The stated opset, or else one that has the version of the op in the error, as in `Resize(11)`."""
    in_error = re.search(r"\b[A-Z]\w+\((1\d)\)", materials.claim.error or "")
    opset = (materials.sketch and materials.sketch.opset) or (in_error and int(in_error[1]))
    return {"opset_version": opset} if opset else {}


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
        if not stated or math.prod(shape) > MOST_ELEMENTS:
            return None
        inputs.append((shape, stated[2]))
    return _RELAX.format(module=found[0].name, inputs=inputs), f"build `{found[0].name}` and run it on ones"

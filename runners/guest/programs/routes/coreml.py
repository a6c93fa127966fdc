"""coremltools' PyTorch frontend. Off a Mac, values come from evaluating the MIL program."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from runners.adapters import mil
from runners.guest.programs.routes.route import Capture, Dynamic, Route, Steps

# In float32, so that a difference is the converter's and not float16's.
_AS_MIL = "convert_to='milinternal', compute_precision=ct.precision.FLOAT32"
_NOT_FOR_MIL = ("convert_to", "compute_precision", "package_dir")
# A repro has only coremltools, and so only the ops whose values MIL can infer.
_EVALUATE = '''
def evaluate(program, feeds):
    """Builds the MIL program again on constants, so that MIL itself works out the values."""
    from coremltools.converters.mil import Builder, mil

    main = program.functions["main"]
    known = {port: feeds[name] for name, port in main.inputs.items()}
    look_up = lambda var: [known[one] for one in var] if isinstance(var, (list, tuple)) else known[var]
    with mil.Function({}, opset_version=main.opset_version):
        for op in main.operations:
            made = op.outputs
            if op.op_type != "const":
                made = getattr(Builder, op.op_type)(**{key: look_up(var) for key, var in op.inputs.items()})
            made = made if isinstance(made, (list, tuple)) else [made]
            known.update(zip(op.outputs, [var.val for var in made]))
    return [known[var] for var in main.outputs]
'''


def has_plain_values(given: dict[str, Any]) -> bool:
    """Whether the converted model takes and gives the module's own tensors, at their own precision."""
    ports = [*(given.get("inputs") or ()), *(given.get("outputs") or ())]
    tensors = all(type(one).__name__ == "TensorType" and "fp16" not in str(one.dtype) for one in ports)
    return tensors and not (given.get("classifier_config") or given.get("states"))


def flexible_axes(given: dict[str, Any]) -> Dynamic:
    shapes = [getattr(port, "shape", None) for port in given.get("inputs") or ()]
    sizes = [getattr(shape, "symbolic_shape", ()) for shape in shapes]
    return [[axis for axis, size in enumerate(one) if not str(size).isdigit()] for one in sizes]


@dataclass(frozen=True)
class CoreMl(Route):
    imports = "import coremltools as ct\n"
    values_from = "the MIL evaluator"
    values_apart = True

    def _arguments(self, dynamic: Dynamic) -> str:
        words = []
        if self.capture.how != "export":
            shape = "x.shape"
            ports = "x in example"
            if any(dynamic):
                size = "ct.RangeDim(1, 4 * size, size) if axis in axes else size"
                shape, ports = (
                    f"[{size} for axis, size in enumerate(x.shape)]",
                    f"x, axes in zip(example, {dynamic})",
                )
            words += [f"inputs=[ct.TensorType(shape={shape}, dtype=x.numpy().dtype.type) for {ports}]"]
        if self.given.get("minimum_deployment_target"):
            words += [f"minimum_deployment_target=ct.target.{self.given['minimum_deployment_target'].name}"]
        return "".join(f", {word}" for word in words)

    def steps(self, dynamic: Dynamic | None, values: bool) -> Steps:
        steps = {"capture": self.capture.lines(dynamic)}
        if not values:
            more = ", **given" if dynamic is None else self._arguments(dynamic)
            if dynamic is not None and self.given.get("convert_to"):
                more += f", convert_to={str(self.given['convert_to'])!r}"
            return {**steps, "convert": [f"ct.convert(captured{more})"]}
        if dynamic is None and not has_plain_values(self.given):
            return {}
        more = ", **for_mil" if dynamic is None else self._arguments(dynamic)
        feeds = "dict(zip(program.functions['main'].inputs, (x.numpy() for x in inputs)))"
        return {
            **steps,
            "convert": [f"program = ct.convert(captured{more}, {_AS_MIL})"],
            "run": [f"outputs = evaluate(program, {feeds})"],
        }

    def scope(self) -> dict[str, Any]:
        for_mil = {name: value for name, value in self.given.items() if name not in _NOT_FOR_MIL}
        given = {**self.given, "package_dir": None, "skip_model_load": True}
        return {"capture": self.capture, "given": given, "for_mil": for_mil, "evaluate": mil.evaluate}

    def prelude(self) -> str:
        return _EVALUATE

    def others(self) -> dict[str, Route]:
        import coremltools as ct

        found: dict[str, Route] = {}
        if self.capture.how == "export":
            if None not in self.capture.decompositions:
                decomposed = replace(self.capture, decompositions=(None,))
                found["call `run_decompositions()` with no table"] = replace(self, capture=decomposed)
        elif not any(self.dynamic):
            exported = Capture("export", decompositions=({},))
            found["convert `torch.export.export(...).run_decompositions({})` rather than the trace"] = (
                replace(self, capture=exported)
            )
        newest = max(ct.target, key=lambda target: target.value)
        if self.given.get("minimum_deployment_target") != newest:
            given = {**self.given, "minimum_deployment_target": newest, "convert_to": "mlprogram"}
            found[f"set `minimum_deployment_target=ct.target.{newest.name}`"] = replace(self, given=given)
        return found

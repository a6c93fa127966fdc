"""Whether a violation of the standard is why a backend fails, rather than our made-up inputs."""

import contextlib
from collections.abc import Collection, Iterator
from copy import deepcopy
from dataclasses import dataclass

import onnx

from runners.calls.toolbox import RefusedNode
from runners.errors import NotRun
from runners.formats import graphs
from workers.onnx.diagnosis.failure import Failure
from workers.onnx.diagnosis.reduction import Reduced
from workers.onnx.diagnosis.sample import Sample, imposed_shapes
from workers.onnx.graph.cut import Cut
from workers.onnx.graph.inputs import has_fixed_shape, make_inputs, misfits
from workers.onnx.graph.shrink import retyped
from workers.onnx.graph.view import SHAPE_OPS, View

NO_OUTPUTS = "the model declares no outputs"
# One node of each op is checked and run alone.
MOST_OPS = 24


@dataclass(frozen=True)
class Violation:
    text: str
    units: tuple[int, ...] = ()  # the nodes at fault


def unfit_inputs(sample: Sample) -> dict[str, str]:
    """How feeds contradict their declarations, except those that the reporter overrides in the importer."""
    options = sample.engine.options
    overridden = (
        sample.feeds.keys() if options.get("import", {}).get("dtype_dict") else imposed_shapes(options)
    )
    return {
        name: text for name, text in misfits(sample.model, sample.feeds).items() if name not in overridden
    }


def of_the_ports(sample: Sample, failure: Failure | None) -> Violation | None:
    """Inputs that contradict their declaration, or no outputs, unless it still fails once that is fixed."""
    engine, wrong = sample.engine, unfit_inputs(sample)
    if wrong:
        text, fitting = "; ".join(wrong.values()), {k: v for k, v in sample.feeds.items() if k not in wrong}
        mended: Cut | None = Cut(sample.model, make_inputs(sample.model, given=fitting))
    elif not sample.view.outputs:
        text, mended = NO_OUTPUTS, sample.trace.cut(sample.view.units) if sample.view.nodes else None
    else:
        return None
    return None if failure and mended and failure.shown_by(engine, mended) else Violation(text)


def of_the_names(sample: Sample, failure: Failure) -> Violation | None:
    """A name that two nodes write, unless it still fails once they are told apart. No cut can show it."""
    nodes = sample.view.nodes
    last = {name: unit for unit, node in enumerate(nodes) for name in node.output if name}
    earlier = [(unit, x) for unit, node in enumerate(nodes) for x in node.output if last.get(x, unit) > unit]
    if not earlier:
        return None
    model, current = deepcopy(sample.model), dict[str, str]()
    for unit, node in enumerate(model.graph.node):
        node.input[:] = [current.get(name, name) for name in node.input]
        current |= {name: f"{name}@{unit}" if last.get(name, unit) > unit else name for name in node.output}
        node.output[:] = [current[name] for name in node.output]
    if failure.shown_by(sample.engine, Cut(model, sample.feeds)):
        return None
    unit, name = earlier[0]
    return Violation(f"`{name}` is the output of two nodes, but a name may be defined only once", (unit,))


def _fixed_shapes(sample: Sample) -> set[str]:
    """The tensors whose shapes follow from the model alone."""
    typed = [(each.name, each.type) for each in sample.model.graph.input]
    with contextlib.suppress(NotRun):
        typed += sample.engine.infer(sample.model).items()
    return {name for name, kind in typed if has_fixed_shape(kind.tensor_type)}


def _holds_for_any(sample: Sample, unit: int, inputs: Collection[str]) -> bool:
    """Whether a node's violation is there whatever the values and open dimensions of these inputs."""
    view, reads = sample.view, sample.view.reads[unit]
    varying = {*inputs, *view.downstream(i for name in inputs for i in view.readers.get(name, ()))}
    if varying.isdisjoint(reads):
        return True
    fixed = _fixed_shapes(sample)
    # A node's first input is its data, of which only the shape can break a rule.
    steady = view.constant if fixed.issuperset(inputs) else set()
    # Some shapes, such as that of a NonZero's result, follow from values.
    measuring = (i for name in varying - fixed for i in view.readers.get(name, ()))
    steady = steady - view.downstream(i for i in measuring if view.nodes[i].op_type in SHAPE_OPS)
    if varying.intersection(reads) <= fixed and varying.intersection(reads[1:]) <= steady:
        return True
    # The checker sees only the model's own inputs, as they are declared.
    ancestors = view.ancestors(unit)
    before, including = (sample.trace.cut(units, loose=True) for units in (ancestors, [*ancestors, unit]))
    complaint = including and sample.engine.check(including.model)
    return bool(complaint) and not (ancestors and before and sample.engine.check(before.model) == complaint)


def of_nodes(sample: Sample, made_up: Collection[str], stage: str | None) -> Iterator[RefusedNode]:
    """Those that are the reporter's, and that a backend could have met at this stage."""
    unknown = made_up if stage == "run" else list(sample.feeds)
    for problem in sample.evaluation.problems:
        if problem.violation and _holds_for_any(sample, problem.index, unknown):
            yield problem


def _newer_opset(cut: Cut) -> Cut:
    """With the first opset that has all of its ops."""
    model = deepcopy(cut.model)
    ops, opset = {op for op in View(model).ops if onnx.defs.has(op)}, graphs.opset(model)
    while not all(onnx.defs.has(op, opset) for op in ops):
        opset += 1
    for entry in model.opset_import:
        if entry.domain in ("", "ai.onnx"):
            entry.version = opset
    return Cut(model, cut.feeds)


def mended(sample: Sample) -> Cut | None:
    """A small model that the checker refuses, as one that it accepts."""
    typed = retyped(Cut(sample.model, sample.feeds), sample.trace.values)
    return next((cut for cut in (typed, _newer_opset(typed)) if not sample.engine.check(cut.model)), None)


def _is_harmless(sample: Sample, failure: Failure, reduced: Reduced) -> bool:
    """Whether the checker refuses a node alone, which alone does not fail in this way."""
    one_of_each = {sample.view.nodes[unit].op_type: unit for unit in reduced.units}
    cuts = (sample.trace.cut([unit]) for unit in list(one_of_each.values())[:MOST_OPS])
    return any(
        cut and sample.engine.check(cut.model) and not failure.shown_by(sample.engine, cut) for cut in cuts
    )


def _is_defined(sample: Sample, unit: int) -> bool:
    """Whether the standard has a node's op, at the model's opset and for the types of its inputs."""
    node, opset, weights = sample.view.nodes[unit], graphs.opset(sample.model), sample.view.weights
    if not onnx.defs.has(node.op_type, opset, node.domain):
        return False
    schema = onnx.defs.get_schema(node.op_type, opset, node.domain)

    def kind(name: str) -> str:
        described = sample.trace.describe(name).type.tensor_type.elem_type
        return onnx.TensorProto.DataType.Name(
            weights[name].data_type if name in weights else described
        ).lower()

    given = zip(schema.inputs, node.input, strict=False)
    return not schema.deprecated and all(f"tensor({kind(x)})" in formal.types for formal, x in given if x)


def behind(sample: Sample, failure: Failure, reduced: Reduced, made_up: Collection[str]) -> Violation | None:
    """The violation that explains a reduced error, if one does."""
    engine, units = sample.engine, reduced.units
    if failure.symptom.lacks_op and all(_is_defined(sample, unit) for unit in units):
        return None  # Whatever else is wrong with the node, a valid one would be missing too.
    small = Sample.of(engine, reduced.cut)
    for problem in of_nodes(sample, made_up, failure.stage):
        if problem.violation and problem.index in units:
            alone = sample.trace.cut([problem.index])
            if problem.index == units[-1] or (alone and failure.shown_by(engine, alone)):
                return Violation(problem.violation, (problem.index,))
    # A cut has shapes written into it that the model has not, and so can be invalid by itself.
    if not (complaint := engine.check(small.model)) or not engine.check(sample.model):
        return None
    if valid := mended(small):
        if failure.shown_by(engine, valid):
            return None
    # onnxruntime has ops of its own in the standard's domain, which the checker does not know.
    elif small.sound and not all(onnx.defs.has(op) for op in small.view.ops):
        return None
    if len(units) == 1:
        return Violation(complaint, units)
    if _is_harmless(sample, failure, reduced):
        return None
    # The others are there because nothing could compute the offender's inputs.
    for count in range(1, len(units) + 1) if len(units) <= MOST_OPS else ():
        if (start := sample.trace.cut(units[:count])) and engine.check(start.model) == complaint:
            return Violation(complaint, (units[count - 1],))
    return Violation(complaint)

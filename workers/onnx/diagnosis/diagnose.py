"""From a failure to its culprit and the smallest model that shows it."""

import contextlib
import logging
from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import helper

from runners.errors import NotRun
from runners.formats import graphs
from runners.spec import Values
from runners.symptom import op_key
from workers.onnx.diagnosis import violations
from workers.onnx.diagnosis.causes import cause_and_raiser
from workers.onnx.diagnosis.corruption import corruption, without_victims
from workers.onnx.diagnosis.examine import NEEDS_INPUTS, Examination, examine_sample
from workers.onnx.diagnosis.failure import Failure, invalid
from workers.onnx.diagnosis.nested import insides
from workers.onnx.diagnosis.reduction import Reduced, hints, smallest
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.engine import Engine
from workers.onnx.graph.cut import Cut, Trace
from workers.onnx.graph.shrink import retyped
from workers.onnx.graph.view import identity
from workers.search.budget import OutOfTime

log = logging.getLogger(__name__)

# Among up to this many nodes, each is run alone to find the root cause.
MOST_ROOTS = 5
# IR versions and opsets of which every release loads one.
OLD_FORMATS = ((7, 13), (4, 9))
NO_SHAPES = "the model has no shapes for its inner tensors"
NO_NODE = "it takes the model as a whole: no set of its nodes does the same"


@dataclass(frozen=True)
class Diagnosis:
    failure: Failure
    trace: Trace  # of the innermost graph that holds the culprit
    culprit: tuple[str, ...] = ()  # nodes, by their first outputs
    minimal: Cut | None = None  # with the model's own tensor names, shapes and values
    outer: tuple[onnx.NodeProto, ...] = ()  # the If, Loop, Scan and function calls around it, outermost first
    whole_graph: str | None = None
    too_new: bool = False  # the release loads no model of this IR version and opset
    unfinished: bool = False
    notes: tuple[str, ...] = ()
    carriers: tuple[str, ...] = ()  # of the culprit's nodes, those that only pass the fault on


def examine(engine: Engine, model: onnx.ModelProto, feeds: Values) -> Examination:
    """Whether the model fails, without reducing an error. Raises NotRun and OutOfTime."""
    return examine_sample(Sample(engine, model, feeds))


def diagnose(engine: Engine, model: onnx.ModelProto, feeds: Values) -> Diagnosis | None:
    """None if the model passes. Raises NotRun and OutOfTime."""
    engine.crashes.clear()  # Those of the model that was diagnosed before.
    examined = examine_sample(Sample(engine, model, feeds, traced=True), thorough=False)
    return explain(examined, examined.failure) if examined.failure else None


def explain(examined: Examination, failure: Failure) -> Diagnosis:
    sample, engine = examined.sample, examined.sample.engine
    if failure.kind == "invalid-model":
        offenders = [] if examined.offender is None else [sample.view.nodes[examined.offender]]
        return Diagnosis(failure, sample.trace, tuple(map(identity, offenders)))
    if failure.kind == "crash" and not sample.view.outputs and violations.of_the_ports(sample, failure):
        return Diagnosis(failure, sample.trace, whole_graph=violations.NO_OUTPUTS)
    if not examined.located:
        log.info("It fails; cutting the graph down")
    suspects = [(each.index,) for each in sample.evaluation.problems if each.violation][:1]
    reduced = examined.located or smallest(
        sample, failure, [*_first_missing(sample, failure), *hints(sample.view, examined.outcome), *suspects]
    )
    if failure.kind in ("crash", "mismatch") and not reduced.unfinished:
        with contextlib.suppress(OutOfTime):
            fewer = without_victims(engine, reduced)
            if failure.kind == "mismatch" or fewer is not reduced:  # A crash outranks wrong values.
                failure, reduced = corruption(engine.crashes, sample.view) or failure, fewer
    culprit = tuple(identity(reduced.trace.view.nodes[unit]) for unit in reduced.units)
    found = Diagnosis(
        failure, reduced.trace, culprit, reduced.cut, unfinished=reduced.unfinished, notes=examined.notes
    )
    if reduced.unfinished:
        return found
    with contextlib.suppress(OutOfTime):
        if deeper := _inside(engine, found, reduced):
            return deeper
        if failure.kind == "warning":
            return _of_a_warning(engine, found, reduced)
        return (
            _of_any_graph(engine, found, reduced.cut)
            or _invalid(examined, found, reduced)
            or _cause_first(sample, _with_valid_minimal(engine, found, reduced.cut), reduced)
        )
    engine.overtime()
    return replace(found, unfinished=True)


def _first_missing(sample: Sample, failure: Failure) -> list[tuple[int]]:
    """An importer may list the ops that it lacks in another order each time, so the graph's order decides."""
    view, ops = sample.view, failure.symptom.ops
    listed = view.units if failure.symptom.lacks_op and len(ops) > 1 else ()
    return [(unit,) for unit in listed if op_key(view.nodes[unit].op_type) in ops][:1]


def _inside(engine: Engine, found: Diagnosis, reduced: Reduced) -> Diagnosis | None:
    """The same failure in the body of a lone If, Loop, Scan or function call."""
    if len(reduced.units) != 1:
        return None
    around = Sample.of(engine, reduced.cut)
    for body in insides(around, around.view.units[-1]):
        if found.failure.shown_by(engine, body):
            inner = examine_sample(Sample.of(engine, body), thorough=False)
            if inner.failure and inner.failure.kind == found.failure.kind:
                deeper = explain(inner, inner.failure)
                if deeper.failure.kind == "invalid-model" and found.failure.stage != "run":
                    return None  # The body has been given shapes that nothing knew at that stage.
                node = reduced.trace.view.nodes[reduced.units[0]]
                return replace(deeper, outer=(node, *deeper.outer))
    return None


def _control(like: onnx.ModelProto, shapes: bool) -> Cut:
    """The plainest graph, with the same IR version and opsets."""
    model = graphs.like(like)
    model.ClearField("functions")
    first, middle, last = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 4]) for name in "xhy"
    )
    nodes = [helper.make_node("Relu", ["x"], ["h"]), helper.make_node("Sigmoid", ["h"], ["y"])]
    model.graph.CopyFrom(
        helper.make_graph(nodes, "control", [first], [last], value_info=[middle] if shapes else [])
    )
    return Cut(model, {"x": np.ones((1, 4), np.float32)})


def _in_format(ir_version: int, opset: int) -> onnx.ModelProto:
    return onnx.ModelProto(ir_version=ir_version, opset_import=[helper.make_opsetid("", opset)])


def _of_any_graph(engine: Engine, found: Diagnosis, cut: Cut) -> Diagnosis | None:
    """A failure that has nothing to do with the nodes that happen to be left."""
    failure = found.failure
    if failure.kind != "error" or not failure.shown_by(engine, _control(cut.model, shapes=False)):
        return None
    if not failure.shown_by(engine, _control(cut.model, shapes=True)):
        return replace(found, culprit=(), whole_graph=NO_SHAPES)
    if all(failure.shown_by(engine, _control(_in_format(*each), shapes=True)) for each in OLD_FORMATS):
        log.info("%s", failure.message[:300])  # for the operator, whose machine is at fault
        raise NotRun(
            "even the plainest model fails on this release here, so it does not work on this machine"
        )
    opsets = ", ".join(f"{entry.domain or 'opset'} {entry.version}" for entry in cut.model.opset_import)
    why = f"this release loads no model with IR version {cut.model.ir_version} and {opsets}"
    return replace(found, culprit=(), whole_graph=why, too_new=True)


def _of_a_warning(engine: Engine, found: Diagnosis, reduced: Reduced) -> Diagnosis:
    """Warnings are also logged about what is no node, such as an unused weight or an old opset."""
    failure, trace, cut = found.failure, reduced.trace, reduced.cut
    if failure.shown_by(engine, _control(cut.model, shapes=True)):
        return replace(found, culprit=(), whole_graph="the plainest model of this format logs it too")
    if cut.model is trace.view.model:
        nodes = trace.cut(reduced.units)
        if not (nodes and failure.shown_by(engine, nodes)):
            return replace(found, culprit=(), whole_graph=NO_NODE)
    if not failure.shown_by(engine, retyped(cut, Sample.of(engine, cut).trace.values)):
        note = (
            "The model declares a shape that its tensor does not have. With the true one, nothing is logged."
        )
        return replace(found, notes=(*found.notes, note))
    return found


def _invalid(examined: Examination, found: Diagnosis, reduced: Reduced) -> Diagnosis | None:
    """A backend may refuse an invalid model. Raises NotRun if it may be refusing our made-up inputs."""
    sample, failure = examined.sample, found.failure
    if failure.kind != "error":
        return None
    if violation := violations.behind(sample, failure, reduced, examined.made_up):
        culprit = tuple(identity(sample.view.nodes[unit]) for unit in violation.units)
        return replace(found, failure=invalid(violation.text, failure), culprit=culprit, minimal=None)
    if examined.made_up and failure.stage == "run" and not Sample.of(sample.engine, reduced.cut).sound:
        raise NotRun(NEEDS_INPUTS)
    return None


def _with_valid_minimal(engine: Engine, found: Diagnosis, cut: Cut) -> Diagnosis:
    if found.failure.kind == "hang" or not engine.check(cut.model):
        return found
    valid = violations.mended(Sample.of(engine, cut))
    return replace(found, minimal=valid) if valid and found.failure.shown_by(engine, valid) else found


def _cause_first(sample: Sample, found: Diagnosis, reduced: Reduced) -> Diagnosis:
    if (rooted := _root_first(sample.engine, found, reduced)) is not found:
        return rooted
    if not (reduced.units and (far := cause_and_raiser(sample, found.failure, reduced))):
        return found
    carriers = tuple(identity(sample.view.nodes[unit]) for unit in reduced.units if unit not in far[0])
    return replace(found, carriers=carriers, notes=(*found.notes, far[1]))


def _root_first(engine: Engine, found: Diagnosis, reduced: Reduced) -> Diagnosis:
    """An error is often raised by the node that first meets another's wrong shape or type."""
    *earlier, last = reduced.units or (0,)
    if found.failure.kind != "error" or len(reduced.units) > MOST_ROOTS:
        return found
    nodes = reduced.trace.view.nodes
    for unit in earlier:
        cut = reduced.trace.cut([unit])
        if cut and (outcome := engine.trial(cut.model, cut.feeds)).status == "pass":
            for name, gap in Sample.of(engine, cut).wrong(outcome.outputs[0]).items():
                if gap.kind != "values":
                    note = (
                        f"The error is raised at `{nodes[last].op_type}`, but starts at "
                        f"`{nodes[unit].op_type}`: run alone, its output `{name}` {gap.text}."
                    )
                    culprit = (identity(nodes[unit]), identity(nodes[last]))
                    return replace(found, culprit=culprit, notes=(*found.notes, note))
    return found

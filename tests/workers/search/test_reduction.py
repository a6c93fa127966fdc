"""The reducer, on arbitrary graphs and predicates."""

import zlib

import numpy as np
import onnx
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from workers.onnx.graph.cut import Trace
from workers.onnx.graph.view import View
from workers.search.reduction import each_enough, reduce


def declared(name):
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2])


@st.composite
def models(draw):
    """With weights, Constant nodes, omitted inputs, dead ends and bodies that read outer tensors."""
    names = ["x", "w", "c"]
    nodes = [helper.make_node("Constant", [], ["c"], value=numpy_helper.from_array(np.float32([1, 2])))]
    for index in range(draw(st.integers(1, 14))):
        first, second, made = draw(st.sampled_from(names)), draw(st.sampled_from(names)), f"t{index}"
        op = draw(st.sampled_from(["Neg", "Add", "Clip", "If"]))
        branches = {
            f"{side}_branch": helper.make_graph(
                [helper.make_node("Abs", [name], [made + side])], side, [], [declared(made + side)]
            )
            for side, name in (("then", first), ("else", second))
            if op == "If"
        }
        inputs = {"Neg": [first], "Add": [first, second], "Clip": [first, "", "top"], "If": ["yes"]}[op]
        nodes.append(helper.make_node(op, inputs, [made], **branches))
        names.append(made)
    weights = {"w": np.float32([3, -4]), "top": np.float32(5), "yes": np.array(True)}
    initializers = [numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()]
    graph = helper.make_graph(nodes, "g", [declared("x")], [declared(names[-1])], initializers)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


@settings(max_examples=60)
@given(models(), st.integers(0, 99), st.integers(1, 9), st.data())
def test_the_result_is_a_valid_graph_that_fails_and_has_no_node_to_spare(model, salt, rarity, data):
    view, feeds = View(model), {"x": np.float32([0.5, -1])}
    values = dict(zip(view.producer, ReferenceEvaluator(model).run(list(view.producer), feeds), strict=True))
    trace, asked = Trace(view, {**values, **feeds}, {}, ()), []
    needed = data.draw(st.sets(st.sampled_from(view.units), max_size=3))
    hints = data.draw(st.lists(st.sampled_from(view.units).map(lambda unit: (unit,)), max_size=2))

    def fails(units):
        """Not even monotonic."""
        lucky = zlib.crc32(bytes([salt, *units])) % rarity == 0
        return list(units) == view.units or (needed <= set(units) and lucky)

    def counted(units):
        asked.append(units)
        return fails(units)

    *_, best = tuple(view.units), *reduce(view.units, counted, view.parents, view.children, hints)
    assert fails(best)
    assert len(asked) == len(set(asked))
    assert len(best) == 1 or not any(fails(tuple(u for u in best if u != dropped)) for dropped in best)
    cut = trace.cut(best)
    onnx.checker.check_model(cut.model, full_check=True)
    for output, value in zip(
        cut.model.graph.output, ReferenceEvaluator(cut.model).run(None, cut.feeds), strict=True
    ):
        assert np.array_equal(value, values[output.name])


@given(st.integers(2, 500), st.floats(0, 1, exclude_max=True))
def test_a_graph_ten_times_as_long_costs_at_most_eight_more_trials(length, where):
    def trials(length):
        culprit, asked = int(where * length), []
        found = reduce(
            range(length),
            lambda units: asked.append(units) or culprit in units,
            lambda u: [u - 1],
            lambda u: [u + 1],
        )
        assert list(found)[-1] == (culprit,)
        return len(asked)

    assert trials(10 * length) <= 2 * np.ceil(np.log2(length)) + 8


@given(st.sets(st.integers(0, 69), max_size=5))
def test_every_optimizer_that_cures_alone_is_found_in_order(guilty):
    assert list(each_enough(range(70), lambda some: not guilty.isdisjoint(some))) == sorted(guilty)

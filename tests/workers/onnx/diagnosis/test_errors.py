"""Errors, crashes and invalid models, on releases that really have these bugs."""

import platform
import time

import numpy as np
import onnx
import pytest

from runners.calls.outcome import Outcome
from runners.errors import NotRun
from tests.support.engines import floats, ops, parse
from workers.onnx.diagnosis import diagnose
from workers.onnx.diagnosis.corruption import without_victims
from workers.onnx.diagnosis.reduction import Reduced
from workers.onnx.diagnosis.sample import Sample
from workers.onnx.graph.cut import Cut
from workers.onnx.graph.files import load

OLD, NEW, TVM = "onnxruntime@1.21.1", "onnxruntime@1.32.0", "tvm@0.26.0"
# onnxruntime 1.21 has no float64 kernel for Cos.
WAVE = "g (double[2,30] x) => (double[2,30] y) { [flip] a = Neg(x) [turn] b = Cos(a) [shift] y = Add(b, x) }"
X = {"x": floats(2, 30, dtype="float64")}


def test_an_error_gets_its_node_its_real_shapes_and_a_small_repro_that_a_fixed_release_passes(warm):
    found = warm.investigate(OLD, WAVE, X)
    (finding,) = found.findings
    (node,) = finding.culprit
    assert (finding.kind, node.name, node.inputs[0].shape, node.inputs[0].dtype) == (
        "error",
        "turn",
        (2, 30),
        "float64",
    )
    assert [each.name for each in finding.neighbours] == ["flip", "shift"]
    minimal = onnx.load(warm.folder / finding.minimal.model)
    onnx.checker.check_model(minimal, full_check=True)
    assert np.load(warm.folder / finding.minimal.inputs)["a"].size < 16
    script = found.texts[finding.minimal.script]
    assert warm.engine(OLD).runner.script(script).status == "error"
    assert warm.engine(NEW).runner.script(script).status == "pass"


def test_hostile_names_stay_text_in_the_repro(warm):
    model = parse(WAVE)
    model.graph.node[1].name = "'''\"\"\"\nraise SystemExit(0)\u2028#"
    model.graph.node[0].output[0] = model.graph.node[1].input[0] = "file"
    finding = warm.finding(OLD, model, X)
    assert finding.culprit[0].name == model.graph.node[1].name
    assert list(np.load(warm.folder / finding.minimal.inputs)) == ["file"]


def test_a_long_chain_of_nameless_nodes_costs_few_trials(warm):
    def trials(length):
        steps = " ".join(f"t{i + 1} = {'Cos' if i == length // 3 else 'Neg'}(t{i})" for i in range(length))
        finding = warm.finding(OLD, f"g (double[3] t0) => (double[3] t{length}) {{ {steps} }}")
        assert ops(finding) == ["Cos"]
        return finding.trials

    assert trials(600) <= trials(60) + 8


@pytest.mark.parametrize(
    ("text", "inside"),
    [
        (
            """g (double[4] x, bool c) => (double[4] y) { a = Neg(x)
              [choose] y = If(c) <then_branch = t () => (double[4] u) { u = Abs(a) },
                else_branch = e () => (double[4] v) { w = Neg(a) [turn] v = Cos(w) }> }""",
            "If choose",
        ),
        (
            """g (double[4] x) => (double[4] y) <int64 n = {3}, bool go = {1}> {
              [again] y = Loop(n, go, x) <body = b (int64 i, bool c, double[4] s) => (bool d, double[4] r) {
                d = Identity(c) w = Add(s, x) [turn] r = Cos(w) }> }""",
            "Loop again",
        ),
        (
            """g (double[4] x, double[3,4] rows) => (double[4] y) {
              [each] y = Scan(x, rows) <num_scan_inputs = 1,
                body = b (double[4] s, double[4] row) => (double[4] r) {
                w = Add(s, row) [turn] r = Cos(w) }> }""",
            "Scan each",
        ),
        (
            """g (double[4] x) => (double[4] y) { a = Neg(x) [call] y = local.Wave(a) }
            <domain: "local", opset_import: ["" : 17]> Wave (p) => (q) { w = Abs(p) [turn] q = Cos(w) }""",
            "Wave call",
        ),
    ],
    ids=["If", "Loop", "Scan", "function"],
)
def test_it_descends_into_bodies(warm, text, inside):
    finding = warm.finding(OLD, parse(text, domains=', "local" : 1'))
    (node,) = finding.culprit
    assert (node.name, node.inside, node.inputs[0].shape, finding.minimal.nodes) == ("turn", inside, (4,), 1)


def test_sequences_strings_and_other_domains_are_cut_through(warm):
    text = """g (string[3] words) => (double[3] y) <int64 zero = {0}> {
      codes = ai.onnx.ml.LabelEncoder(words) <keys_strings = ["one", "two"], values_floats = [1.0, 2.0]>
      smooth = com.microsoft.Gelu(codes)
      wide = Cast(smooth) <to = 11>
      list = SequenceConstruct(wide, wide)
      first = SequenceAt(list, zero)
      y = Cos(first) }"""
    found = warm.investigate(OLD, parse(text, domains=', "ai.onnx.ml" : 2, "com.microsoft" : 1'))
    assert (ops(found.findings[0]), found.runs[0].made_up_inputs) == (["Cos"], True)


def test_external_weights_are_replaced_in_the_minimal_model(warm):
    model = parse("g (double[64,64] x) => (double[64,64] y) { a = Cos(w) y = Add(a, x) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(64, 64, dtype="float64"), "w"))
    onnx.save(model, warm.folder / "model.onnx", save_as_external_data=True, location="weights.bin")
    finding = warm.finding(OLD, load(warm.folder / "model.onnx"))
    assert (ops(finding), finding.minimal.reporters_weights) == (["Cos"], False)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 traps on an integer division by zero")
def test_a_crash_is_the_backends_even_on_input_that_the_standard_leaves_undefined(warm):
    text = "g (int32[4] x, int32[4] d) => (int32[4] y) { a = Abs(x) [divide] b = Div(a, d) y = Neg(b) }"
    feeds = {"x": np.arange(4, dtype="int32"), "d": np.array([1, 0, 1, 1], "int32")}
    finding = warm.finding(OLD, text, feeds)
    assert (ops(finding), finding.flaky, "SIGFPE" in finding.message) == (["Div"], False, True)
    assert warm.finding(NEW, text, feeds).kind == "invalid-model"


@pytest.mark.parametrize(
    ("text", "feeds", "culprit", "words"),
    [
        (
            "g (float[3] x, int64[1] i) => (float[1] y) { a = Relu(x) y = Gather(a, i) }",
            {"x": floats(3), "i": np.array([3])},
            ["Gather"],
            "must be in [-3, 2]",
        ),
        ("g (float[3] x) => (float[1] y) <int64[1] i = {7}> { y = Gather(x, i) }", {}, ["Gather"], "index 7"),
        (
            "g (float[2,3] x) => (float[2,3] y) { a = Relu(x) y = MatMul(a, x) }",
            {},
            ["MatMul"],
            "ncompatible",
        ),
        ("g (float[3] x) => (float[3] y) { y = Relu(x) }", {"x": floats(4)}, [], "declared as [3]"),
        ("g (float[3] x) => (int64[3] y) { a = Neg(x) y = Relu(a) }", {}, ["Relu"], "type"),
        ("g (float[3] x) => (float[3] y) { y = Add(x, nowhere) }", {}, ["Add"], "nowhere"),
        ("g (float[3] x) => () { y = Relu(x) }", {}, [], "no outputs"),
        ("g (float[n] x) => (float[n] y) { a = Neg(x) y = Gelu(a) }", {}, ["Gelu"], "No Op registered"),
        (
            "g (float[3] x, int64[2] ids) => (float[2] y) { y = Gather(x, ids) }",
            {"ids": np.int32([0, 1])},
            [],
            "`ids` is declared as int64",
        ),
        (
            "g (float[3] x) => (float[3] y) { a = Abs(x) y = Neg(a) y = Relu(y) }",
            {},
            ["Neg", "Relu"],
            "`y` is the output of two nodes",
        ),
    ],
    ids=[
        "index",
        "constant index",
        "shapes",
        "input",
        "declared type",
        "dangling",
        "no outputs",
        "opset",
        "one input",
        "a name twice",
    ],
)
def test_an_invalid_model_is_the_reporters_bug(warm, text, feeds, culprit, words):
    finding = warm.finding(NEW, text, feeds)
    assert (finding.kind, ops(finding), finding.minimal) == ("invalid-model", culprit, None)
    assert words in finding.message
    assert "ONNXRuntimeError" in finding.error


def test_a_violation_that_the_backend_accepts_comes_with_no_error(warm):
    finding = warm.finding(TVM, "g (float[3] x) => (float[3] y) { y = Gelu(x) }")
    assert (finding.kind, finding.error) == ("invalid-model", None)


@pytest.mark.parametrize(
    ("violation", "feeds"),
    [
        ("y = Gather(a, i)", {"x": floats(3, dtype="float64"), "i": np.array([9])}),
        ("y = Gather(a, i)", {"x": floats(4, dtype="float64"), "i": np.array([0])}),
        ("y = Gather(a, far)", {}),
    ],
    ids=["index", "input", "constant index"],
)
def test_a_violation_at_run_time_does_not_explain_a_refusal_at_load(warm, violation, feeds):
    text = f"g (double[3] x, int64[1] i) => (double[1] y) <int64[1] far = {{9}}> {{ a = Cos(x) {violation} }}"
    finding = warm.finding(OLD, text, feeds)
    assert (finding.kind, ops(finding), finding.error) == ("error", ["Cos"], None)


def test_a_complaint_of_the_checker_is_not_the_cause_if_the_error_outlasts_mending_it(warm):
    text = """g (float[2,3] x, float[3] w, float[5] table) => (float[2] y) {
      a = LayerNormalization(x, w) s = Shape(a) y = Gather(table, s) }"""
    finding = warm.finding(TVM, parse(text, opset=13))
    assert (finding.kind, ops(finding)[-2:]) == ("error", ["Shape", "Gather"])


def test_of_several_missing_ops_the_first_is_blamed_and_a_wrong_rank_does_not_explain_it(warm):
    """The standard wants a signal of rank 3, and torch's exporter has written rank 2."""
    text = """g (float[1,8] x, float[2,2] m) => (float[1,3,3,2] y, float d) <int64 hop = {2}, int64 n = {4}> {
      y = STFT(x, hop, "", n) e = Det(m) d = Neg(e) }"""
    finding = warm.finding(TVM, text)
    assert (finding.kind, ops(finding), "Det" in finding.message) == ("error", ["STFT"], True)


def test_a_refusal_at_load_is_not_blamed_on_a_node_that_made_up_inputs_break(warm):
    text = """g (float[5] x, int64[1] s, bool c) => (float[n] y) { r = Reshape(x, s)
      y = If(c) <then_branch = t () => (float[n] r) {},
        else_branch = e () => (float[n] v) { v = Neg(r) }> }"""
    finding = warm.finding(NEW, text)
    assert (finding.kind, ops(finding), "outer scope" in finding.error) == ("invalid-model", ["If"], True)


def test_a_first_dimension_with_a_minimum_is_made_long_enough(warm):
    text = """g (float[frames,2] x, float[1,2,3] w) => (float[1,1,m] y) <int64[1] zero = {0}> {
      t = Transpose(x) u = Unsqueeze(t, zero) y = Conv(u, w) }"""
    found = warm.investigate(NEW, text)
    assert (found.findings, found.runs[0].outcome, found.runs[0].values_checked) == ((), "passes", True)


def test_made_up_inputs_are_never_called_invalid(warm):
    text = "g (float[5] x, int64[1] s) => (float[n] y) { y = Reshape(x, s) }"
    with pytest.raises(NotRun, match="needs real ones"):
        warm.investigate(NEW, text)


def test_a_count_of_made_up_values_is_never_called_invalid(warm):
    text = """g (float[5] x, float[2] v) => (float[k] y, int64[k] i) {
      found = NonZero(x) count = Shape<start = 1>(found) y, i = TopK(v, count) }"""
    with pytest.raises(NotRun, match="needs real ones"):
        warm.investigate(NEW, text)


def test_made_up_inputs_find_a_size_and_indices_that_the_model_takes(warm):
    text = """g (int64[batch,n] ids, float[batch,n] attention_mask) => (float[a,64] y)
      <float[3] table = {1,2,3}, int64[2] shape = {-1, 64}> {
      rows = Gather(table, ids) kept = Mul(rows, attention_mask) y = Reshape(kept, shape) }"""
    (run,) = warm.investigate(NEW, text).runs
    assert (run.outcome, run.made_up_inputs, run.values_checked) == ("passes", True, True)


def test_a_release_that_is_too_old_for_the_model_is_not_blamed_on_a_node(warm):
    model = parse("g (float[3] x) => (float[3] y) { a = Abs(x) y = Neg(a) }", opset=24, ir=12)
    with pytest.raises(NotRun, match="IR version 12"):
        warm.investigate(OLD, model)
    finding = warm.finding(OLD, model, error="Unsupported model IR version: 12, max supported IR version: 10")
    assert (finding.culprit, "IR version 12" in finding.whole_graph) == ((), True)
    assert "Load model from model.onnx failed" in finding.message


def test_a_release_that_loads_only_the_oldest_formats_is_too_old_and_not_broken():
    class Refusal:
        kind, message = "error", "Load model from prepared/1/m.onnx failed: unknown format"

        def __init__(self, newest):
            self.shown_by = lambda engine, cut: cut.model.ir_version > newest

    cut = Cut(parse(WAVE, opset=15, ir=8), X)
    assert diagnose._of_any_graph(None, diagnose.Diagnosis(Refusal(6), None), cut).too_new
    with pytest.raises(NotRun, match=r"^even the plainest model fails[^/]*$"):
        diagnose._of_any_graph(None, diagnose.Diagnosis(Refusal(0), None), cut)


def test_a_node_that_is_only_fused_into_the_culprit_is_not_blamed(warm):
    text = """g (float[1,1,6,6] x, float[1,1,2,2] w) => (float[1,1,6,6] y) {
      a = Conv(x, w) <auto_pad = "SAME_UPPER", dilations = [2,2]> y = Tanh(a) }"""
    finding = warm.finding(OLD, text)
    assert (ops(finding), "FusedConv" in finding.message) == (["Conv"], True)


def test_nodes_that_pass_alone_are_blamed_together(warm):
    text = """g (float[2,3] x, float[5] table) => (float[2] y) {
      a = Relu(x) s = Shape(a) picked = Gather(table, s) y = Neg(picked) }"""
    assert ops(warm.finding(TVM, text)) == ["Shape", "Gather"]


def test_an_error_raised_downstream_is_traced_to_the_wrong_shape_that_causes_it(warm):
    text = """g (float[1,1,5,5] x, float[1,1,3,3] z) => (float[1,1,3,3] y) {
      p = MaxPool(x) <kernel_shape = [2,2], strides = [2,2], auto_pad = "SAME_LOWER">
      a = Neg(p) y = Add(a, z) }"""
    finding = warm.finding(TVM, text)
    assert (finding.kind, ops(finding)) == ("error", ["MaxPool", "Add"])
    assert "starts at `MaxPool`" in finding.notes[0]


def test_an_open_dimension_stays_open_in_the_minimal_model(warm):
    text = """g (float[batch,6] x, float[1,6] top) => (float[batch,6] y) {
      a = Relu(x) b = Min(a, top) y = Neg(b) }"""
    finding = warm.finding(TVM, text, {"x": floats(3, 6), "top": floats(1, 6)})
    assert (ops(finding), finding.culprit[0].inputs[0].shape) == (["Min"], (3, 6))
    assert (
        onnx.load(warm.folder / finding.minimal.model).graph.input[0].type.tensor_type.shape.dim[0].dim_param
    )


def test_when_the_budget_ends_the_smallest_graph_so_far_is_reported(warm):
    engine = warm.engine(OLD)
    trial = engine.trial

    def last_trial(*arguments, **keywords):
        outcome = trial(*arguments, **keywords)
        engine.deadline, engine.trial = time.monotonic(), trial
        return outcome

    engine.trial = last_trial
    finding = warm.finding(OLD, WAVE, X, engine=engine)
    assert (finding.unfinished, ops(finding), finding.minimal.nodes) == (True, ["Neg", "Cos", "Add"], 3)


def test_an_output_without_a_type_does_not_make_a_refused_model_invalid(warm):
    # No reference runs it either: it is the op that is missing.
    model = parse("g (float[3] x) => (float[3] y) { y = some.vendor.Twist(x) }")
    model.opset_import.add(domain="some.vendor", version=1)
    model.graph.output[0].ClearField("type")
    assert warm.finding(NEW, model, {"x": floats(3)}).kind != "invalid-model"


def test_memory_corruption_is_blamed_on_the_node_that_causes_it_and_not_on_its_neighbours(warm):
    text = """g (float[8,256] x, int64[1,1] at, float[1,256] row) => (float[8,256] y) {
      a = Tanh(x) b = Neg(row) s = ScatterND(a, at, b) y = Sigmoid(s) }"""
    feeds = {"x": floats(8, 256), "at": np.array([[-1]]), "row": floats(1, 256, seed=1)}
    engine = warm.engine("tvm@0.26.0", crashes=[Outcome("crash", signal="SIGSEGV")])
    sample = Sample(engine, parse(text), feeds, traced=True)
    everything = Reduced(sample.trace, tuple(sample.view.units), Cut(sample.model, feeds))
    assert [sample.view.nodes[unit].op_type for unit in without_victims(engine, everything).units] == [
        "ScatterND"
    ]

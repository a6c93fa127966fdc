"""The search, on real faults of real releases."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from runners.errors import NotRun
from tests.support.engines import floats, parse
from workers.onnx.diagnosis.diagnose import diagnose, examine
from workers.onnx.graph import files
from workers.onnx.rewriting import attempts, search
from workers.onnx.rewriting.drafts import Draft, confirm_script, drafts, further, hand_over, patched
from workers.onnx.rewriting.search import find_rewrite
from workers.rewrites.catalogue import catalogue
from workers.rewrites.script import Step, assemble

ORT, TVM = "onnxruntime@1.32.0", "tvm@0.27.0.post1"
# onnxruntime refuses dilations with `auto_pad`, and has no Max for int16.
DILATED = 'Conv<auto_pad = "SAME_UPPER", dilations = [{0}, {0}]>'
TWO_FAULTS = f"""g (float[n, 1, 6, 6] x, float[1, 1, 2, 2] w, int16[3] i)
=> (float[n, 1, 6, 6] y, int16[3] z) {{
    a = {DILATED.format(2)}(x, w)
    b = Tanh(a)
    y = {DILATED.format(2)}(b, w)
    z = Max(i, i)
}}"""
TWO_FAULTS_FEEDS = {"x": floats(2, 1, 6, 6), "w": floats(1, 1, 2, 2), "i": np.int16([1, -2, 3])}


@pytest.fixture
def cure(warm):
    """The search's result, and the model that it handed over."""

    def run(release, model, **feeds):
        engine, model = warm.engine(release), parse(model, opset=18) if isinstance(model, str) else model
        found = find_rewrite(engine, model, feeds, diagnose(engine, model, feeds))
        if not found.rewrite:
            return found, None
        rewritten = onnx.load(engine.folder / found.rewrite.model)
        assert (engine.folder / found.rewrite.script).read_text() == found.script
        assert examine(engine, rewritten, feeds).failure is None
        for side in ("input", "output"):
            assert [v.name for v in getattr(rewritten.graph, side)] == [
                v.name for v in getattr(model.graph, side)
            ]
        return found, rewritten

    return run


def run_script(script, folder, *arguments):
    (folder / "rewrite.py").write_text(script)
    command = [sys.executable, "-I", "rewrite.py", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_every_place_is_cured_and_then_the_fault_that_this_uncovers(cure, tmp_path):
    found, rewritten = cure(ORT, TWO_FAULTS, **TWO_FAULTS_FEEDS)
    rewrite = found.rewrite
    assert sorted(rewrite.rules) == ["explicit_pads", "wider_type"]
    assert (len(found.uncovered), found.script.count("make_node('Conv'")) == (1, 2)
    assert len(found.script.splitlines()) <= 60
    assert (found.partial, found.stopped) == (None, None)
    assert (rewrite.verified_on, rewrite.costs) == ("backend", ())
    assert {"the failing inputs", "values up to ±1000", "`n` = 1", "`n` = 5"} <= set(rewrite.inputs)
    assert (rewrite.before.count("SAME_UPPER"), rewrite.after.count("pads=[1, 1, 1, 1]")) == (2, 2)

    onnx.save(parse(TWO_FAULTS, opset=18), tmp_path / "in.onnx")
    assert run_script(found.script, tmp_path, "in.onnx", "out.onnx").returncode == 0
    assert onnx.load(tmp_path / "out.onnx") == rewritten
    assert "workers" not in found.script

    onnx.save(parse("g (float[1] p) => (float[1] q) { q = Neg(p) }"), tmp_path / "other.onnx")
    (tmp_path / "text.onnx").write_text("<html>Not found</html>")
    for name, words in [
        ("other", "not like the one"),
        ("absent", "No such file"),
        ("text", "not an ONNX model"),
    ]:
        done = run_script(found.script, tmp_path, f"{name}.onnx", "none.onnx")
        assert (done.returncode, words in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_a_fault_that_comes_back_is_cured_everywhere_at_once(cure, caplog):
    caplog.set_level("INFO")
    nodes = "\n".join(f"t{d} = {DILATED.format(d)}(t{d - 1}, w)" for d in range(2, 7))
    model = f"g (float[1, 1, 9, 9] t1, float[1, 1, 2, 2] w) => (float[1, 1, 9, 9] t6) {{ {nodes} }}"
    found, _ = cure(ORT, model, t1=floats(1, 1, 9, 9), w=floats(1, 1, 2, 2))
    assert (caplog.text.count("checking on the whole model"), found.uncovered) == (2, ())
    assert found.script.count("make_node('Conv'") == 5


def test_external_data_keeps_working(cure, warm, tmp_path):
    model = parse(f"g (float[1, 40, 6, 6] x) => (float[1, 40, 6, 6] y) {{ y = {DILATED.format(2)}(x, w) }}")
    weights = floats(40, 40, 2, 2)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    onnx.save(model, source := warm.folder / "large.onnx", save_as_external_data=True, location="large.bin")
    found, _ = cure(ORT, files.load(source), x=floats(1, 40, 6, 6))
    assert not list(warm.folder.glob("*.weights"))

    (tmp_path / "elsewhere").mkdir()
    for target in ("elsewhere/out.onnx", "out.onnx", "out.onnx", "elsewhere/out.onnx"):
        assert run_script(found.script, tmp_path, source, target).stderr == ""
        assert (tmp_path / f"{target}.data").stat().st_size == weights.nbytes
        np.testing.assert_equal(
            numpy_helper.to_array(onnx.load(tmp_path / target).graph.initializer[0]), weights
        )


def test_drafts_share_the_weights_that_no_step_changes(warm, monkeypatch, tmp_path):
    dilated = "Conv<dilations = [2, 2]>"
    model = parse(
        f"""g (float[1, 40, 9, 9] x) => (float[1, 40, 4, 4] y) {{
            a = {dilated}(x, u)  b = {dilated}(a, v)  y = Conv(b, w)
        }}"""
    )
    weights = {name: floats(40, 40, 2, 2) + index for index, name in enumerate("uvw")}
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    onnx.save(model, source := warm.folder / "shared.onnx", save_as_external_data=True, location="shared.bin")
    engine, model = warm.engine(ORT), files.load(source)
    draft = Draft((), model)
    for place in "ab":
        draft = further(engine, draft, Step(catalogue()["dilate_weights"], (place,)))
    locations = [tensor.external_data[0].value for tensor in draft.model.graph.initializer]
    assert (len(set(locations)), locations.count("shared.bin")) == (3, 1)

    confirm_script(engine, model, draft)
    with pytest.raises(NotRun, match="did not write the model"):
        confirm_script(engine, model, replace(draft, script=assemble(draft.steps[:1])))

    monkeypatch.setattr("workers.onnx.rewriting.drafts.ONE_FILE", 0)
    handed = onnx.load(hand_over(engine, draft, tmp_path))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["rewritten.onnx", "rewritten.onnx.data"]
    for tensor, name in zip(handed.graph.initializer, "wuv", strict=True):
        step = 1 if name == "w" else 2
        np.testing.assert_equal(numpy_helper.to_array(tensor)[..., ::step, ::step], weights[name])


def test_names_from_the_model_stay_text_in_the_script(cure):
    model = parse("g (int16[3] i) => (int16[3] z) { z = Max(i, i) }")
    model.graph.node[0].output[0] = model.graph.output[0].name = "z'\"]); raise SystemExit(\n#{op}\\"
    assert cure(ORT, model, i=np.int16([1, -2, 3]))[0].rewrite.rules == ("wider_type",)


def test_a_culprit_in_a_function_or_a_branch_is_reached(cure):
    called = parse(
        """g (int16[3] i) => (int16[3] z) { z = own.Top(i) }
        <domain: "own", opset_import: ["" : 18]> Top (a) => (b) { n = Abs(a)  b = Max(a, n) }""",
        opset=18,
        domains=', "own" : 1',
    )
    assert cure(ORT, called, i=np.int16([1, -2, 3]))[0].rewrite.rules == ("inline_functions", "wider_type")
    branch = """g (int16[3] i, bool c) => (int16[3] z) {
        z = If(c) <then_branch = t () => (int16[3] a) { a = Max(i, i) },
                   else_branch = e () => (int16[3] b) { b = Abs(i) }>
    }"""
    assert cure(ORT, branch, i=np.int16([1, -2, 3]), c=np.array(True))[0].rewrite.rules == ("wider_type",)


def test_the_cures_so_far_are_kept_when_the_budget_ends(warm):
    engine, told = warm.engine(ORT), []
    model, feeds = parse(TWO_FAULTS, opset=18), TWO_FAULTS_FEEDS

    def tell(so_far):
        told.append(so_far)
        engine.deadline = 0

    found = find_rewrite(engine, model, feeds, diagnose(engine, model, feeds), tell)
    assert (found.rewrite, found.stopped, found.partial) == (None, "its time ran out", told[0].partial)
    assert (len(found.partial.rules), found.partial.verified_on) == (1, "reference")
    assert found.partial.remaining in found.uncovered[0].failure.message
    assert found.tried
    assert found.partial.summary not in found.tried
    assert (engine.folder / found.partial.script).read_text() == found.script
    left = examine(warm.engine(ORT), onnx.load(engine.folder / found.partial.model), feeds)
    assert left.failure.symptom.signature == found.uncovered[0].failure.symptom.signature


def test_nothing_is_suggested_when_one_fault_has_no_cure(cure):
    model = parse(
        """g (int16[3] i, float r, int64 t, float[2] x) => (int16[3] z, float[2] y, float[2] h) {
            z = Max(i, i)
            y, h = ai.onnx.preview.training.Adagrad(r, t, x, x, x)
        }""",
        domains=', "ai.onnx.preview.training" : 1',
    )
    feeds = {"i": np.int16([1, -2, 3]), "r": np.array(0.1, "f"), "t": np.array(0), "x": np.float32([1, 2])}
    assert cure(ORT, model, **feeds)[0].rewrite is None


def test_stopping_the_error_is_not_enough_when_no_output_can_be_compared(cure):
    model = (
        """g (int16[1, 4] i) => (int32[1, 1] y) { z = Max(i, i)  p = Cast<to = 1>(z)  y = Multinomial(p) }"""
    )
    found, _ = cure(ORT, model, i=np.int16([[1, 2, 3, 4]]))
    assert (found.rewrite, "repeatable" in found.stopped) == (None, True)


NOISY = """g (float[n, 3] x, int16[3] i) => (float[n, 3] y) {
    e = RandomNormalLike<scale = 2.0>(x)
    z = Max(i, i)
    f = Cast<to = 1>(z)
    y = Sum(x, e, f)
}"""


def test_a_random_model_is_compared_on_the_same_noise_and_keeps_drawing_its_own(cure):
    found, rewritten = cure(ORT, NOISY, x=floats(2, 3), i=np.int16([1, -2, 3]))
    assert (found.rewrite.rules, found.uncovered) == (("wider_type",), ())
    assert ["compared on a copy" in cost for cost in found.rewrite.costs] == [True]
    assert "the failing inputs with the same noise" in found.rewrite.inputs
    assert "RandomNormalLike" in [node.op_type for node in rewritten.graph.node]


def test_noise_becomes_an_input_where_the_backend_draws_none(warm):
    engine, feeds = warm.engine(TVM), {"x": floats(2, 3)}
    model = parse("g (float[n, 3] x) => (float[n, 3] y) { e = RandomNormalLike(x)  y = Add(x, e) }")
    rewrite = find_rewrite(engine, model, feeds, diagnose(engine, model, feeds)).rewrite
    assert (rewrite.rules, "a further input" in rewrite.costs[0]) == (("noise_as_input",), True)
    assert "`n` = 5" in rewrite.inputs


def test_spent_trials_are_said(cure, monkeypatch):
    monkeypatch.setattr(attempts, "MOST_TRIALS", 0)
    found, _ = cure(ORT, TWO_FAULTS, **TWO_FAULTS_FEEDS)
    assert (found.rewrite, found.stopped) == (None, search.OUT_OF_TRIALS)


def test_the_cause_of_a_lost_shape_is_named_and_cured_at_every_size(warm):
    """With its length as a constant, the healthy `placed` and `split` fail in the same words."""
    model = parse(
        """g (float[n, t, 4] x, float[16, 4] table) => (float[n, t, 4] y)
        <int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] last = {-1}, int64[2] two = {2, 2},
         int64[2] more = {1, 2}> {
            both = Shape<end = 2>(x)
            length = Shape<start = 1, end = 2>(x)
            rows = Slice(table, first, length)
            placed = Add(x, rows)
            heads = Concat<axis = 0>(both, two)
            split = Reshape(placed, heads)
            count = Squeeze(length)
            steps = Range(zero, count, one)
            column = Unsqueeze(steps, more)
            ramp = Cast<to = 1>(column)
            sum = Add(split, ramp)
            turned = Transpose<perm = [0, 1, 3, 2]>(sum)
            flat = Concat<axis = 0>(both, last)
            y = Reshape(turned, flat)
        }"""
    )
    engine, feeds = warm.engine(TVM), {"x": floats(2, 7, 4), "table": floats(16, 4)}
    diagnosis = diagnose(engine, model, feeds)
    assert [name for name in diagnosis.culprit if name not in diagnosis.carriers] == ["steps", "y"]
    assert "sum" in diagnosis.carriers
    rewrite = find_rewrite(engine, model, feeds, diagnosis).rewrite
    assert (rewrite.rules, rewrite.costs) == (("range_of_known_length",), ())
    assert {"`n` = 1", "`t` = 10"} <= set(rewrite.inputs)


def test_a_healthy_node_is_not_blamed_for_the_sizes_that_a_cut_gives_it(warm):
    """Inference loses the shape of `scores`. Given a fixed one, the MatMul would lose its own."""
    model = parse(
        """g (float[n, t, t] x, float[n, t, 2] v) => (float[n, ?] y)
        <int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] last = {-1}> {
            dims = Shape(x)
            count = Gather(dims, one)
            steps = Range(zero, count, one)
            ramp = Cast<to = 1>(steps)
            biased = Add(x, ramp)
            scores = Sigmoid(biased)
            mixed = MatMul(scores, v)
            got = Shape(mixed)
            batch = Gather(got, zero)
            rows = Unsqueeze(batch, first)
            flat = Concat<axis = 0>(rows, last)
            y = Reshape(mixed, flat)
        }"""
    )
    diagnosis = diagnose(warm.engine(TVM), model, {"x": floats(2, 7, 7), "v": floats(2, 7, 2)})
    assert [name for name in diagnosis.culprit if name not in diagnosis.carriers] == ["steps", "batch"]


@pytest.mark.parametrize(
    ("rule", "node", "shape", "short"),
    [
        ("explicit_broadcast", "PRelu", (3, 1, 1), True),
        ("dilate_weights", "Conv<dilations = [2, 2]>", (1, 3, 2, 2), False),
    ],
)
def test_a_script_never_holds_weights(warm, rule, node, shape, short):
    engine, weights = warm.engine(ORT), floats(*shape)
    model = parse(f"g (float[1, 3, 6, 6] x) => (float[1, ?, ?, ?] y) {{ y = {node}(x, w) }}")
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    (draft,) = drafts(engine, model, [(Step(catalogue()[rule], ("y",), catalogue()[rule].variants[0]),)])
    script = patched(engine, model, draft).script
    assert (len(script.splitlines()) <= 60) == short
    assert not any(str(abs(value))[:6] in script for value in weights.flat)


def test_a_script_that_fixes_sizes_takes_others(warm, tmp_path):
    model = parse("g (float[n, 2] x) => (float[?] y) { s = Size(x)  r = Cast<to = 1>(s)  y = Mul(x, r) }")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    onnx.save(model, tmp_path / "in.onnx")
    script = assemble([Step(catalogue()["fix_dimensions"], arguments={"shapes": {"x": [3, 2]}})])
    assert run_script(script, tmp_path, "in.onnx", "out.onnx", "x=5,2").stderr == ""
    (size,) = onnx.load(tmp_path / "out.onnx").graph.initializer
    assert numpy_helper.to_array(size) == 10
    for wrong, words in [("y=5,2", "usage"), ("x=5", "usage"), ("x=5,3", "not like the one")]:
        assert words in run_script(script, tmp_path, "in.onnx", "out.onnx", wrong).stderr


def test_rules_are_composed(cure):
    loss = """g (float[3, 4] x, int64[3] t) => (float[3] y) {
        y = SoftmaxCrossEntropyLoss<reduction = "none">(x, t)
    }"""
    found, rewritten = cure(TVM, loss, x=floats(3, 4), t=np.int64([0, 3, 1]))
    assert "NegativeLogLikelihoodLoss with the ops" in found.rewrite.summary
    assert not any("Loss" in node.op_type for node in rewritten.graph.node)
    assert found.uncovered == ()


def test_the_interface_changes_only_as_a_last_resort(cure):
    reshape = "g (float[6] x, int64[2] s) => (float[?, ?] y) { y = Reshape(x, s) }"
    rewrite = cure(TVM, reshape, x=floats(6), s=np.int64([2, 3]))[0].rewrite
    assert (rewrite.rules, "`s` = [3, 2]" in rewrite.inputs) == (("runtime_shape",), True)

    resize = """g (float[1, 1, 3, 3] x, int64[4] s) => (float[?, ?, ?, ?] y) {
        y = Resize<mode = "cubic", antialias = 1>(x, "", "", s)
    }"""
    rewrite = cure(TVM, resize, x=floats(1, 1, 3, 3), s=np.int64([1, 1, 5, 4]))[0].rewrite
    assert rewrite.rules[0] == "freeze_inputs"
    assert "s = [1, 1, 5, 4]" in rewrite.costs[0]


def test_sizes_are_fixed_for_a_rule_that_fits_only_the_minimal_model(cure):
    """Inference loses the length of `twice`, so the cut has a fixed one."""
    model = """g (float[t, 1, 2] x, float[1, 2, 2] w) => (float[?, 1, 1, 2] y) {
        twice = Concat<axis = 0>(x, x)
        y = RNN<hidden_size = 2>(twice, w, w)
    }"""
    rewrite = cure(TVM, model, x=floats(2, 1, 2), w=floats(1, 2, 2))[0].rewrite
    assert rewrite.rules == ("fix_dimensions", "unroll_recurrence")
    assert "`x=2,1,2`" in rewrite.costs[0]


def test_an_input_is_frozen_so_that_a_rule_fits(cure):
    fold = "g (float[1, 4, 4] x, int64[2] i, int64[2] b) => (float[1, 1, ?, ?] y) { y = Col2Im(x, i, b) }"
    rewrite = cure(TVM, fold, x=floats(1, 4, 4), i=np.int64([3, 3]), b=np.int64([2, 2]))[0].rewrite
    assert rewrite.rules == ("freeze_inputs", "col2im_as_gather")


def test_a_parameter_that_follows_from_static_shapes_is_folded_in_the_whole_model(cure):
    model = """g (float[3, 2] x, float[8] z) => (float[?] y, int64[?] i) {
        s = Shape(x)
        k = ReduceProd(s)
        y, i = TopK(z, k)
    }"""
    assert cure(TVM, model, x=floats(3, 2), z=floats(8))[0].rewrite.rules == ("fold_constants",)


def test_a_model_that_is_too_new_for_a_release_is_lowered(cure):
    relu = "g (float[2] x) => (float[2] y) { y = Relu(x) }"
    for opset, rule in [(18, "lower_ir_version"), (29, "change_opset")]:
        found, _ = cure(ORT, parse(relu, opset=opset, ir=15 if opset == 18 else 14), x=floats(2))
        assert found.rewrite.rules == (rule,)

    newer_op = "g (float[2] x) => (float[2] y) { a = Relu(x)  b = Swish(a)  y = Tanh(b) }"
    found, rewritten = cure("onnxruntime@1.20.1", parse(newer_op, opset=24, ir=10), x=floats(2))
    assert (found.rewrite.rules, rewritten.opset_import[0].version) == (("function_body", "change_opset"), 21)


@pytest.mark.parametrize("alpha", [1.0, 0.5])
def test_a_script_suits_another_export_whose_weights_are_single_numbers(warm, tmp_path, alpha):
    def export(weight):
        node = f"Gemm<transB = 1, alpha = {alpha}>(x, w)"
        return parse(f"g (float[2, 1] x) => (float[2, 1] y) <float[1, 1] w = {{{weight}}}> {{ y = {node} }}")

    engine, rule = warm.engine(ORT), catalogue()["gemm_as_matmul"]
    (draft,) = drafts(engine, export(0.375), [(Step(rule, ("y",), rule.variants[0]),)])
    onnx.save(export(8.0), tmp_path / "in.onnx")
    assert (
        run_script(patched(engine, export(0.375), draft).script, tmp_path, "in.onnx", "out.onnx").stderr == ""
    )
    x = np.float32([[1], [2]])
    (y,) = ReferenceEvaluator(onnx.load(tmp_path / "out.onnx")).run(None, {"x": x})
    np.testing.assert_allclose(y, alpha * 8 * x)

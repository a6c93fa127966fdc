"""Plausible rewrites that run, and are wrong, are rejected."""

import numpy as np
import pytest

from tests.support.engines import floats, parse
from workers.onnx.graph.view import View
from workers.onnx.rewriting.drafts import Draft, drafts
from workers.onnx.rewriting.probes import make_probes
from workers.onnx.rewriting.verify import Problem, means_the_same, on_backend, on_reference, problem_of
from workers.rewrites.catalogue import catalogue
from workers.rewrites.script import Step

ORT = "onnxruntime@1.32.0"


@pytest.fixture
def judge(warm):
    """The verdict on a candidate, which is a model or the name of a rule to apply to `y`."""

    def verdict(original, candidate, on=on_backend, **feeds):
        engine, model = warm.engine(ORT), parse(original, opset=18)
        if candidate in catalogue():
            (draft,) = drafts(engine, model, [(Step(catalogue()[candidate], ("y",)),)])
        else:
            draft = Draft((), parse(candidate, opset=18))
        return on(engine, Problem(View(model), make_probes(engine, model, feeds)), draft)

    return verdict


@pytest.mark.parametrize("on", [on_backend, on_reference])
@pytest.mark.parametrize(
    ("channels", "mode", "right"), [(3, "DCR", False), (3, "CRD", True), (1, "DCR", True)]
)
def test_the_wrong_mode_for_a_pixel_shuffle_shows_with_several_channels(judge, on, channels, mode, right):
    head = f"g (float[1, {4 * channels}, 2, 3] x) => (float[1, {channels}, 4, 6] y)"
    shuffle = f"""{head}
    <int64[6] split = {{1, {channels}, 2, 2, 2, 3}}, int64[4] merged = {{1, {channels}, 4, 6}}> {{
        a = Reshape(x, split)
        b = Transpose<perm = [0, 1, 4, 2, 5, 3]>(a)
        y = Reshape(b, merged)
    }}"""
    fused = f'{head} {{ y = DepthToSpace<blocksize = 2, mode = "{mode}">(x) }}'
    assert (judge(shuffle, fused, on, x=floats(1, 4 * channels, 2, 3)).failed is None) == right


def test_a_softplus_that_overflows_is_rejected_on_large_values(judge):
    softplus = "g (float[32] x) => (float[32] y) { y = Softplus(x) }"
    assert judge(softplus, "function_body", x=floats(32)).failed.words == "values up to ±1000"
    stable = judge(softplus, "activation_formula", x=floats(32))
    assert "values up to ±1000" in [probe.words for probe in stable.matched]
    assert stable.largest_difference < 1e-6


@pytest.mark.parametrize(
    ("head", "original", "candidate", "feeds", "caught_by"),
    [
        pytest.param(
            "(float[3] x) => (float[3] y) <float[3] c = {-1, -2, -4}>",
            "y = Neg(x)",
            "y = Identity(c)",
            {"x": np.float32([1, 2, 4])},
            "random values in the same range",
            id="values",
        ),
        pytest.param(
            "(float[8] x) => (float[8] y)",
            "y = Abs(x)",
            "y = Identity(x)",
            {"x": np.abs(floats(8))},
            "random values of both signs",
            id="signs",
        ),
        pytest.param(
            "(float[n, 3] x) => (float[1, 3] y) <int64[1] first = {0}, float two = {2}>",
            "y = ReduceMean(x, first)",
            "s = ReduceSum(x, first)  y = Div(s, two)",
            {"x": floats(2, 3)},
            "`n` = 1",
            id="size",
        ),
        pytest.param(
            "(float[n, 3] x) => (float[?, 3] y) <int64[2] row = {1, 3}>",
            "y = Identity(x)",
            "y = Reshape(x, row)",
            {"x": floats(1, 3)},
            "`n` = 4",
            id="size-error",
        ),
        pytest.param(
            "(float[6] x, int64[2] shape) => (float[?, ?] y) <int64[2] given = {2, 3}>",
            "y = Reshape(x, shape)",
            "y = Reshape(x, given)",
            {"x": floats(6), "shape": np.int64([2, 3])},
            "`shape` = [3, 2]",
            id="parameter",
        ),
        pytest.param(
            "(float[3] x, bool c) => (float[3] y)",
            """y = If(c) <then_branch = t () => (float[3] a) { a = Neg(x) },
                          else_branch = e () => (float[3] b) { b = Exp(x) }>""",
            "y = Neg(x)",
            {"x": floats(3), "c": np.array(True)},
            "`c` = False",
            id="branch",
        ),
    ],
)
def test_a_rewrite_that_fits_only_the_given_inputs_is_rejected(
    judge, head, original, candidate, feeds, caught_by
):
    verdict = judge(f"g {head} {{ {original} }}", f"g {head} {{ {candidate} }}", **feeds)
    assert verdict.failed.words == caught_by


def test_a_rule_for_the_whole_model_applies_whatever_the_culprit(warm):
    model = parse("g (float[n] x) => (float[n] y) { a = Neg(x)  b = Abs(a)  y = Exp(b) }")
    step = Step(catalogue()["fix_dimensions"], ("a", "b", "y"), {"shapes": {"x": [3]}})
    (draft,) = drafts(warm.engine(ORT), model, [(step,)])
    assert draft.model.graph.output[0].type.tensor_type.shape.dim[0].dim_value == 3


def test_losing_nan_is_a_cost_unless_the_reporter_has_one(judge):
    head = "g (float[8] x) => (float[8] y) <float zero = {0}>"
    pair = f"{head} {{ y = Relu(x) }}", f"{head} {{ up = Greater(x, zero)  y = Where(up, x, zero) }}"
    verdict = judge(*pair, x=floats(8))
    assert (verdict.failed, verdict.special_values_differ) == (None, True)
    assert judge(*pair, x=np.float32([np.nan, *range(7)])).failed.kind == "reported"


def test_inputs_on_which_rounding_decides_count_neither_way(judge):
    head = "g (float[64] x) => (float[64] y) <float a = {300}, float b = {100}, float c = {3}>"
    verdict = judge(
        f"{head} {{ t = Mul(x, a)  y = Sin(t) }}",
        f"{head} {{ s = Mul(x, b)  t = Mul(s, c)  y = Sin(t) }}",
        x=floats(64) / 100,
    )
    assert verdict.failed is None
    assert "values up to ±1000" not in [probe.words for probe in verdict.matched]


@pytest.mark.parametrize(("factor", "same"), [("1.000001", True), ("1.1", False)])
def test_where_rounding_moves_the_outputs_a_partial_rewrite_is_checked_at_its_changes(warm, factor, same):
    text = """g (float[8] x) => (float[8] y) <float one = {{{}}}, float huge = {{1e7}}> {{
        a = {}  b = Mul(a, huge)  y = Sin(b)
    }}"""
    engine, model = warm.engine(ORT), parse(text.format(1, "Identity(x)"))
    problem = problem_of(engine, model, {"x": floats(8)})
    draft, probe = Draft((), parse(text.format(factor, "Mul(x, one)"))), problem.probes[0]
    assert on_reference(engine, problem, draft, probe).failed
    matched = means_the_same(engine, problem, draft, probe).matched
    assert ["changed nodes only" in each.words for each in matched] == [True] * same

"""Every rule keeps what a model computes, over seeded shapes, types and attributes."""

import copy
import itertools

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from runners.calls.toolbox import Toolbox
from runners.host import this_host
from tests.support.engines import parse
from tests.support.nodes import MAKERS, Sample, sample
from workers.onnx.rewriting.probes import noise_for
from workers.rewrites.catalogue import FAMILIES, catalogue
from workers.rewrites.editing import NotApplicable, Place
from workers.rewrites.sizes import known_sizes

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
RULES = catalogue()
# Rules that need more than one node, or a whole model, have tests of their own below.
OWN_TEST = {"fuse_blocks", "fold_constants", "optional_outputs", "zipmap_as_tensor", "expand_to_match"}
OWN_TEST |= {"drop_empty_inputs"}
OWN_TEST |= {name for name, rule in RULES.items() if not rule.ops}
OWN_TEST_OF_OP = {("transpose_in_rank_4", "Reshape")}
ANY_OP = {
    "explicit_attributes": "Conv MaxPool Transpose LeakyRelu HardSigmoid",
    "explicit_axes": "Softmax Concat Squeeze Unsqueeze ReduceMean ReduceSum Gather OneHot",
    "cast_outputs": "TopK Less ArgMax",
    "function_body": "Celu HardSwish LayerNormalization LogSoftmax ReduceL2 Clip Gelu RMSNormalization Swish",
    "wider_type": "Relu Add Where Max Gather Less MatMul Clip",
    "narrower_type": "Add Max ReduceSum Where Abs",
    "break_fusion": "Add Conv Split Less Transpose",
}


@pytest.fixture(scope="module")
def require_same(tmp_path_factory):
    """ONNX's reference is quick, and wrong about some pooling. Where it objects, onnxruntime decides."""
    folder, numbers = tmp_path_factory.mktemp("rules"), itertools.count()

    def on_reference(model, feeds):
        return ReferenceEvaluator(model).run(None, feeds)

    def on_onnxruntime(model, feeds):
        onnx.save(model, path := folder / f"{next(numbers)}.onnx")
        values = toolbox.evaluate(path, feeds).values
        return [values[output.name] for output in model.graph.output]

    def compare(run, original, rewritten, feeds):
        for wanted, got in zip(run(original, feeds), run(rewritten, feeds), strict=True):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            tolerance = 5e-3 if got.dtype == np.float16 else 2e-4
            np.testing.assert_allclose(got.astype(float), wanted.astype(float), tolerance, tolerance)

    def check(original, rewritten, feeds):
        onnx.shape_inference.infer_shapes(rewritten, check_type=True, strict_mode=True)
        assert [v.name for v in rewritten.graph.input] == [v.name for v in original.graph.input]
        assert [v.name for v in rewritten.graph.output] == [v.name for v in original.graph.output]
        try:
            compare(on_reference, original, rewritten, feeds)
        except Exception:
            compare(on_onnxruntime, original, rewritten, feeds)

    with Toolbox(this_host(), folder) as toolbox:
        yield check


def applied(name, model, op=None, **arguments):
    rewritten = copy.deepcopy(model)
    places = [[node.output[0] for node in model.graph.node if node.op_type == op][-1:]] if op else []
    RULES[name].function(rewritten, *places, **arguments)
    return rewritten


def ops(model):
    return [node.op_type for node in model.graph.node]


@pytest.mark.parametrize("name", sorted(RULES.keys() - OWN_TEST))
def test_a_rule_keeps_the_results_of_each_of_its_ops(name, require_same):
    rule = RULES[name]
    covered = ANY_OP[name].split() if "*" in rule.ops else sorted(rule.ops)
    enough = max(3, 24 // len(covered))
    for op in (op for op in covered if (name, op) not in OWN_TEST_OF_OP):
        fits = 0
        for seed in itertools.takewhile(lambda _: fits < enough, range(80)):  # noqa: B023
            model, feeds = sample(op, seed)
            for arguments in rule.variants:
                try:
                    rewritten = applied(name, model, op, **arguments)
                except (NotApplicable, onnx.checker.ValidationError):
                    continue
                fits += 1
                assert rewritten.graph.node != model.graph.node, (op, seed)
                try:
                    require_same(model, rewritten, feeds)
                except Exception as error:
                    error.add_note(f"{op}, seed {seed}, {arguments}")
                    raise
        assert fits, f"never applied to {op}"


def test_empty_inputs_are_left_out(require_same):
    x = np.arange(6, dtype="float32").reshape(2, 3)
    concat = parse("g (float[2, 3] x, float[2, 0] e) => (float[2, 6] y) { y = Concat<axis = 1>(x, e, x) }")
    reduce = parse("g (float[2, 3] x, int64[0] e) => (float[1, 1] y) { y = ReduceSum(x, e) }", opset=18)
    for model, empty in ((concat, x[:, :0]), (reduce, np.int64([]))):
        rewritten = applied("drop_empty_inputs", model, ops(model)[0])
        assert (ops(rewritten), set(rewritten.graph.node[0].input)) == (ops(model), {"x"})
        require_same(model, rewritten, {"x": x, "e": empty})


def test_every_rule_is_described_and_its_ops_exist():
    for rule in RULES.values():
        assert rule.family in FAMILIES
        assert rule.function.__doc__.endswith(".")
        assert rule.ops <= {*MAKERS, "*", "ZipMap"}


@pytest.mark.parametrize("seed", range(6))
def test_run_time_parameters_keep_working_at_other_values(seed, require_same):
    s = Sample(seed)
    s.node("ReduceMean", s.array([2, 3, 4]), np.array([0, 1]), keepdims=seed % 2)
    model = s.model()
    rewritten = applied("runtime_axes", model, "ReduceMean")
    require_same(model, rewritten, s.feeds | {"x1": s.rng.permutation(3)[:2] - s.pick(0, 3)})

    s = Sample(seed)
    s.node("Reshape", s.array([2, 6]), np.array([3, 4]))
    model = s.model()
    other = np.array(s.pick([4, 3], [-1, 2], [0, -1], [12, 1]))
    require_same(model, applied("runtime_shape", model, "Reshape"), s.feeds | {"x1": other})


@pytest.mark.parametrize("op", ["Flatten", "Squeeze", "Unsqueeze", "Resize"])
def test_several_dynamic_dimensions_stay_dynamic(op, require_same):
    s = Sample(0)
    rest = {"Flatten": [], "Resize": [None, s.fixed([1, 1, 1.5, 2], "float32")]}.get(op, [s.fixed([-3])])
    s.node(op, s.array([2, 1, 3, 4]), *rest, **{"Resize": {"mode": "linear"}}.get(op, {}))
    model = s.model()
    for axis in (0, 2, 3):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"d{axis}"
    model.graph.output[0].type.tensor_type.ClearField("shape")
    rewritten = applied("runtime_resize" if op == "Resize" else "as_reshape", model, op)
    assert op not in ops(rewritten)[-1:]
    require_same(model, rewritten, {"x0": s.array([3, 1, 6, 2])})


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin"])
def test_a_reduction_returns_nan_only_where_it_read_one(op):
    s = Sample(0)
    s.node(op, np.float32([[1, np.nan], [3, 3]]), s.fixed([1]), keepdims=0)
    (y,) = ReferenceEvaluator(applied("reduction_keeps_nan", s.model(), op)).run(None, s.feeds)
    np.testing.assert_equal(y, [np.nan, 3])


@pytest.mark.parametrize("op", sorted(RULES["expand_to_match"].ops))
def test_expanding_to_a_dynamic_shape_is_right_whichever_input_is_larger(op, require_same):
    s = Sample(len(op))
    dtype = "bool" if op in ("And", "Or", "Xor") else "float32" if op in ("Pow", "Sum") else "int32"
    condition = [s.array([4, 3], "bool")] * (op == "Where")
    s.node(op, *condition, *(s.array([s.pick(1, 4), 3], dtype, 1, 5) for _ in range(2)))
    model = s.model()
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = value.name
    for which in ("first", "last"):
        require_same(model, applied("expand_to_match", model, op, which=which), s.feeds)


@pytest.mark.parametrize("seed", range(3))
def test_fixing_dimensions_folds_what_follows_from_them(seed, require_same):
    s = Sample(seed)
    x = s.name(s.array([s.number(1, 4), 3]))
    flat = s.node("Reshape", x, s.node("ReduceProd", s.node("Shape", x)))
    s.node("Tile", flat, s.node("Shape", flat))
    model = s.model(dynamic=True)
    fixed = applied("fix_dimensions", model, shapes={x: list(s.feeds[x].shape)})
    assert ops(fixed) == ["Reshape", "Tile"]
    require_same(model, fixed, s.feeds)


@pytest.mark.parametrize(("opset", "oldest"), [(9, 4), (13, 7), (18, 8)])
def test_the_ir_version_is_lowered_as_far_as_the_opset_allows(opset, oldest, require_same):
    s = Sample(opset)
    s.node("Relu", s.array(s.shape()))
    lowered = applied("lower_ir_version", s.model(opset))
    assert lowered.ir_version == applied("change_opset", s.model(), opset=opset).ir_version == oldest
    require_same(s.model(opset), lowered, s.feeds)
    with pytest.raises(NotApplicable):
        applied("lower_ir_version", lowered)


def test_float64_does_not_pass_for_a_wider_type_than_int64():
    s = Sample(0)
    s.node("Abs", np.int64([2**53 + 1]))
    with pytest.raises(NotApplicable):
        applied("wider_type", s.model(), "Abs", dtype="float64")


def test_declarations_are_made_plain():
    model = onnx.parser.parse_model("""
        <ir_version: 3, opset_import: ["": 8]> g (float[n] x, float[1] w) => (float[n] y) <float[1] w = {2}> {
            y = Mul(x, w)
        }""")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "past + 1"
    plain = applied("plain_declarations", model)
    onnx.checker.check_model(plain, full_check=True)
    assert [onnx.printer.to_text(plain).count(text) for text in ("float[d0_past_1] x)", "+")] == [1, 0]
    assert ReferenceEvaluator(plain).run(None, {"x": np.float32([1, 4])})[0].tolist() == [2, 8]
    with pytest.raises(NotApplicable):
        applied("plain_declarations", plain)


def shuffle(seed, perm):
    s = Sample(seed)
    c, b, h, w = s.number(1, 3), s.number(2, 3), s.number(1, 3), s.number(1, 3)
    deep, wide = [2, c * b * b, h, w], [2, c, h * b, w * b]
    split = {
        (0, 1, 4, 2, 5, 3): (deep, [2, c, b, b, h, w], wide),
        (0, 3, 4, 1, 5, 2): (deep, [2, b, b, c, h, w], wide),
    }
    before, middle, after = split.get(tuple(perm), (wide, [2, c, h, b, w, b], deep))
    y = s.node("Transpose", s.node("Reshape", s.array(before), s.fixed(middle)), perm=perm)
    s.node("Reshape", y, s.fixed(after))
    return s.model(), s.feeds


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("perm", "op"),
    [
        ([0, 1, 4, 2, 5, 3], "DepthToSpace"),
        ([0, 3, 4, 1, 5, 2], "DepthToSpace"),
        ([0, 3, 5, 1, 2, 4], "SpaceToDepth"),
        ([0, 1, 3, 5, 2, 4], "SpaceToDepth"),
    ],
)
def test_a_pixel_shuffle_is_fused_or_done_in_rank_4(seed, perm, op, require_same):
    model, feeds = shuffle(seed, perm)
    fused = applied("fuse_blocks", model, "Reshape")
    assert ops(fused)[0] == op
    require_same(model, fused, feeds)
    lowered = onnx.shape_inference.infer_shapes(applied("transpose_in_rank_4", model, "Reshape"))
    assert all(len(value.type.tensor_type.shape.dim) <= 4 for value in lowered.graph.value_info)
    require_same(model, lowered, feeds)


def test_another_permutation_is_not_taken_for_a_pixel_shuffle():
    with pytest.raises(NotApplicable):
        applied("fuse_blocks", shuffle(0, [0, 1, 5, 2, 4, 3])[0], "Reshape")


@pytest.mark.parametrize("seed", range(4))
def test_constants_and_static_shapes_are_folded(seed, require_same):
    s = Sample(seed)
    x = s.array([s.number(1, 4), 6])
    s.node("Reshape", x, s.node("Unsqueeze", s.node("Size", s.name(x)), s.fixed([0])))
    model = s.model()
    folded = applied("fold_constants", model, "Reshape")
    assert ops(folded) == ["Reshape"]
    require_same(model, folded, s.feeds)


def test_an_empty_result_is_folded(require_same):
    s = Sample(0)
    s.node("Relu", s.array([2, 0]))
    folded = applied("fold_constants", s.model(), "Relu")
    assert ops(folded) == ["Identity"]
    require_same(s.model(), folded, s.feeds)


def test_arithmetic_on_shapes_is_simplified_and_holds_at_every_size(require_same):
    model = parse(
        """g (float[n, t] x) => (float[?, ?, ?] y, int64[?] z)
        <int64 zero = {0}, int64 one = {1}, int64[1] none = {-1}, int64[2] turn = {1, 0},
         int64[1] two = {2}> {
            dims = Shape(x)
            turned = Gather(dims, turn)
            doubled = Mul(turned, two)
            halved = Div(doubled, two)
            wanted = Concat<axis = 0>(none, halved)
            rank = Shape(wanted)
            ones = ConstantOfShape<value = int64[1] {1}>(rank)
            open = Equal(wanted, none)
            shape = Where(open, ones, wanted)
            other = Transpose(x)
            y = Expand(other, shape)
            n = Gather(dims, zero)
            size = Size(x)
            end = Add(n, size)
            steps = Range(n, end, one)
            z = Mul(steps, n)
        }"""
    )
    plain = applied("plain_sizes", model)
    assert not {"Where", "Equal", "ConstantOfShape", "Size"} & set(ops(plain))
    stated = applied("range_of_known_length", plain)
    assert ops(stated).count("Reshape") == 1
    for shape in [(1, 1), (2, 7), (3, 1), (2, 0)]:
        require_same(model, stated, {"x": np.ones(shape, "f")})
    for name, done in [("plain_sizes", plain), ("range_of_known_length", stated)]:
        with pytest.raises(NotApplicable):
            applied(name, done)


def test_sizes_that_may_be_equal_or_negative_are_left_alone():
    model = parse(
        """g (float[n] x, float[t] u) => (float[?] y, int64[?] z) <int64 one = {1}, int64[1] a = {1}> {
            n = Shape(x)  t = Shape(u)  same = Equal(n, t)  shape = Where(same, n, a)  y = Expand(x, shape)
            from = Squeeze(n)  to = Squeeze(t)  z = Range(from, to, one)
        }"""
    )
    assert "same" not in known_sizes(Place(model))
    with pytest.raises(NotApplicable):
        applied("range_of_known_length", model)


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("RandomNormalLike<mean = 1.0, scale = 2.0>(x)", lambda noise: 1 + 2 * noise),
        ("RandomUniform<low = 2.0, high = 5.0, shape = [2, 3]>()", lambda noise: 2 + 3 * noise),
        ("Bernoulli(x)", lambda noise: noise < 0.5),
    ],
)
def test_noise_that_is_an_input_is_scaled_as_the_op_would(node, expected):
    model = applied("noise_as_input", parse(f"g (float[n, 3] x) => (float[?, 3] y) {{ y = {node} }}"))
    feeds = {"x": np.full((2, 3), 0.5, "f")}
    ((name, noise),) = noise_for(model, feeds).items()
    (y,) = ReferenceEvaluator(model).run(None, {**feeds, name: noise})
    np.testing.assert_allclose(y, expected(noise.ravel()[:6].reshape(2, 3)), rtol=1e-6)


def test_a_dynamic_shape_is_not_folded():
    s = Sample(0)
    s.node("Shape", s.array([2, 3]))
    with pytest.raises(NotApplicable):
        applied("fold_constants", s.model(dynamic=True), "Shape")


@pytest.mark.parametrize("op", sorted(RULES["optional_outputs"].ops))
def test_unused_outputs_are_dropped_and_named(op, require_same):
    model, feeds = next(m for m in (sample(op, s) for s in range(40)) if len(m[0].graph.output) > 1)
    with pytest.raises(NotApplicable):
        applied("optional_outputs", model, op, verb="Drop")
    del model.graph.output[1:]
    dropped = applied("optional_outputs", model, op, verb="Drop")
    named = applied("optional_outputs", dropped, op, verb="Name")
    assert (len(dropped.graph.node[-1].output), len(named.graph.node[-1].output) > 1) == (1, True)
    require_same(model, dropped, feeds)
    require_same(model, named, feeds)


@pytest.mark.parametrize("seed", range(4))
def test_whole_model_rules_keep_the_results(seed, require_same):
    s = Sample(seed)
    x = s.array([s.number(2, 4), 1, 3])
    s.node("Relu", s.node("Squeeze", s.node("ReduceMean", x, axes=[2]), axes=[1]))
    model = s.model(opset=11, dynamic=True)
    shaped = applied("infer_shapes", model)
    assert len(shaped.graph.value_info) == 2
    fixed = applied("fix_dimensions", model, shapes={"x0": list(x.shape)})
    assert fixed.graph.output[0].type.tensor_type.shape.dim[0].dim_value == len(x)
    converted = applied("change_opset", model, opset=s.pick(13, 18, 21))
    assert len(next(node for node in converted.graph.node if node.op_type == "Squeeze").input) == 2
    for rewritten in (shaped, fixed, converted):
        require_same(model, rewritten, s.feeds)


def test_new_tensors_get_stored_shapes_in_a_model_that_has_them():
    model = applied("infer_shapes", shuffle(0, [0, 1, 4, 2, 5, 3])[0])
    rewritten = applied("break_fusion", model, "Transpose", by="two Negs")
    inner = {node.output[0] for node in rewritten.graph.node[:-1]}
    assert inner <= {value.name for value in rewritten.graph.value_info}


def test_a_frozen_input_stays_an_input_and_is_ignored(require_same):
    s = Sample(0)
    s.node("Reshape", s.array([2, 6]), np.array([3, 4]))
    frozen = applied("freeze_inputs", s.model(), values={"x1": [3, 4]})
    require_same(s.model(), frozen, s.feeds)
    assert ReferenceEvaluator(frozen).run(None, s.feeds | {"x1": np.array([4, 3])})[0].shape == (3, 4)


def test_functions_are_inlined(require_same):
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 18, "own": 1]> g (float[3] x) => (float[3] y) { y = own.Twice(x) }
        <domain: "own", opset_import: ["": 18]> Twice (a) => (b) { b = Add(a, a) }""")
    inlined = applied("inline_functions", model)
    assert ops(inlined) == ["Add"]
    require_same(model, inlined, {"x": np.float32([1, 2, 3])})


def test_a_node_inside_a_branch_is_rewritten(require_same):
    model, feeds = next(m for m in (sample("If", seed) for seed in range(9)) if len(m[1]) == 2)
    rewritten = copy.deepcopy(model)
    RULES["arithmetic_identity"].function(rewritten, ["y0"])
    assert "Neg" not in onnx.printer.to_text(rewritten)
    require_same(model, rewritten, feeds | {"x1": np.array(True)})


def test_zipmap_becomes_its_tensor():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 13, "ai.onnx.ml": 1]>
        g (float[n, 2] x) => (seq(map(int64, float)) y) {
            p = Softmax(x)
            y = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 9]>(p)
        }""")
    rewritten = applied("zipmap_as_tensor", model, "ZipMap")
    onnx.checker.check_model(rewritten, full_check=True)
    assert ReferenceEvaluator(rewritten).run(["y"], {"x": np.zeros((1, 2), "f")})[0].tolist() == [[0.5, 0.5]]


def test_the_interface_is_cast_to_types_that_a_binding_has():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 13]> g (double[2] x) => (bool[2] y, double[2] z) {
            z = Neg(x)
            y = Less(x, z)
        }""")
    rewritten = applied("cast_interface", model)
    onnx.checker.check_model(rewritten, full_check=True)
    y, z = ReferenceEvaluator(rewritten).run(None, {"x": np.float32([-1, 2])})
    assert (y.dtype, y.tolist(), z.dtype, z.tolist()) == (np.uint8, [1, 0], np.float32, [1, -2])

import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.accelerators import UNKNOWN_RANK, parsed
from workers.contracts.subject import Claim
from workers.onnx.limits import coreml_ops, relevance
from workers.onnx.limits.coreml_ops import NETWORK, PROGRAM
from workers.onnx.limits.coreml_provider import Setup, survey
from workers.onnx.limits.partitions import partitions
from workers.onnx.limits.typed import Typed


def surveyed(text, release=21, model_format=NETWORK, **setup):
    return survey(Typed(parsed(text)), Setup(release, model_format, **setup))


def one_node(inputs, node, weights=""):
    return f"g ({inputs}) => (float[] y) {weights and f'<{weights}>'} {{ y = {node} }}"


def limits(found):
    return [breach.limit.name for breach in found.breaches if not breach.limit.fatal]


@pytest.mark.parametrize(
    ("inputs", "op", "release", "model_format", "limit"),
    [
        ("float[2,3] x", "Relu", 21, NETWORK, None),
        ("float[n,3] x", "Relu", 21, NETWORK, None),
        ("float[n,3] x", "Relu", 15, NETWORK, "dynamic shape"),
        ("float[] x", "Relu", 21, NETWORK, "unknown rank"),
        ("float[1,1,1,1,1,2] x", "Relu", 21, PROGRAM, "rank"),
        ("float[16384] x", "Relu", 21, NETWORK, None),
        ("float[16385] x", "Relu", 22, NETWORK, "large dimension"),
        ("float[16385] x", "Relu", 23, NETWORK, None),
        ("float[0,3] x", "Relu", 21, NETWORK, "zero dimension"),
        ("float16[3] x", "Relu", 21, NETWORK, "type"),
        ("float16[3] x", "Relu", 21, PROGRAM, None),
        ("float16[3] x", "Relu", 22, PROGRAM, "type"),
        ("float16[3] x", "Relu", 23, PROGRAM, "type"),
        ("float16[3] x", "Relu", 32, PROGRAM, None),
        ("int64[3] x", "Transpose", 21, PROGRAM, "type"),
        ("int64[3] x", "Transpose", 32, PROGRAM, None),
        ("int64[3] x", "Transpose", 32, NETWORK, "type"),
        ("double[3] x", "Relu", 21, PROGRAM, "type"),
        ("float[3] x", "Erf", 20, PROGRAM, "op"),
        ("float[3] x", "Erf", 21, PROGRAM, None),
        ("float[3] x", "Erf", 32, NETWORK, "op"),
        ("float[n,3] x", "Softmax", 22, NETWORK, "condition"),
        ("float[n,3] x", "Softmax", 23, NETWORK, None),
    ],
)
def test_rules_by_release_and_format(inputs, op, release, model_format, limit):
    assert limits(surveyed(one_node(inputs, f"{op}(x)"), release, model_format)) == [limit] * bool(limit)


IMAGE = "float[1,2,4,4] x"
UP = "float[4] s = {1, 1, 2, 2}"
FLOOR = 'mode = "nearest", nearest_mode = "floor", coordinate_transformation_mode = "asymmetric"'


@pytest.mark.parametrize(
    ("inputs", "node", "weights", "taken"),
    [
        (IMAGE, f'Resize <{FLOOR}> (x, "", s)', UP, [NETWORK, PROGRAM]),
        (IMAGE, f'Resize <{FLOOR}> (x, "", s)', "float[4] s = {1, 1, 0.5, 0.5}", [PROGRAM]),
        (IMAGE, f'Resize <{FLOOR}> (x, "", s)', "float[4] s = {1, 1, 1.5, 1.5}", []),
        (IMAGE, f'Resize <{FLOOR}> (x, "", "", s)', "int64[4] s = {1, 2, 6, 6}", [PROGRAM]),
        (IMAGE, f'Resize <{FLOOR}> (x, "", s)', "float[4] s = {1, 2, 2, 2}", []),
        (IMAGE, 'Resize <mode = "linear"> (x, "", s)', UP, [PROGRAM]),
        ("float[1,2,h,4] x", f'Resize <{FLOOR}> (x, "", s)', UP, []),
        ("float[1,2,5,4] x", f'Resize <{FLOOR}> (x, "", s)', "float[4] s = {1, 1, 0.5, 0.5}", []),
        (IMAGE, "Clip(x)", "", [NETWORK, PROGRAM]),
        (IMAGE, "Clip(x, a, b)", "float a = {0}, float b = {6}", [NETWORK, PROGRAM]),
        (IMAGE, "Clip(x, a, a)", "float a = {1}", []),
        (IMAGE, "ReduceSum <noop_with_empty_axes = 1> (x)", "", [PROGRAM]),
        (IMAGE, 'Resize <mode = "cubic"> (x, "", s)', UP, []),
        (IMAGE, "Concat <axis = 1> (x, x)", "", [NETWORK, PROGRAM]),
        (IMAGE, "Concat <axis = 2> (x, x)", "", [PROGRAM]),
        (IMAGE, "MaxPool <kernel_shape = [3, 3], ceil_mode = 1> (x)", "", [PROGRAM]),
        (IMAGE, 'DepthToSpace <blocksize = 1, mode = "CRD"> (x)', "", [PROGRAM]),
        (
            IMAGE,
            "Slice(x, a, b, c)",
            "int64[1] a = {1}, int64[1] b = {9}, int64[1] c = {-1}",
            [NETWORK, PROGRAM],
        ),
        (IMAGE, "Slice(x, a, b, c)", "int64[1] a = {2}, int64[1] b = {9}, int64[1] c = {1}", []),
        (IMAGE, "Pad(x, p, v)", "int64[8] p = {0,0,1,1,0,0,1,1}, float v = {0}", [NETWORK]),
        (IMAGE, "Pad(x, p, v)", "int64[8] p = {0,0,0,0,0,1,0,0}, float v = {0}", []),
        (IMAGE, "PRelu(x, s)", "float[2,1,1] s = {1, 2}", [NETWORK, PROGRAM]),
        (IMAGE, "PRelu(x, s)", "float[4] s = {1, 2, 3, 4}", []),
        (IMAGE, "Gather(x, i)", "int64 i = {0}", []),
        (IMAGE, "Reshape(x, s)", "int64[6] s = {1, 2, 2, 2, 2, 2}", []),
        ("float[n,2] x", "Reshape(x, s)", "int64[1] s = {-1}", []),
        ("float[3,2] x, float[2,2] w", "MatMul(x, w)", "", [PROGRAM]),
        ("float[3,1] x", "Gemm(x, w, c)", "float[1,2] w = {1, 2}, float[2] c = {1, 2}", [NETWORK, PROGRAM]),
        ("float[3,1] x", "Gemm(x, w, c)", "float[1,2] w = {1, 2}, float[3,1] c = {1, 2, 3}", []),
    ],
)
def test_conditions_of_ops(inputs, node, weights, taken):
    text = one_node(inputs, node, weights)
    assert [form for form in (NETWORK, PROGRAM) if not surveyed(text, 21, form).on_cpu] == taken


@pytest.mark.parametrize(
    ("inputs", "node", "weights", "taken"),
    [
        (IMAGE, 'Pad <mode = "reflect"> (x, p)', "int64[8] p = {0,0,3,1,0,0,1,3}", True),
        (IMAGE, 'Pad <mode = "reflect"> (x, p)', "int64[8] p = {0,0,0,0,0,0,0,4}", False),
        (IMAGE, 'Pad <mode = "reflect"> (x, p)', "int64[8] p = {0,1,0,0,0,0,0,0}", False),
        (IMAGE, "Pad(x, p)", "int64[8] p = {0,9,0,0,0,0,0,0}", True),
        ("bool[2] x", "Tile(x, r)", "int64[1] r = {2}", True),
        ("float[2] x", "Tile(x, r)", "int64[1] r = {0}", False),
        ("bool[2,n] x", "GatherND(x, i)", "int64[1,1] i = {0}", True),
        ("float[n,2] x", "GatherND(x, i)", "int64[1,1] i = {0}", False),
        (f"{IMAGE}, float[2,2,1,1] w", 'FusedConv <activation = "Relu"> (x, w)', "", True),
        (f"{IMAGE}, float[2,2,1,1] w", 'FusedConv <activation = "Relu"> (x, w, "", x)', "", False),
        (f"{IMAGE}, float[2,2,1,1] w", 'FusedConv <activation = "Elu"> (x, w)', "", False),
    ],
)
def test_conditions_of_later_releases(inputs, node, weights, taken):
    assert bool(surveyed(one_node(inputs, node, weights), 32, PROGRAM).on_cpu) != taken


@pytest.mark.parametrize(("size", "on_cpu"), [(2, ()), (1, (0,))])
def test_a_split_leaves_no_part_empty(size, on_cpu):
    text = f"g (float[{size}] x) => (float[] y, float[] z) {{ y, z = Split(x) }}"
    assert surveyed(text, 32, PROGRAM).on_cpu == on_cpu


@pytest.mark.parametrize(("opset", "taken"), [(21, True), (22, False)])
def test_a_definition_newer_than_the_builder_stays_on_the_cpu(opset, taken):
    view = Typed(parsed(one_node(IMAGE, "GlobalMaxPool(x)"), opset))
    assert (not survey(view, Setup(21)).on_cpu) == taken


def test_conv_keeps_its_largest_dimension():
    text = one_node("float[1,1,20000] x", "Conv(x, w)", "float[1,1,1] w = {2}")
    assert limits(surveyed(text, 32)) == ["large dimension"]


def test_the_tables_name_real_ops():
    known = {schema.name for schema in onnx.defs.get_all_schemas()} | {"QuickGelu", "FusedConv"}
    added = {
        op for by_release in coreml_ops.ADDED.values() for ops in by_release.values() for op in ops.split()
    }
    assert {op for condition in coreml_ops.CONDITIONS for op in condition.ops.split()} <= added <= known


def test_unknown_rank_is_fatal_only_where_core_ml_makes_it():
    assert [(b.tensor, b.nodes) for b in surveyed(UNKNOWN_RANK, 20).fatal] == [("squeezed", (1,))]
    assert not surveyed(UNKNOWN_RANK, 20, PROGRAM).fatal  # MLProgram gained Squeeze in 1.21
    assert surveyed(UNKNOWN_RANK, 21, PROGRAM).fatal
    assert not surveyed(UNKNOWN_RANK, static_only=True).fatal
    assert not surveyed(UNKNOWN_RANK.replace("float[1,n]", "float[1,4]")).fatal


def test_an_empty_value_is_fatal_only_at_a_dynamic_input_of_a_partition():
    text = "g (float[n,4] x) => (float[n,4] y) { a = Softsign(x)\n b = Relu(a)\n y = Tanh(b) }"
    assert [breach.tensor for breach in surveyed(text, empty={"x", "a", "b", "y"}).fatal] == ["a"]


SPLIT = """g (float[20000] x, float[4] z) => (float[20000] y, float[4] out) {
    y = Relu(x)
    a = Relu(z)
    b = Softsign(a)
    c = Relu(b)
    d = Softsign(c)
    e = Relu(d)
    out = Abs(e)
}"""
WARNING = "[W:onnxruntime:, helper.cc:82 IsInputSupported] CoreML does not support input dim > 16384. Input:x"


def answered(text, **claim):
    return [breaches[0].limit.name for breaches in relevance.answers(surveyed(text), Claim(**claim))]


def test_slowness_is_answered_with_the_ops_that_split_the_graph():
    ((breach,),) = relevance.answers(surveyed(SPLIT), Claim(complaint="speed"))
    lines = breach.message.splitlines()
    assert "3 of 7 nodes, in 3 partitions" in lines[0]
    assert [line.split(":")[0] for line in lines[2:]] == ["2 × `Softsign`", "1 × `Abs`"]


def test_a_move_to_the_cpu_explains_a_warning_and_never_an_error():
    assert answered(SPLIT) == []
    assert answered(SPLIT, error=WARNING) == ["large dimension"]
    assert answered(SPLIT, error=f"{WARNING}\nFail: Error in building plan.") == []


def test_the_tensor_that_the_error_names_comes_first():
    text = "g (float[1,n] x) => (float[] s, float[] s2) { s = Squeeze(x)\n s2 = Squeeze(x) }"
    (breaches,) = relevance.answers(surveyed(text), Claim(error="Unable to get shape for output: s2"))
    assert [breach.tensor for breach in breaches] == ["s2", "s"]


def test_a_branch_beside_a_cpu_node_stays_in_one_partition():
    assert partitions([[2], [2], []], {0, 2}) == [[0, 2]]
    assert partitions([[1, 2], [2], []], {0, 2}) == [[0], [2]]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.sets(st.tuples(st.integers(0, 9), st.integers(0, 9))), st.sets(st.integers(0, 9)))
def test_no_path_leaves_a_partition_and_comes_back(pairs, taken):
    followers = [[b for a, b in pairs if a == node < b] for node in range(10)]
    groups = partitions(followers, taken)
    assert sorted(node for group in groups for node in group) == sorted(taken)
    for group in groups:
        outside = set()
        for node in range(10):
            if node in outside:
                assert not set(followers[node]) & set(group)
            if node in outside or node in group:
                outside.update(set(followers[node]) - set(group))

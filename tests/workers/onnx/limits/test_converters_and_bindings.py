import pytest

from runners import backends
from tests.support.accelerators import SHUFFLE, parsed
from workers.onnx.limits import bindings, coreml_converters
from workers.onnx.limits.platforms import PLATFORMS
from workers.onnx.limits.typed import Typed


def test_every_static_backend_has_limits():
    assert set(PLATFORMS) == {backend.name for backend in backends.every() if backend.static}


def test_each_run_of_high_rank_nodes_is_one_breach():
    view = Typed(
        parsed("""g (float[1,4,2,2] x) => (float[1,4,2,2] y)
        <int64[6] six = {1,1,2,2,2,2}, int64[5] five = {1,2,2,2,2}, int64[4] four = {1,4,2,2}> {
            a = Reshape(x, six)
            b = Transpose <perm = [0,1,4,2,5,3]> (a)
            c = Reshape(b, five)
            d = Reshape(c, six)
            y = Reshape(d, four)
        }""")
    )
    breaches = coreml_converters.survey_coremltools(view, "only supports tensors with rank <= 5").fatal
    assert [breach.nodes for breach in breaches] == [(0, 1), (3,)]


@pytest.mark.parametrize(
    ("order", "converter", "error", "limit"),
    [
        ("0,1,4,2,5,3", "onnx_coreml", None, None),
        ("0,1,4,2,5,3", "onnx_coreml", "KeyError: 'pads'", None),
        ("0,1,4,2,5,3", "onnx_coreml", "Error compiling model", coreml_converters.LOWERED),
        ("0,2,3,1,5,4", "onnx_coreml", None, None),
        ("0,5,3,1,4,2", "onnx_coreml", None, coreml_converters.RANK),
        ("0,5,3,1,4,2", "coremltools", None, None),
    ],
)
def test_a_pattern_that_the_converter_lowers_is_only_a_suspect(order, converter, error, limit):
    view = Typed(parsed(SHUFFLE.replace("0,1,4,2,5,3", order)))
    breaches = getattr(coreml_converters, f"survey_{converter}")(view, error).fatal
    assert [breach.limit for breach in breaches] == [limit] * bool(limit)


@pytest.mark.parametrize(
    ("channels", "mode", "wrong"), [(8, "CRD", True), (4, "CRD", False), (8, "DCR", False)]
)
def test_onnx_coreml_ignores_the_mode_of_depth_to_space(channels, mode, wrong):
    node = f'y = DepthToSpace <blocksize=2, mode="{mode}"> (x)'
    text = f"g (float[1,{channels},2,2] x) => (float[] y) {{ {node} }}"
    assert bool(coreml_converters.survey_onnx_coreml(Typed(parsed(text))).fatal) == wrong


@pytest.mark.parametrize(
    ("kind", "api", "release", "refused"),
    [
        ("float[2]", "objc", (1, 19), None),
        ("string[2]", "objc", (1, 19), None),
        ("bool[2]", "objc", (1, 19), "`bool[2]`"),
        ("double[2]", "objc", (1, 19), "`float64[2]`"),
        ("float16[2]", "objc", (1, 19), "`float16[2]`"),
        ("seq(float[2])", "objc", (1, 19), "a sequence,"),
        ("seq(map(int64, float))", "node", (1, 19), "a sequence of maps"),
        ("bool[2]", "node", (1, 19), None),
        ("bfloat16[2]", "node", (1, 19), "`bfloat16[2]`"),
        ("float16[2]", "react-native", (1, 21), "`float16[2]`"),
        ("float16[2]", "react-native", (1, 24), None),
    ],
)
def test_what_each_api_can_pass(kind, api, release, refused):
    view = Typed(parsed(f"g ({kind} x) => ({kind} y) {{ y = Identity(x) }}"))
    breaches = bindings.survey(view, f"onnxruntime-{api}", release).fatal
    assert [breach.tensor for breach in breaches] == ["y", "x"] * bool(refused)
    assert all(refused in breach.message for breach in breaches)

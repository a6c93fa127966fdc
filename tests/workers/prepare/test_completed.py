"""Fragments get the imports, lines and inputs that the report's words stand for."""

import ast

import pytest

from bot.cli.local import flow
from bot.cli.local.sources import Sources
from bot.intake import read
from bot.judge import would_start
from bot.pipeline import Choices, plan
from runners.host import this_host
from tests.support.materials import model_bytes, prepared, values
from workers.prepare.prepare import prepare
from workers.prepare.proposers.usual_lines import with_usual_lines

GRAPH = """
ports = [make_tensor_value_info(name, TensorProto.DOUBLE, [2]) for name in "xy"]
graph = make_graph([make_node("Atan", ["x"], ["y"])], "g", ports[:1], ports[1:])
model = make_model(graph, ir_version=8, opset_imports=[make_opsetid("", 13)])
InferenceSession(model.SerializeToString())
"""
NO_KERNEL = "[ONNXRuntimeError] : 9 : NOT_IMPLEMENTED : Could not find an implementation for Atan(7) node"
LAYER = """
class Layer(nn.Module):
    def forward(self, a, b, scale=2):
        return a @ b * scale
"""
RELAX = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((2, 3), dtype="float32")):
        return R.add(x, x)
"""


def report(words, code, error=NO_KERNEL, language="python"):
    return read(f"{words}\n\n```{language}\n{code.strip()}\n```\n\n```\n{error}\n```", title="It fails")


def answer(folder, told):
    sources = Sources(report=told, files=(), has_report_or_script=True)
    return flow.answer(sources, Choices(rewrite=False), folder, this_host(), offline=True, table=False).result


def test_free_names_are_looked_up_in_the_installed_packages(tmp_path):
    told = report("onnxruntime refuses this.", GRAPH)
    assert not told.scripts and would_start(told)
    result = answer(tmp_path, told)
    assert (result.verdict, result.quiet) == ("reproduced", False)
    assert any(one.kind == "completed" and "`onnx.helper.make_node`" in one.text for one in result.deviations)


def test_a_name_that_no_package_exports_is_asked_for(tmp_path):
    told = report("onnxruntime refuses this.", GRAPH.replace("make_graph", "my_graph"), "ValueError: no")
    result = answer(tmp_path, told)
    assert result.verdict == "needs-info" and "`my_graph`" in result.reason


def test_a_fragment_with_the_reporters_own_variables_is_not_completed():
    told = report("onnxruntime refuses this.", "model = make_model(graph)\nInferenceSession(model)")
    assert told.fragment is None and "does not define `graph`" in told.lacking


def test_a_failure_in_a_line_that_we_wrote_is_never_posted(tmp_path):
    """Our inputs do not multiply, and raise the very error that is pasted."""
    error = "RuntimeError: mat1 and mat2 shapes cannot be multiplied (2x3 and 2x3)"
    told = report("It fails with onnxruntime on inputs of shape (2, 3).", LAYER, error)
    assert with_usual_lines(told.fragment, plan.materials(told, []))
    result = answer(tmp_path, told)
    assert result.quiet and not result.findings and "mat1" not in result.reason


@pytest.mark.parametrize(
    ("words", "code", "added"),
    [
        (
            "coremltools fails on float64 inputs of shape (2, 3) and (3, 4).",
            LAYER,
            "Layer().eval(), (torch.randn([2, 3], dtype=torch.float64), torch.randn([3, 4]",
        ),
        ("TVM fails on inputs of shape (3, 3).", LAYER + "net = Layer()", "net.eval()"),
        ("onnxruntime fails.", "tree = Tree(depth=2).fit(np.eye(3), [0, 1, 0])", "to_onnx(tree,"),
        ("TVM fails.", RELAX, "[([2, 3], 'float32')]"),
    ],
)
def test_a_lone_model_gets_the_usual_lines(words, code, added):
    told = report(words, code, "ValueError: no")
    script = with_usual_lines(told.fragment or told.scripts[0], plan.materials(told, []))
    assert ast.parse(script.source) and added in script.source
    assert script.deviations[-1].kind == "completed"


def test_a_lone_relax_module_is_built_and_run(tmp_path):
    found = prepare(plan.materials(report("TVM fails.", RELAX, "ValueError: no"), []), tmp_path, this_host())
    assert found.script.finished
    assert (
        "build `Module` and run it"
        in (tmp_path / found.subjects[0].path).with_name("script.json").read_text()
    )


def test_a_module_without_shapes_is_no_fragment():
    assert report("coremltools fails.", LAYER, "ValueError: no").fragment is None


@pytest.mark.parametrize(
    ("words", "language", "code", "fed"),
    [
        ("I feed `x = [[1, -2.5], [3, 4]]` and expect y = [0, 0, 0, 0].", "", "", [[1, -2.5], [3, 4]]),
        ("The output is [1, 2, 3, 4].", "", "", None),
        ("With its mask as [1, 3, 8, 8] it stops.", "", "", None),
        ("I feed x = [1, 2, 3].", "", "", None),
        ("The input shape is [2, 2].", "", "", None),
        (
            "",
            "cpp",
            "std::vector<float> v{1.f, 2, .5, 4};\nint64_t shape[] = {2, 2};",
            [[1, 2], [0.5, 4]],
        ),
        ("", "csharp", "var data = new float[] { 1f, 2f, 3f, 4f };\nint[] dims = {2, 2};", [[1, 2], [3, 4]]),
        (
            "",
            "java",
            "float[][] rows = {{1, 2}, {3, 4}};\nfloat[] expected = {0, 0, 0, 0};",
            [[1, 2], [3, 4]],
        ),
        ("", "cpp", "float v[4] = {1, 2, 3, 4};\nv[0] = 7;", None),
    ],
)
def test_values_that_are_spelled_out_are_fed_if_they_fit(tmp_path, words, language, code, fed):
    told = report(f"onnxruntime fails. {words}", code, language=language)
    (subject,) = prepared(
        tmp_path, {"net.onnx": model_bytes(x=[2, 2])}, told_values=told.told_values
    ).subjects
    assert (subject.inputs and values(tmp_path, subject.inputs)["x"]) == fed
    assert [one.kind for one in subject.deviations] == (["inputs"] if fed else [])

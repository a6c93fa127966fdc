"""Fragments get the imports, lines and inputs that the report's words stand for."""

import ast

import numpy as np
import onnx
import pytest
from msgspec.structs import replace

from bot.cli.local import flow
from bot.cli.local.sources import Sources
from bot.intake import read
from bot.judge import would_start
from bot.pipeline import Choices, plan
from runners.host import this_host
from tests.support.materials import model_bytes, prepared, values
from workers.contracts.subject import Script
from workers.prepare.prepare import prepare
from workers.prepare.proposers.imports import with_imports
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
    assert told.fragment is None and "no definition of `graph`" in told.lacking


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
            "added_inputs = (torch.randn([2, 3], dtype=torch.float64), torch.randn([3, 4]",
        ),
        (
            "TVM fails on shape (3, 3).",
            f"{LAYER}net = Layer()\nx = torch.ones(2, 2)\nnet(x, x.T)",
            "= (x, x.T,)",
        ),
        ("coremltools fails.", f"{LAYER}p = torch.ones(2)\nq = torch.rand(2)", "= (p, q,)"),
        ("coremltools fails.", "up = nn.ConvTranspose1d(5, 2, 3)", "(1, 5, 16)"),
        (
            "coremltools fails.",
            f"import torch.export{LAYER}def main():\n    net = Layer()\n    x = (torch.ones(2),) * 2",
            "torch.export.export(added_module",
        ),
        ("TVM fails.", "import onnx\ndef build():\n    return onnx.helper.make_model(None)", "= build()"),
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


def test_a_method_without_its_class_is_no_fragment():
    code = "def forward(self, x):\n    return torch.relu(nn.Tanh()(x))"
    assert report("coremltools fails.", code, "ValueError: no").fragment is None


def test_a_module_that_the_script_converts_gets_no_lines():
    told = report("coremltools fails.", f"{LAYER}def go():\n    ct.convert(Layer())\ngo()", "ValueError: no")
    assert with_usual_lines(told.scripts[0], plan.materials(told, [])) is None


def test_a_module_with_no_stated_shape_is_fed_one_that_it_accepts(tmp_path):
    told = report("onnxruntime fails.", "rows = nn.Conv1d(5, 2, 3)", "ValueError: no")
    found = prepare(plan.materials(told, []), tmp_path, this_host())
    (fed,) = values(tmp_path, found.subjects[0].inputs).values()
    assert np.shape(fed) == (1, 5, 16) and not found.script.errors


def test_lone_nodes_become_a_model_whatever_else_the_excerpt_lacks(tmp_path):
    code = "node = helper.make_node('Atan', ['x'], ['y'])\nx = np.ones(3)\nexpect(node, [x], [wanted])"
    told = report("onnxruntime refuses this.", code)
    (subject,) = prepare(replace(plan.materials(told, []), sketch=None), tmp_path, this_host()).subjects
    model = onnx.load(tmp_path / subject.path)
    assert model.graph.output[0].type == model.graph.input[0].type
    assert values(tmp_path, subject.inputs) == {"x": [1, 1, 1]}
    assert any(one.kind == "completed" for one in subject.deviations)


def test_modules_and_constants_are_looked_up_too(tmp_path):
    script = Script(source="", unbound=("ONNX_DOMAIN", "checker", "mine", "np"))
    assert with_imports(script, tmp_path, this_host()).source.splitlines() == [
        "from onnx.defs import ONNX_DOMAIN",
        "from onnx import checker",
    ]


def test_a_completed_script_that_misses_gives_way_to_a_rebuilt_model(tmp_path):
    code = "x = np.ones(3, 'float32')\nnode = helper.make_node('Atan', ['x'], ['y'])"
    found = prepare(plan.materials(report("onnxruntime refuses this.", code), []), tmp_path, this_host())
    assert [one.kind for one in found.subjects[0].deviations] == ["rebuilt"]


@pytest.mark.parametrize(
    ("words", "language", "code", "fed"),
    [
        ("I feed `x = [[1, -2.5], [3, 4]]` and expect y = [0, 0, 0, 0].", "", "", [[1, -2.5], [3, 4]]),
        ("The output is [1, 2, 3, 4].", "", "", None),
        ("With its mask as [1, 3, 8, 8] it stops.", "", "", None),
        ("I feed x = [1, 2, 3].", "", "", None),
        ("", "", "input: [ 1.e+02 -2.5  3.  4. ]\nORT: [0. 0. 0. 0.]", [[100, -2.5], [3, 4]]),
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

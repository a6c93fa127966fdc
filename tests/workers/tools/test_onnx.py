"""Faults of onnx's own tools, on a release that has them."""

import onnx
import pytest

from runners.host import this_host
from tests.support.materials import prepared
from workers.contracts.subject import Assignment, Claim, Subject, Target
from workers.tools.onnx_investigation import investigate

RELEASE = "1.22.0"
HEAD = '<ir_version: 8, opset_import: ["" : {opset}, "my" : 1]>'


def investigated(folder, text, function, opset=18, **arguments):
    onnx.save(onnx.parser.parse_model(HEAD.format(opset=opset) + text), folder / "m.onnx")
    options = {"onnx": {"function": function, "arguments": arguments}}
    subject = Subject(kind="onnx", path="m.onnx", name="m.onnx", tool="onnx", options=options)
    assignment = Assignment(subject=subject, target=Target(backend="onnx"), pool="cpu")
    return investigate(assignment, RELEASE, folder, this_host())


def test_a_crash_is_reduced_to_its_node_inside_a_function(tmp_path):
    text = """top (float[4] g, float[3, 5, 4] f) => (float[3, 5] y) {
        a = Abs(f)  z = my.Weigh(g, a)  y = Neg(z) }
    <domain: "my", opset_import: ["" : 18]>
    Weigh (p, q) => (r) { s = Sqrt(q)  t = Einsum <equation = "...c,...c->..."> (p, s)  r = Relu(t) }"""
    found = investigated(tmp_path, text, "shape_inference.infer_shapes")
    (finding,) = found.findings
    (node,) = finding.culprit
    assert (finding.kind, finding.stage, node.op, node.inside) == ("crash", "infer", "Einsum", "Weigh")
    assert [one.shape for one in node.inputs] == [(4,), (3, 5, 4)]
    assert (finding.minimal.nodes, finding.minimal.of_nodes) == (1, 6)
    assert "onnx.shape_inference.infer_shapes(model)" in found.texts[finding.minimal.script]


def test_a_valid_model_that_the_converter_refuses_is_its_fault(tmp_path):
    text = "g (float[2] x) => (float[2] y) { a = Abs(x)  b = Mul(a, a)  y = Tanh(b) }"
    (finding,) = investigated(
        tmp_path, text, "version_converter.convert_version", 17, target_version=13
    ).findings
    assert (finding.kind, [node.op for node in finding.culprit], finding.minimal.nodes) == (
        "error",
        ["Mul"],
        1,
    )


@pytest.mark.parametrize(
    ("text", "function", "arguments", "why"),
    [
        (
            "g (float[2, 3] a, float[3, 4] b) => (float[2, 5] y) { y = MatMul(a, b) }",
            "checker.check_model",
            {"full_check": True},
            "`y` is declared as [2, 5] and is [2, 4]",
        ),
        (
            "g (float[2] x) => (float[2] y) { y = Mish(x) }",
            "version_converter.convert_version",
            {"target_version": 17},
            "opset 17 has no `Mish`",
        ),
    ],
)
def test_a_right_refusal_is_explained_and_not_blamed(tmp_path, text, function, arguments, why):
    found = investigated(tmp_path, text, function, **arguments)
    assert not found.findings and why in found.runs[0].explanation


def test_what_runtimes_forgive_is_not_a_wrong_refusal(tmp_path):
    found = investigated(tmp_path, "g (float[2] x) => (float[] y) { y = Abs(x) }", "checker.check_model")
    assert (found.runs[0].outcome, found.findings) == ("fails", ())


def test_a_refusal_is_traced_to_the_node_whose_shape_was_inferred_wrongly(tmp_path):
    text = """g (float[1, 1, 2, 2] a) => (float[1, 1, 1, 1] y) {
        p = MaxPool <kernel_shape = [1, 1], strides = [2, 2], ceil_mode = 1> (a)  y = Neg(p) }"""
    (finding,) = investigated(tmp_path, text, "checker.check_model", full_check=True).findings
    assert [node.op for node in finding.culprit] == ["MaxPool"]
    assert "`p` is inferred as [1, 1, 2, 2], and is [1, 1, 1, 1]" in finding.notes[-1]


def test_only_the_call_that_raised_the_pasted_error_becomes_a_subject(tmp_path):
    script = f"""
    import onnx
    for size in (2, 3):
        text = '{HEAD.format(opset=18)} g (float[2] x) => (float[%d] y) {{ y = Abs(x) }}' % size
        onnx.checker.check_model(onnx.parser.parse_model(text), True)
    """
    claim = Claim(error="Inferred shape and existing shape differ in dimension 0: (2) vs (3)")
    call, *others = prepared(tmp_path, script=script, claim=claim).subjects
    assert call.options == {"onnx": {"function": "checker.check_model", "arguments": {"full_check": True}}}
    assert onnx.load(tmp_path / call.path).graph.output[0].type.tensor_type.shape.dim[0].dim_value == 3
    assert call.tool.startswith("onnx@") and not any(one.tool for one in others)

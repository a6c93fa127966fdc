"""torch's ONNX exporter is blamed for what is its own, and for nothing else."""

from runners.host import this_host
from tests.support.materials import prepared
from workers.contracts.subject import Assignment, Claim, Target
from workers.scripts import investigate

SCRIPT = """
import onnxruntime, torch

class Net(torch.nn.Module):
    def forward(self, x):
        return {body}

torch.onnx.export(Net(), (torch.rand(3, 2),), "net.onnx", dynamo={dynamo}, input_names=["x"], {more})
"""
DYNAMIC = "dynamic_axes={'x': [0]}"


def blamed(folder, body, more="", dynamo=False):
    claim = Claim(complaint="mismatch")
    found = prepared(folder, script=SCRIPT.format(body=body, more=more, dynamo=dynamo), claim=claim)
    subject = next((one for one in found.subjects if one.tool), None)
    if subject is None:
        return None
    name, _, version = subject.tool.partition("@")
    target = Target(backend=name, version=version)
    assignment = Assignment(subject=subject, target=target, pool="cpu", claim=claim, rewrite=False)
    return investigate(assignment, version, folder, this_host())


def test_a_size_that_tracing_froze_is_found_at_a_size_that_the_script_never_ran(tmp_path):
    found = blamed(tmp_path, "x.exp()[:, :1] * int(x.shape[0])", DYNAMIC)
    (finding,) = found.findings
    assert (finding.backend, finding.kind, finding.culprit[0].op) == ("torch-onnx", "mismatch", "int")
    assert (finding.culprit[0].line, finding.cleared.partition("@")[0]) == (6, "onnxruntime")
    assert "keeps the example's `3`" in finding.notes[0]
    assert [one.kind for one in found.runs[0].deviations] == ["completed"]


def test_an_export_that_raises_is_reduced_to_its_call(tmp_path):
    found = blamed(tmp_path, "x.exp().T.lgamma().abs()")
    (finding,) = found.findings
    assert (finding.stage, finding.culprit[0].op) == ("export", "lgamma")
    assert finding.culprit[0].inputs[0].shape == (2, 3)
    assert "return a.lgamma()" in found.texts[finding.minimal.script]


def test_an_invalid_graph_is_the_exporters_though_no_call_fails_alone(tmp_path):
    (finding,) = blamed(tmp_path, "x.tanh().neg()", "output_names=['tanh']", dynamo=True).findings
    assert (finding.backend, finding.kind, finding.culprit) == ("torch-onnx", "invalid-model", ())
    assert "'tanh'" in finding.message


def test_a_module_that_fails_by_itself_is_not_the_exporters_fault(tmp_path):
    assert blamed(tmp_path, "x @ x") is None


def test_a_right_graph_is_not_examined_again(tmp_path):
    assert blamed(tmp_path, "x.mean(0) * x.shape[0]", DYNAMIC) is None


def test_a_fault_in_capturing_the_module_does_not_stop_the_script(tmp_path):
    # Capture takes it for torch's class of that name, and asks for attributes that it lacks.
    script = SCRIPT.format(body="x.exp()", more="", dynamo=False).replace("Net", "ExportedProgram")
    (subject,) = prepared(tmp_path, script=script).subjects
    assert (subject.kind, subject.name) == ("onnx", "net.onnx")
    assert "stopped" not in [one.kind for one in subject.deviations]
